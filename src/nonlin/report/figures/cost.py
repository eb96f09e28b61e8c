"""The score against what it costs in training and in deployment."""

import math
from collections.abc import Iterator
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from nonlin.reference.charts import MUTED, Chart, Series, literal
from nonlin.report.analysis import Analysis
from nonlin.report.figures.common import (
    MOST_SERIES,
    WIDTH,
    Exhibit,
    Looks,
    add_legend,
    close_up,
    fit_axis,
    plotted,
)
from nonlin.report.timing import MEASURES, Measure
from nonlin.study.comparison import Contender
from nonlin.study.outcome import LATENCY_BATCH

_GREY = Series("#aab3bf", (), "o")


def cost(analysis: Analysis, looks: Looks) -> Iterator[Exhibit]:
    times, metric = analysis.times, analysis.metric
    measures = [m for m in MEASURES if any(times.of(c, m) for c in analysis.ranked)]
    timed = [c for c in analysis.ranked if any(times.of(c, m) for m in measures)]
    if not timed:
        return
    styles = {c: looks[c.label] for c in _worth_naming(analysis, timed, measures)}
    means = {c: metric.judged(c.scores.values()).mean() for c in timed}
    lags = {c: abs(mean - means[timed[0]]) for c, mean in means.items()}
    reach = close_up(list(lags.values()), metric) or math.inf
    tiers = [[c for c in timed if lags[c] <= reach], [c for c in timed if lags[c] > reach]]
    if len(tiers[0]) < 2 or not tiers[1] or metric.scale == "log":
        tiers = [timed]
    heights = [3.5, 1][: len(tiers)]
    if metric.better == "lower":
        tiers, heights = tiers[::-1], heights[::-1]

    chart = Chart(WIDTH, 2.6 + 0.7 * len(tiers))
    grid = chart.subplots(
        len(tiers), len(measures), sharex="col", sharey="row", squeeze=False, height_ratios=heights
    )
    for row, tier in zip(grid, tiers, strict=True):
        shown = [
            score
            for axes, measure in zip(row, measures, strict=True)
            for score in _draw(axes, analysis, tier, measure, styles)
        ]
        fit_axis(row[0], "y", shown, metric.scale == "log", 0.14)
    titles = {
        "train_seconds": "Training time in nonlin (s)"
        if analysis.trained_by_nonlin
        else "Time (s)",
        "latency_ms": f"Latency in stock PyTorch (ms for {LATENCY_BATCH} examples)",
    }
    for axes, measure in zip(grid[-1], measures, strict=True):
        axes.set_xlabel(titles[measure])
    chart.supylabel(literal(analysis.axis_title, 40, lines=1), size=9.5, color=MUTED)
    labels = [contender.label for contender in styles]
    handles = [Line2D([], [], linestyle="", markersize=7, **look.dot) for look in styles.values()]
    if len(styles) < len(timed):
        labels.append("the others")
        handles.append(Line2D([], [], linestyle="", **_GREY.dot))
    add_legend(chart, handles, labels)

    caption = (
        "Means over seeds, with the single runs drawn small. "
        f"{metric.better.capitalize()} and further left is better."
    )
    if any(contender.diverged for contender in timed):
        caption += " A diverged run counts in the mean score, but has no time and no dot."
    if len(tiers) > 1:
        caption += " The narrow panels hold those that are far behind, on a scale of their own."
    yield Exhibit("cost", caption, chart)


def _worth_naming(
    analysis: Analysis, timed: list[Contender], measures: list[Measure]
) -> list[Contender]:
    """Choose the baselines, then those cheaper than all that score better, then the best."""
    bargains = set()
    for measure in measures:
        cheapest = math.inf
        for contender in timed:
            prices = analysis.times.of(contender, measure).values()
            if prices and fmean(prices) < cheapest:
                cheapest = fmean(prices)
                bargains.add(contender)
    baselines = analysis.comparison.baselines
    chosen = sorted(timed, key=lambda c: (c not in baselines, c not in bargains))[:MOST_SERIES]
    return [contender for contender in timed if contender in chosen]


def _draw(
    axes: Axes,
    analysis: Analysis,
    tier: list[Contender],
    measure: Measure,
    styles: dict[Contender, Series],
) -> list[float]:
    """Draw one panel, and return the heights of its dots."""
    metric, heights, rest = analysis.metric, [], []
    for contender in tier:
        if not (prices := analysis.times.of(contender, measure)):
            continue
        height = float(plotted(contender.score.mean, metric))
        heights.append(height)
        if look := styles.get(contender):
            scores = plotted([contender.scores[seed] for seed in prices], metric)
            heights += scores.tolist()
            axes.scatter(list(prices.values()), scores, 11, **look.dot, alpha=0.35, linewidths=0)
            mean = fmean(prices.values()), height
            axes.scatter(*mean, 75, **look.dot, edgecolors="white", linewidths=0.7, zorder=3)
        else:
            rest.append((fmean(prices.values()), height))
    axes.scatter([x for x, _ in rest], [y for _, y in rest], **_GREY.dot)
    return heights
