"""Rebuild the tables and figures of docs/replication.md from the results stored here.

A table stands between the marks `<!-- STUDY/TABLE -->` and `<!-- end -->`, and a figure is linked
as `figures/STUDY-FIGURE.svg`. They are named as `nonlin report --export` names them, except that
the table `scores` joins the ranking to the verdicts.
"""

import re
from pathlib import Path

import nonlin
from nonlin.report import exports, tables
from nonlin.report.analysis import Analysis, analyse
from nonlin.report.names import as_printed
from nonlin.report.table import ACTIVATION, Column, Table

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "replication.md"
TABLE = re.compile(r"(<!-- (\w+)/(\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
FIGURE = re.compile(r"\(figures/(\w+)-(\w+)\.svg\)")


def scores(analysis: Analysis) -> str:
    """Leave out the times: only those of the study `table` were taken on a quiet machine."""
    ranked, (verdicts,) = analysis.ranked, tables.verdicts(analysis, brief=True)
    accuracy = tables.means([c.scores.values() for c in ranked], analysis.metric, "interval")
    cells = {ACTIVATION: [c.label for c in ranked], Column("Accuracy (%)"): accuracy}
    judged = {row[0]: row for row in verdicts.rows}
    for index, column in enumerate(verdicts.columns):
        if column.heading in ("Difference", "95% interval", "Verdict") and len(ranked[0].runs) > 1:
            cells[column] = [judged[c.label][index] if c.label in judged else "" for c in ranked]
    rows, _caption = Table.of("scores", "", "", cells).markdown().split("\n\n")
    return rows + "\n"


def table(study: str, name: str) -> str:
    (analysis,) = analyse(as_printed(nonlin.load(HERE / study)))
    if name == "scores":
        return scores(analysis)
    return next(found for found in analysis.extra_tables() if found.name == name).markdown()


def with_tables(page: str) -> str:
    return TABLE.sub(lambda mark: mark[1] + table(mark[2], mark[3]) + mark[4], page)


def draw_figures(page: str) -> None:
    wanted = FIGURE.findall(page)
    for study in dict(wanted):
        drawn = exports.files(nonlin.load(HERE / study), {"svg"}, "interval")
        for name in (name for of, name in wanted if of == study):
            (PAGE.parent / "figures" / f"{study}-{name}.svg").write_bytes(drawn[f"{name}.svg"])


if __name__ == "__main__":
    rebuilt = with_tables(PAGE.read_text("utf-8"))
    PAGE.write_text(rebuilt, "utf-8")
    draw_figures(rebuilt)
