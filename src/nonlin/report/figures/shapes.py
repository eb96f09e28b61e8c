"""The functions themselves: as they are defined, and as they ended after learning."""

from collections.abc import Iterator

from matplotlib.colors import same_color
from matplotlib.lines import Line2D

from nonlin.catalogue import Activation
from nonlin.reference.charts import COLOURS, MUTED, Chart
from nonlin.reference.plots import plot, plot_learned
from nonlin.reference.traces import Span
from nonlin.report.analysis import Analysis
from nonlin.report.figures.common import MOST_SERIES, Exhibit, Looks
from nonlin.report.functions import MOST_DRAWN, everyone
from nonlin.report.wording import numbered
from nonlin.text import printable

_MOST_PANELS = 60


def shapes(analyses: list[Analysis], looks: Looks) -> Iterator[Exhibit]:
    drawn = [(c.label, c.function) for c in everyone(analyses) if c.function][:MOST_DRAWN]
    for number, start in enumerate(range(0, len(drawn), MOST_SERIES), start=1):
        group = drawn[start : start + MOST_SERIES]
        chart = plot([function.with_label(printable(label)) for label, function in group])
        for lines in (*(axes.lines for axes in chart.axes), chart.legends[0].get_lines()):
            for line, (label, _) in zip(lines, group, strict=False):
                line.set(**looks[label].line)
        yield Exhibit(numbered("functions", number), "The functions and their derivatives.", chart)


def learned_shapes(analysis: Analysis, looks: Looks) -> Iterator[Exhibit]:
    """Chart the best learnable activations, each in its first seed that trained to the end."""
    learners = [
        (c, c.function, min(seeds))
        for c in analysis.ranked
        if c.function
        and (
            seeds := [s for s, run in c.runs.items() if _has_shape(c.function, run.outcome.learned)]
        )
    ]
    panels = 0
    for number, (contender, function, seed) in enumerate(learners, start=1):
        if panels >= _MOST_PANELS:
            return
        chart = plot_learned(function, contender.runs[seed].outcome.learned, span=_span(function))
        _recolour(chart, looks[contender.label].colour)
        panels += len(chart.axes)
        caption = f"{contender.label}, as each layer had shaped it by the end of seed {seed}."
        yield Exhibit(numbered("learned", number), caption, chart)


def _has_shape(function: Activation, learned: dict[str, dict[str, list[float]]]) -> bool:
    """False where all that was learned belongs to another activation, in the first layers."""
    names = {parameter.name for parameter in function.formula.learned}
    return bool(names) and any(set(values) == names for values in learned.values())


def _span(function: Activation) -> Span | None:
    """Return a range a little wider than a spline's knots: beyond them it is a straight line."""
    options = getattr(function, "options", {})
    return (-1.5 * options["span"], 1.5 * options["span"]) if "knots" in options else None


def _recolour(chart: Chart, colour: str) -> None:
    """Draw what was learned in the activation's own colour, and its start in grey."""
    for line in chart.findobj(Line2D):
        if same_color(line.get_color(), COLOURS[0]):
            line.set_color(colour)
        elif same_color(line.get_color(), COLOURS[1]):
            line.set_color(MUTED)
