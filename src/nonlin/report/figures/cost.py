"""Accuracy against what it costs in training and in deployment."""

import math
from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from nonlin.reference.charts import MUTED, Chart, Series
from nonlin.report.comparison import Comparison, Contender
from nonlin.report.figures.common import (
    MOST_SERIES,
    WIDTH,
    Exhibit,
    add_legend,
    close_up,
    looks,
    name,
    padded,
)
from nonlin.study.outcome import LATENCY_BATCH

_COSTS = {
    "train_seconds": "Training time (s)",
    "latency_ms": f"Latency in stock PyTorch (ms for {LATENCY_BATCH} examples)",
}
_GREY = Series("#aab3bf", (), "o")


def cost(comparison: Comparison) -> Iterator[Exhibit]:
    measures = [m for m in _COSTS if any(c.measured(m) for c in comparison.ranked)]
    timed = [c for c in comparison.ranked if any(c.measured(m) for m in measures)]
    if not timed:
        return
    styles = looks(comparison, _worth_naming(timed, comparison.baseline, measures))
    lags = {c: 100 * (timed[0].accuracy.mean - c.accuracy.mean) for c in timed}
    reach = close_up(list(lags.values())) or math.inf
    tiers = [[c for c in timed if lags[c] <= reach], [c for c in timed if lags[c] > reach]]
    if len(tiers[0]) < 2 or not tiers[1]:
        tiers = [timed]

    chart = Chart(WIDTH, 2.6 + 0.7 * len(tiers))
    grid = chart.subplots(
        len(tiers),
        len(measures),
        sharex="col",
        sharey="row",
        squeeze=False,
        height_ratios=[3.5, 1][: len(tiers)],
    )
    for row, tier in zip(grid, tiers, strict=True):
        for axes, measure in zip(row, measures, strict=True):
            _draw(axes, tier, measure, styles)
    for axes, measure in zip(grid[-1], measures, strict=True):
        axes.set_xlabel(_COSTS[measure])
    chart.supylabel(f"{comparison.data.scored_on.capitalize()} accuracy (%)", size=9.5, color=MUTED)
    names = [name(contender, comparison) for contender in styles]
    handles = [Line2D([], [], linestyle="", markersize=7, **look.dot) for look in styles.values()]
    if len(styles) < len(timed):
        names.append("the others")
        handles.append(Line2D([], [], linestyle="", **_GREY.dot))
    add_legend(chart, handles, names)

    caption = (
        "Means over seeds, with the single runs drawn small. Higher and further left is better."
    )
    if any(contender.diverged for contender in timed):
        caption += " A diverged run lowers the mean accuracy, but has no time and no dot."
    if len(tiers) > 1:
        caption += " The lower panels hold those that are far behind, on a scale of their own."
    yield Exhibit("cost", caption, chart)


def _worth_naming(
    timed: list[Contender], baseline: Contender, measures: list[str]
) -> list[Contender]:
    """Choose the baseline, then those cheaper than all that are more accurate, then the best."""
    bargains = set()
    for measure in measures:
        cheapest = math.inf
        for contender in timed:
            if (price := contender.mean(measure).mean) < cheapest:
                cheapest = price
                bargains.add(contender)
    chosen = sorted(timed, key=lambda c: (c is not baseline, c not in bargains))[:MOST_SERIES]
    return [contender for contender in timed if contender in chosen]


def _draw(axes: Axes, tier: list[Contender], measure: str, styles: dict[Contender, Series]) -> None:
    heights = [100 * contender.accuracy.mean for contender in tier]
    for contender in tier:
        if look := styles.get(contender):
            prices = contender.measured(measure)
            scores = [100 * contender.scores[seed] for seed in prices]
            heights += scores
            axes.scatter(list(prices.values()), scores, 11, **look.dot, alpha=0.35, linewidths=0)
            mean = contender.mean(measure).mean, 100 * contender.accuracy.mean
            axes.scatter(*mean, 75, **look.dot, edgecolors="white", linewidths=0.7, zorder=3)
    rest = [contender for contender in tier if contender not in styles]
    axes.scatter(
        [c.mean(measure).mean for c in rest], [100 * c.accuracy.mean for c in rest], **_GREY.dot
    )
    axes.set_ylim(padded(heights, 0.14))
    axes.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axes.ticklabel_format(useOffset=False)
