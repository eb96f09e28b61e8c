"""The validation score against each tuned setting."""

import math
from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from nonlin.reference.charts import Chart, literal
from nonlin.report.analysis import Analysis
from nonlin.report.figures.common import (
    MOST_SERIES,
    WIDTH,
    Exhibit,
    Looks,
    add_legend,
    fit_axis,
    line_handle,
    plotted,
    series_id,
)
from nonlin.report.tuning import Tuning, tunings
from nonlin.report.wording import in_sentence, setting_title, significant, with_unit

# A rate that wrecks training can score a million times the loss of the others.
_WRECKED = 5
_MOST_TICKS = 6


def tuning_chart(analysis: Analysis, looks: Looks) -> Iterator[Exhibit]:
    every, metric = tunings(analysis), analysis.metric
    found = every[:MOST_SERIES]
    scores = [score for tuning in found for score in tuning.scores.values()]
    if all(map(math.isnan, scores)):
        return
    names = list(dict.fromkeys(name for tuning in found for name in tuning.names))
    chart = Chart(WIDTH, 3.3)
    panels = chart.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        _draw(axes, name, found, looks)
    ended = [score for score in scores if not math.isnan(score)]
    spans_orders = metric.better == "lower" and max(ended) > _WRECKED * min(ended) > 0
    fit_axis(panels[0], "y", plotted(ended, metric), metric.scale == "log" or spans_orders, 0.1)
    title = with_unit(f"Validation {in_sentence(metric.title)}", metric.unit)
    panels[0].set_ylabel(literal(title, 40, lines=1))
    labels = [tuning.contender.label for tuning in found]
    add_legend(chart, [line_handle(looks[label]) for label in labels], labels)

    caption = "What tuning tried for each activation. A ring marks its choice."
    if names[1:]:
        caption += " Each point is the best score at that value, whatever the other settings."
    if len(ended) < len(scores):
        caption += " A cross at the edge marks a value at which training diverged or failed."
    if len(every) > len(found):
        caption += f" Only the best {len(found)} activations are drawn."
    yield Exhibit("tuning", caption, chart, labels)


def _draw(axes: Axes, name: str, found: list[Tuning], looks: Looks) -> None:
    tried: list[float] = []
    for index, tuning in enumerate(found):
        if name not in tuning.names:
            continue
        look, gid, metric = (
            looks[tuning.contender.label],
            partial(series_id, axes, index),
            tuning.metric,
        )
        profile = tuning.profile(name)
        tried += profile
        scores = plotted(list(profile.values()), metric)
        axes.plot(list(profile), scores, **look.line, lw=1.5, marker=look.marker, ms=4, gid=gid())
        if (chosen := tuning.chosen.get(name)) in profile:
            score = plotted(profile[chosen], metric)
            axes.plot(chosen, score, "o", ms=11, mfc="none", mew=1.4, c=look.colour, gid=gid())
        if broken := [value for value, score in profile.items() if math.isnan(score)]:
            inset = 0.02 + 0.025 * index
            edge = [inset if metric.better == "higher" else 1 - inset] * len(broken)
            where = axes.get_xaxis_transform()
            axes.plot(broken, edge, "x", color=look.colour, transform=where, gid=gid())
    fit_axis(axes, "x", tried, log=min(tried) > 0)
    if len(values := sorted(set(tried))) <= _MOST_TICKS:
        axes.set_xticks(values, [significant(value, 2) for value in values])
    axes.set_xlabel(literal(setting_title(name), 40, lines=1))
