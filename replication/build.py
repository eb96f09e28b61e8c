"""Rebuild the tables and figures of docs/replication.md from the results stored here.

A table stands between the marks `<!-- STUDY/TABLE -->` and `<!-- end -->`, and a figure is linked
as `figures/STUDY-FIGURE.svg`. Both are named as `nonlin report --export` names them.
"""

import re
import shutil
import tempfile
from pathlib import Path

import nonlin
from nonlin import report

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "replication.md"
TABLE = re.compile(r"(<!-- (\w+)/(\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
FIGURE = re.compile(r"\(figures/(\w+)-(\w+)\.svg\)")


def untimed(ranking: str) -> str:
    """Keep name and accuracy. Only the times of `table` were taken on a quiet machine."""
    rows = (line.split("|")[2:4] for line in ranking.splitlines() if line.startswith("|"))
    return "".join(f"|{'|'.join(cells)}|\n" for cells in rows)


def with_tables(text: str, exports: Path) -> str:
    for study in {match[2] for match in TABLE.finditer(text)}:
        report.export(nonlin.load(HERE / study), "markdown", exports / study)

    def table(match: re.Match[str]) -> str:
        markdown = (exports / match[2] / f"{match[3]}.md").read_text("utf-8")
        return match[1] + (untimed(markdown) if match[3] == "ranking" else markdown) + match[4]

    return TABLE.sub(table, text)


def draw_figures(text: str, exports: Path) -> None:
    figures = FIGURE.findall(text)
    for study in {study for study, _ in figures}:
        report.export(nonlin.load(HERE / study), "svg", exports / study)
    for study, name in figures:
        shutil.copy(
            exports / study / f"{name}.svg", PAGE.parent / "figures" / f"{study}-{name}.svg"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        page = with_tables(PAGE.read_text("utf-8"), Path(folder))
        PAGE.write_text(page, "utf-8")
        draw_figures(page, Path(folder))
