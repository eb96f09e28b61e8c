"""The short form of a report, for the terminal and for notebooks."""

from nonlin.report import search, sweeps, tables, tuning
from nonlin.report.analysis import Analysis, analyse
from nonlin.report.answer import answer, cautions
from nonlin.report.markup import render
from nonlin.report.table import Table
from nonlin.study import StoredStudy

_MOST_SETTINGS = 8
_MOST_SWEEPS = 6


def main_tables(analyses: list[Analysis], brief: bool) -> list[Table]:
    """Return each setting's ranking and verdicts, unless there are very many, then the overview."""
    overall = tables.overall(analyses)
    found = [*search.tables(analyses), tuning.table(analyses)]
    for analysis in analyses if len(analyses) <= _MOST_SETTINGS or not overall.rows else []:
        found += [tables.ranking(analysis, brief), *tables.verdicts(analysis, brief)]
        found += analysis.extra_tables()
    found += [overall, *sweeps.all_tables(sweeps.sweeps(analyses)[:_MOST_SWEEPS], brief)]
    return [table for table in found if table.rows]


def notebook_html(study: StoredStudy) -> str:
    analyses = analyse(study)
    return render(
        "summary.html",
        folder=study.folder,
        answer=answer(analyses),
        cautions=cautions(study),
        tables=main_tables(analyses, brief=False),
    )
