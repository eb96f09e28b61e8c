"""The functions themselves: as they are defined, and as they ended after learning."""

from collections.abc import Iterator

from nonlin.reference.plots import plot, plot_learned
from nonlin.report.comparison import Comparison
from nonlin.report.figures.common import MOST_SERIES, Exhibit, numbered
from nonlin.report.functions import MOST_DRAWN, functions
from nonlin.text import printable

_MOST_PANELS = 60


def shapes(comparisons: list[Comparison]) -> Iterator[Exhibit]:
    drawn = [f.with_label(printable(x)) for x, f in functions(comparisons).items() if f][
        :MOST_DRAWN
    ]
    for number, start in enumerate(range(0, len(drawn), MOST_SERIES), start=1):
        chart = plot(drawn[start : start + MOST_SERIES])
        yield Exhibit(numbered("functions", number), "The functions and their derivatives.", chart)


def learned(comparison: Comparison) -> Iterator[Exhibit]:
    """Chart the best learnable activations, each in its first seed that trained to the end."""
    learners = [
        (c, c.function, min(seeds))
        for c in comparison.ranked
        if c.function and (seeds := [seed for seed, run in c.runs.items() if run.outcome.learned])
    ]
    panels = 0
    for number, (contender, function, seed) in enumerate(learners, start=1):
        if panels >= _MOST_PANELS:
            return
        chart = plot_learned(function, contender.runs[seed].outcome.learned)
        panels += len(chart.axes)
        caption = f"{contender.label}, as each layer had shaped it by the end of seed {seed}."
        yield Exhibit(numbered("learned", number), caption, chart)
