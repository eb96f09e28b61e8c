"""What the figures share: looks, legends, and close-ups where a failure dwarfs the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from numpy.typing import ArrayLike, NDArray

from nonlin.reference.charts import COLOURS, Chart, Series, legend_shape, literal, series
from nonlin.report.comparison import Comparison, Contender
from nonlin.report.wording import pieces

WIDTH = 8.8
MOST_SERIES = 10

_LINE_HEIGHT = 0.16
_MOST_LINES = 5
_FAR_BEHIND = 8.0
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


def name(contender: Contender, comparison: Comparison, width: int = 32) -> str:
    """Return the label after its rank, which tells it apart even if it has to be shortened."""
    lines = [f"{comparison.rank(contender)}. "]
    for index, piece in enumerate(pieces(contender.label)):
        if index and len(lines[-1] + piece) > width:
            lines.append("")
        lines[-1] += piece
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = ["…"]
    return "\n".join(literal(line, width + 4) for line in lines)


def row_edges(names: Sequence[str], least: float) -> NDArray[np.float64]:
    """Return the edges, in inches, of rows that are each tall enough for their name."""
    heights = (max(least, 0.08 + _LINE_HEIGHT * (1 + text.count("\n"))) for text in names)
    return np.cumsum([0.0, *heights])


def add_legend(chart: Chart, handles: Sequence[Artist], names: list[str]) -> None:
    """Put a legend below the chart, and make the chart taller by as much."""
    columns, lines = legend_shape(names)
    chart.set_figheight(chart.get_figheight() + 0.1 + 0.2 * lines)
    chart.legend(handles, names, loc="outside lower center", ncols=columns)


def close_up(distances: ArrayLike) -> float | None:
    """Return how far, in points, the pack reaches, if a few lie so far off that they squash it."""
    far = np.sort(np.abs(distances))
    near = np.maximum(far, 1.0)
    for index in range((far.size - 1) // 3, far.size - 1):
        if far[index + 1] > max(2 * near[index], _FAR_BEHIND) and far[-1] > 3 * near[index]:
            return float(near[index])
    return None


def padded(values: ArrayLike, share: float = 0.08) -> tuple[float, float]:
    low, high = float(np.min(values)), float(np.max(values))
    room = share * (high - low) or 0.5
    return low - room, high + room
