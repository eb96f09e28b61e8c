"""The short form of a report, for the terminal and for notebooks."""

from nonlin.report import tables
from nonlin.report.answer import answer, cautions
from nonlin.report.claims import claims
from nonlin.report.comparison import Comparison, compare
from nonlin.report.markup import render
from nonlin.report.paper import beside_table_1
from nonlin.report.table import Table
from nonlin.study import Results

_MOST_SETTINGS = 8


def main_tables(results: Results, comparisons: list[Comparison], brief: bool) -> list[Table]:
    """Return each setting's ranking and verdicts, unless there are very many, then the ranks."""
    found = []
    overall = tables.overall(comparisons)
    for comparison in comparisons if len(comparisons) <= _MOST_SETTINGS or not overall.rows else []:
        found += [tables.ranking(comparison, brief), tables.verdicts(comparison, brief)]
        if results.paper:
            found += [beside_table_1(comparison), claims(comparison)]
    return [table for table in (*found, overall) if table.rows]


def notebook_html(results: Results) -> str:
    comparisons = compare(results)
    return render(
        "summary.html",
        results=results,
        answer=answer(comparisons),
        cautions=cautions(results),
        tables=main_tables(results, comparisons, brief=False),
    )
