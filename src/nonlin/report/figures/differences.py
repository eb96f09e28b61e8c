"""Each activation's difference from the baseline, seed by seed."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from nonlin.reference.charts import COLOURS, INK, MUTED, Chart, literal
from nonlin.report.comparison import Comparison, Contender
from nonlin.report.figures.common import WIDTH, Exhibit, close_up, name, padded, row_edges
from nonlin.stats import Verdict

_COLOURS = {"better": COLOURS[0], "worse": COLOURS[1], "equivalent": "#007a5a", "undecided": MUTED}
_MOST_ROWS = 60
_TALL_FROM = 20

Judged = list[tuple[Contender, Verdict]]


def differences(comparison: Comparison) -> Iterator[Exhibit]:
    judged = comparison.judged[:_MOST_ROWS]
    if not judged:
        return
    names = [name(contender, comparison) for contender, _ in judged]
    edges = row_edges(names, 0.29 if len(judged) > 3 else 0.5)
    rows = (edges[:-1] + edges[1:]) / 2
    chart = Chart(WIDTH, 0.8 + edges[-1])
    margin = 100 * comparison.margin
    gains = [100 * gain for c, _ in judged for gain in c.gains_over(comparison.baseline).values()]
    ends = [100 * end for _, verdict in judged if verdict.has_spread for end in verdict.interval]
    reach = close_up([*gains, max(map(abs, ends), default=0)])
    panels = chart.subplots(1, 2 if reach else 1, sharey=True, squeeze=False)[0]
    for axes, within in zip(panels, (100, reach or 100), strict=False):
        _draw(axes, judged, rows, comparison)
        axes.hlines(edges[1:-1], -1e3, 1e3, "#eceff3", linewidth=0.8, zorder=0)
        axes.tick_params(labeltop=len(judged) > _TALL_FROM)
        shown = [x for x in gains if abs(x) <= within] + [x for x in ends if abs(x) <= 2 * within]
        axes.set_xlim(padded([-margin, margin, *shown], 0.05))
    if reach:
        chart.set_layout_engine("constrained", wspace=0.05)
        panels[0].set_title("Every seed")
        panels[1].set_title("Close-up")
    panels[0].set_yticks(rows, names, color=INK)
    panels[0].set_ylim(edges[-1], 0)
    for row, (_, verdict) in zip(rows, judged, strict=True):
        beside = panels[-1].get_yaxis_transform()
        colour = _COLOURS[verdict.outcome]
        panels[-1].text(1.02, row, verdict.outcome, transform=beside, va="center", color=colour)
    baseline = literal(comparison.baseline.label, 60, lines=1)
    split = comparison.data.scored_on.capitalize()
    chart.supxlabel(f"{split} accuracy minus that of {baseline} (points)", size=9.5, color=MUTED)

    caption = (
        f"Each dot is one seed's difference from {comparison.baseline.label}. The diamond is the "
        "mean, the bar its corrected 95% interval, and the shaded band the margin of "
        f"±{margin:g} points."
    )
    if any(contender.diverged for contender in comparison.ranked):
        caption += " A cross marks a pair in which a run diverged."
    if len(comparison.judged) > len(judged):
        caption += f" Only the best {len(judged)} are drawn."
    yield Exhibit("differences", caption, chart)


def _draw(axes: Axes, judged: Judged, rows: NDArray[np.float64], comparison: Comparison) -> None:
    baseline, margin = comparison.baseline, 100 * comparison.margin
    axes.axvspan(-margin, margin, color="#e3e8ee", linewidth=0, zorder=0)
    axes.axvline(0, color=INK, linewidth=0.8)
    marks: dict[str, list[tuple[float, float, str]]] = defaultdict(list)
    for row, (contender, verdict) in zip(rows, judged, strict=True):
        gains = contender.gains_over(baseline)
        # Spread out a little, and below the bar, so that equal scores do not hide each other.
        heights = row + np.linspace(0.03, 0.09, len(gains))
        for (seed, gain), height in zip(gains.items(), heights, strict=True):
            broke = seed in contender.diverged or seed in baseline.diverged
            marks["X" if broke else "o"].append((100 * gain, height, _COLOURS[verdict.outcome]))
    for marker, places in marks.items():
        x, y, colours = zip(*places, strict=True)
        size = 40 if marker == "X" else 13
        axes.scatter(x, y, size, colours, marker=marker, alpha=0.65, linewidths=0)

    rows = rows - 0.045
    tones = [_COLOURS[verdict.outcome] for _, verdict in judged]
    low, high = 100 * np.array([v.interval if v.has_spread else (0, 0) for _, v in judged]).T
    axes.hlines(rows, low, high, tones, linewidth=2)
    axes.scatter([100 * v.difference for _, v in judged], rows, 28, tones, marker="D", zorder=3)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(False, axis="y")
