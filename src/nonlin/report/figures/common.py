"""What the figures share: looks, legends, and close-ups where a failure dwarfs the rest."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from numpy.typing import ArrayLike

from nonlin.reference.charts import COLOURS, Chart, Series, literal, series
from nonlin.report.comparison import Comparison, Contender

WIDTH = 9.6
LINE_HEIGHT = 0.17
MOST_SERIES = 10

_BLACK = len(COLOURS) - 1


class Exhibit(NamedTuple):
    name: str
    """Names its files."""
    caption: str
    chart: Chart


def numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}-{number}"


def looks(comparison: Comparison, shown: Sequence[Contender]) -> dict[Contender, Series]:
    """Draw the baseline in black. In a small study, the others keep their looks throughout."""
    order = comparison.contenders if len(comparison.contenders) <= MOST_SERIES else shown
    others = [contender for contender in order if contender is not comparison.baseline]
    given = {c: series(index + (index >= _BLACK)) for index, c in enumerate(others)}
    return {contender: given.get(contender, series(_BLACK)) for contender in shown}


def name(contender: Contender, comparison: Comparison, width: int = 30) -> str:
    """Return the label after its rank, which tells it apart even if it has to be shortened."""
    return literal(f"{comparison.rank(contender)}. {contender.label}", width, lines=4)


def row_height(names: Sequence[str], least: float) -> float:
    return max(least, 0.06 + LINE_HEIGHT * _lines(names))


def add_legend(chart: Chart, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Put a legend below the chart, and make the chart taller by as much."""
    longest = max(len(line) for text in names for line in text.splitlines())
    columns = min(len(names), 5, int(WIDTH / (0.7 + 0.09 * longest)))
    rows = math.ceil(len(names) / columns)
    tallest = max(
        sum(text.count("\n") + 1.4 for text in names[start : start + rows])
        for start in range(0, len(names), rows)
    )
    chart.set_figheight(chart.get_figheight() + 0.1 + 0.9 * LINE_HEIGHT * tallest)
    chart.legend(handles, names, loc="outside lower center", ncols=columns)


def close_up(distances: ArrayLike) -> float | None:
    """Return how far, in points, the pack reaches, if a few lie so far off that they squash it."""
    far = np.sort(np.abs(distances))
    near = np.maximum(far, 1.0)
    for index in range((far.size - 1) // 3, far.size - 1):
        if far[index + 1] > 2 * near[index] and far[-1] > 5 * near[index]:
            return float(near[index])
    return None


def padded(values: ArrayLike, share: float = 0.08) -> tuple[float, float]:
    low, high = float(np.min(values)), float(np.max(values))
    room = share * (high - low) or 0.5
    return low - room, high + room


def _lines(names: Sequence[str]) -> int:
    return 1 + max(text.count("\n") for text in names)
