"""All the tables and figures of one setting, for the page and for exports alike."""

from collections.abc import Iterator

from nonlin.report import layers, learned, tables, tuning
from nonlin.report.analysis import Analysis
from nonlin.report.figures.common import Exhibit, Looks
from nonlin.report.figures.cost import cost
from nonlin.report.figures.curves import curves
from nonlin.report.figures.diagnostics import diagnostics
from nonlin.report.figures.differences import differences
from nonlin.report.figures.pictures import pictures
from nonlin.report.figures.shapes import learned_shapes
from nonlin.report.figures.tuning import tuning_chart
from nonlin.report.table import Table


class Chapter:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.histories = layers.histories(analysis.comparison)

    def tables(self) -> list[Table]:
        """Return the tables that have rows."""
        analysis = self.analysis
        found = [
            tables.ranking(analysis),
            *tables.verdicts(analysis),
            tuning.table([analysis]),
            layers.table(analysis.setting, self.histories),
            learned.table(analysis),
            *([analysis.classes.table()] if analysis.classes else []),
            *analysis.extra_tables(),
        ]
        return [table for table in found if table.rows]

    def exhibits(self, looks: Looks) -> Iterator[Exhibit]:
        """Draw the figures one at a time. Use them inside `chart_style`."""
        analysis = self.analysis
        yield from tuning_chart(analysis, looks)
        if analysis.ranked:
            yield from differences(analysis, looks)
            yield from pictures(analysis)
            yield from curves(analysis, looks)
            yield from cost(analysis, looks)
            yield from diagnostics(self.histories)
            yield from learned_shapes(analysis, looks)
