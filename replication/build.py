"""Rebuild the tables and figures of docs/replication.md from the results stored here.

A table stands between the marks `<!-- STUDY/TABLE -->` and `<!-- end -->`, and a figure is linked
as `figures/STUDY-FIGURE.svg`. They are named as `nonlin report --export` names them, except that
the table `scores` joins the ranking to the verdicts. The study `paper` is the folder `table` with
the further seeds of `rivals`.
"""

import re
from dataclasses import replace
from pathlib import Path

import nonlin
from nonlin.driver.results import Results
from nonlin.paper.table_1 import TABLE_1, by_paper_name
from nonlin.report import exports, tables
from nonlin.report.analysis import Analysis, analyse
from nonlin.report.names import as_printed
from nonlin.report.table import ACTIVATION, Column, Table

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "replication.md"
TABLE = re.compile(r"(<!-- (\w+)/(\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
FIGURE = re.compile(r"\(figures/(\w+)-(\w+)\.svg\)")


def load(study: str) -> Results:
    if study != "paper":
        return nonlin.load(HERE / study)
    first, second = load("table"), load("rivals")
    known = {record.trial.key for record in first.records}
    # Only the times of the first five seeds were taken on a quiet machine.
    further = [
        run.model_copy(update={"outcome": run.outcome.model_copy(update={"train_seconds": None})})
        for run in second.records
        if run.trial.key not in known
    ]
    return replace(first, records=(*first.records, *further), looks=(5, 10))


def scores(analysis: Analysis, beside_paper: bool) -> Table:
    ranked, (verdicts,) = analysis.ranked, tables.verdicts(analysis, brief=True)
    accuracy = tables.means([c.scores.values() for c in ranked], analysis.metric, "interval")
    cells = {ACTIVATION: [c.label for c in ranked], Column("Accuracy (%)"): accuracy}
    if beside_paper:
        published = {c: TABLE_1[name] for name, c in by_paper_name(analysis.comparison).items()}
        cells[Column("Paper")] = [f"{100 * published[c].accuracy:.2f}" for c in ranked]
    judged = {row[0]: row for row in verdicts.rows}
    for index, column in enumerate(verdicts.columns):
        if column.heading in ("Difference", "95% interval", "Verdict"):
            cells[column] = [judged[c.label][index] if c.label in judged else "" for c in ranked]
    return Table.of("scores", "", "", cells)


def table(study: str, name: str) -> str:
    (analysis,) = analyse(as_printed(load(study)))
    offered = [scores(analysis, beside_paper=study == "paper"), *analysis.extra_tables()]
    rows, _caption = next(one for one in offered if one.name == name).markdown().split("\n\n")
    return rows + "\n"


def with_tables(page: str) -> str:
    return TABLE.sub(lambda mark: mark[1] + table(mark[2], mark[3]) + mark[4], page)


def draw_figures(page: str) -> None:
    wanted = FIGURE.findall(page)
    for study in dict(wanted):
        drawn = exports.files(load(study), {"svg"}, "interval")
        for name in (name for of, name in wanted if of == study):
            (PAGE.parent / "figures" / f"{study}-{name}.svg").write_bytes(drawn[f"{name}.svg"])


if __name__ == "__main__":
    rebuilt = with_tables(PAGE.read_text("utf-8"))
    PAGE.write_text(rebuilt, "utf-8")
    draw_figures(rebuilt)
