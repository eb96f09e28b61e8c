"""Each activation's difference from the baseline, seed by seed."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from nonlin.reference.charts import COLOURS, INK, MUTED, Chart, literal
from nonlin.report.comparison import Comparison, Contender
from nonlin.report.figures.common import WIDTH, Exhibit, close_up, name, padded, row_height
from nonlin.stats import Verdict

_COLOURS = {"better": COLOURS[0], "worse": COLOURS[1], "equivalent": "#007a5a", "undecided": MUTED}
_MOST_ROWS = 60

Judged = list[tuple[Contender, Verdict]]


def differences(comparison: Comparison) -> Iterator[Exhibit]:
    judged = comparison.judged[:_MOST_ROWS]
    if not judged:
        return
    names = [name(contender, comparison) for contender, _ in judged]
    chart = Chart(WIDTH, 1.0 + len(judged) * row_height(names, 0.3 if len(judged) > 3 else 0.5))
    margin = 100 * comparison.margin
    gains = [100 * gain for c, _ in judged for gain in c.gains_over(comparison.baseline).values()]
    reach = close_up(gains)
    panels = chart.subplots(1, 2 if reach else 1, sharey=True, squeeze=False)[0]
    ends = [100 * end for _, verdict in judged if verdict.has_spread for end in verdict.interval]
    for axes, within in zip(panels, (100, reach or 100), strict=False):
        _draw(axes, judged, comparison)
        shown = [x for x in gains if abs(x) <= within] + [x for x in ends if abs(x) <= 2 * within]
        axes.set_xlim(padded([-margin, margin, *shown], 0.05))
    if reach:
        panels[0].set_title("Every seed")
        panels[1].set_title("Close-up")
    panels[0].set_yticks(range(len(judged)), names, color=INK)
    panels[0].set_ylim(len(judged) - 0.5, -0.5)
    for row, (_, verdict) in enumerate(judged):
        beside = panels[-1].get_yaxis_transform()
        colour = _COLOURS[verdict.outcome]
        panels[-1].text(1.02, row, verdict.outcome, transform=beside, va="center", color=colour)
    baseline = literal(comparison.baseline.label, 60, lines=1)
    chart.supxlabel(f"Test accuracy minus that of {baseline} (points)", size=9.5, color=MUTED)

    caption = (
        f"Each dot is one seed's difference from {comparison.baseline.label}; a cross, a pair in "
        "which a run diverged. The diamond is the mean, and the bar its corrected 95% interval. "
        f"The shaded band is the margin of ±{margin:g} points."
    )
    if len(comparison.judged) > len(judged):
        caption += f" Only the best {len(judged)} are drawn."
    yield Exhibit("differences", caption, chart)


def _draw(axes: Axes, judged: Judged, comparison: Comparison) -> None:
    baseline, margin = comparison.baseline, 100 * comparison.margin
    axes.axvspan(-margin, margin, color="#e3e8ee", linewidth=0, zorder=0)
    axes.axvline(0, color=INK, linewidth=0.8)
    dots, crosses = [], []
    for row, (contender, verdict) in enumerate(judged):
        gains = contender.gains_over(baseline)
        # Spread out a little, and below the bar, so that equal scores do not hide each other.
        heights = row + np.linspace(0.08, 0.3, len(gains))
        for (seed, gain), height in zip(gains.items(), heights, strict=True):
            broke = seed in contender.diverged or seed in baseline.diverged
            (crosses if broke else dots).append((100 * gain, height, _COLOURS[verdict.outcome]))
    for marks, marker, size in ((dots, "o", 13), (crosses, "X", 40)):
        if marks:
            x, y, colours = zip(*marks, strict=True)
            axes.scatter(x, y, size, colours, marker=marker, alpha=0.65, linewidths=0)

    rows = np.arange(len(judged)) - 0.14
    tones = [_COLOURS[verdict.outcome] for _, verdict in judged]
    low, high = 100 * np.array([v.interval if v.has_spread else (0, 0) for _, v in judged]).T
    axes.hlines(rows, low, high, tones, linewidth=2)
    axes.scatter([100 * v.difference for _, v in judged], rows, 28, tones, marker="D", zorder=3)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(False, axis="y")
    axes.hlines(np.arange(1, len(judged)) - 0.5, -1e3, 1e3, "#eceff3", linewidth=0.8, zorder=0)
