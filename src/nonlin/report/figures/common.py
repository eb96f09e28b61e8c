"""What the figures share: looks, legends, axes, and close-ups where a failure dwarfs the rest."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike, NDArray

from nonlin.reference.charts import COLOURS, Chart, Series, legend_shape, literal, series
from nonlin.report.analysis import Analysis
from nonlin.report.wording import pieces, significant
from nonlin.stats import Metric

WIDTH = 8.8
MOST_SERIES = 10

_LINE_HEIGHT = 0.16
_MOST_LINES = 5
_BLACK = len(COLOURS) - 1
# With Tol's indigo and olive, and a brown, a study of ten has no colour twice.
_PALETTE = (*COLOURS[:_BLACK], "#332288", "#999933", "#8c510a")
_LARGEST = 1e100  # so that arithmetic on the axes cannot overflow

Looks = dict[str, Series]


class Exhibit(NamedTuple):
    name: str
    """Names its files."""
    caption: str
    chart: Chart
    series: Sequence[str] = ()
    """The activations that a page can pick out, in the order of their `series_id`."""


def looks_for(analyses: list[Analysis]) -> Looks:
    """Give each activation one look for all the figures of a study. The baseline is black."""
    if not analyses:
        return {}
    baseline = analyses[0].comparison.baseline.label
    others = [label for label in analyses[0].study.labels if label != baseline]
    looks = {baseline: series(_BLACK)}
    for index, label in enumerate(others):
        lap, place = divmod(index, len(_PALETTE))
        looks[label] = Series(
            _PALETTE[place], series(lap * len(COLOURS)).dashes, series(index).marker
        )
    return looks


def series_id(axes: Axes, index: int) -> str:
    """Return an SVG id for the next thing drawn, by which a page finds the parts of a series."""
    return f"series-{index}-{axes.figure.axes.index(axes)}-{len(axes.get_children())}"


def name(label: str, width: int = 32) -> str:
    """Wrap a label. One that is too long loses its middle, since variants differ at their ends."""
    lines = [""]
    for piece in pieces(label):
        if lines[-1] and len(lines[-1] + piece) > width:
            lines.append("")
        lines[-1] += piece
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 2 : -1] = ["…"]
    return "\n".join(literal(line, width + 4) for line in lines)


def row_edges(names: Sequence[str], least: float) -> NDArray[np.float64]:
    """Return the edges, in inches, of rows that are each tall enough for their name."""
    heights = (max(least, 0.08 + _LINE_HEIGHT * (1 + text.count("\n"))) for text in names)
    return np.cumsum([0.0, *heights])


def add_legend(chart: Chart, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Put a legend below the chart, and make the chart taller by as much."""
    names = [name(label) for label in labels]
    columns, lines = legend_shape(names)
    chart.set_figheight(chart.get_figheight() + 0.1 + 0.2 * lines)
    chart.legend(handles, names, loc="outside lower center", ncols=columns)


def line_handle(look: Series) -> Line2D:
    return Line2D([], [], **look.line, marker=look.marker)


def plotted(values: ArrayLike, metric: Metric) -> NDArray[np.float64]:
    """Return scores in the unit of an axis."""
    return np.clip(np.asarray(values, np.float64), -_LARGEST, _LARGEST) * metric.factor


def close_up(distances: ArrayLike, metric: Metric) -> float | None:
    """Return how far the pack reaches, if a few lie so far off that they squash it.

    Distances are on the scale on which scores are judged.
    """
    far = np.sort(np.abs(distances))
    near = np.maximum(far, 2 * metric.known_margin)
    far_behind = 16 * metric.known_margin
    for index in range((far.size - 1) // 3, far.size - 1):
        if far[index + 1] > max(2 * near[index], far_behind) and far[-1] > 3 * near[index]:
            return float(near[index])
    return None


def padded(values: ArrayLike, share: float = 0.08) -> tuple[float, float]:
    low, high = float(np.min(values)), float(np.max(values))
    room = share * (high - low) or 0.01 * abs(low) or 0.5
    return low - room, high + room


def fit_axis(axes: Axes, which: str, values: ArrayLike, log: bool, share: float = 0.08) -> None:
    """Make the "x" or "y" axis hold these values, with plain numbers at its ticks."""
    axis: Axis = getattr(axes, f"{which}axis")
    known = np.asarray(values, np.float64)
    known = known[np.isfinite(known) & ((known > 0) | (not log))]
    if not known.size:
        return
    if not log:
        axes.set(**{f"{which}lim": padded(known, share)})
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
        axes.ticklabel_format(axis="x" if which == "x" else "y", useOffset=False)
        return
    low, high = padded(np.log10(np.clip(known, 1 / _LARGEST, _LARGEST)), share)
    axes.set(**{f"{which}scale": "log"})
    axes.set(**{f"{which}lim": (10**low, 10**high)})
    if high - low < math.log10(5):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        within = (1, 2, 5) if high - low < 1.7 else (1, 3) if high - low < 2.6 else (1,)
        axis.set_major_locator(LogLocator(subs=within, numticks=6))
    axis.set_major_formatter(FuncFormatter(lambda value, _: significant(value, 5)))
    axis.set_minor_locator(NullLocator())
