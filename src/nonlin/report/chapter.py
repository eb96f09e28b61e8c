"""All the tables and figures of one setting, for the page and for exports alike."""

from collections.abc import Iterator

from nonlin.report import layers, tables
from nonlin.report.claims import claims
from nonlin.report.comparison import Comparison
from nonlin.report.figures.common import Exhibit
from nonlin.report.figures.cost import cost
from nonlin.report.figures.curves import curves
from nonlin.report.figures.diagnostics import diagnostics
from nonlin.report.figures.differences import differences
from nonlin.report.figures.shapes import learned
from nonlin.report.paper import beside_table_1
from nonlin.report.table import Table
from nonlin.study import Results


class Chapter:
    def __init__(self, results: Results, comparison: Comparison) -> None:
        self.results = results
        self.comparison = comparison
        self.histories = layers.histories(comparison)

    def tables(self) -> dict[str, Table]:
        """Return the tables that have rows, by name."""
        comparison = self.comparison
        found = [
            tables.ranking(comparison),
            tables.verdicts(comparison),
            tables.tuning(comparison, self.results.tuning),
            tables.classes(comparison),
            layers.table(comparison, self.histories),
        ]
        if self.results.paper:
            found += [beside_table_1(comparison), claims(comparison)]
        return {table.name: table for table in found if table.rows}

    def exhibits(self) -> Iterator[Exhibit]:
        """Draw the figures one at a time. Use them inside `chart_style`."""
        if self.comparison.ranked:
            yield from differences(self.comparison)
            yield from curves(self.comparison)
            yield from cost(self.comparison)
            yield from diagnostics(self.comparison, self.histories)
            yield from learned(self.comparison)
