"""The score against a value that the study varies, with a line for each activation."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from nonlin.reference.charts import Chart, literal
from nonlin.report.figures.common import (
    WIDTH,
    Exhibit,
    Looks,
    add_legend,
    fit_axis,
    line_handle,
    plotted,
    series_id,
)
from nonlin.report.sweeps import Sweep, is_number
from nonlin.report.wording import numbered, setting_value

_MOST_LINES = 16
_MOST_TICKS = 10


def sweep_charts(found: list[Sweep], looks: Looks) -> Iterator[Exhibit]:
    for number, sweep in enumerate(found, start=1):
        yield _exhibit(sweep, numbered("sweep", number), looks)


def _exhibit(sweep: Sweep, name: str, looks: Looks) -> Exhibit:
    metric = sweep.analysis.metric
    chart = Chart(WIDTH, 3.6)
    axes = chart.subplots()
    places = _lay_out(axes, sweep)
    lines = dict(list(sweep.lines.items())[:_MOST_LINES])
    handles, heights = [], []
    for index, points in enumerate(lines.values()):
        look, gid = looks[points[0].contender.label], partial(series_id, axes, index)
        at = sorted(points, key=lambda point: places[repr(point.value)])
        x = [places[repr(point.value)] for point in at]
        runs = [plotted(list(point.contender.scores.values()), metric) for point in at]
        means = plotted([p.contender.score.mean for p in at], metric)
        low, high = [own.min() for own in runs], [own.max() for own in runs]
        axes.fill_between(x, low, high, color=look.colour, alpha=0.13, linewidth=0, gid=gid())
        axes.plot(x, means, **look.line, marker=look.marker, gid=gid())
        handles.append(line_handle(look))
        heights += [*low, *high]
    for contender in sweep.references:
        level = float(plotted(contender.score.mean, metric))
        style = looks[contender.label].line
        axes.axhline(level, linewidth=1.1, **style)
        handles.append(Line2D([], [], linewidth=1.1, **style))
        heights.append(level)
    fit_axis(axes, "y", heights, metric.scale == "log")
    axes.set_xlabel(literal(sweep.axis_title, 60, lines=1))
    axes.set_ylabel(literal(sweep.analysis.axis_title, 40, lines=1))
    add_legend(chart, handles, [*lines, *(contender.label for contender in sweep.references)])
    caption = (
        f"{sweep.title} for {sweep.context}; {metric.better} is better. "
        "The mean over seeds, with a band from the worst seed to the best."
    )
    if len(sweep.lines) > len(lines):
        caption += f" Only the first {len(lines)} lines are drawn."
    return Exhibit(name, caption, chart, [] if sweep.is_parameter else list(lines))


def _lay_out(axes: Axes, sweep: Sweep) -> dict[str, float]:
    """Set up the horizontal axis, and return where on it each value lies."""
    values = sweep.values
    numeric = all(map(is_number, values))
    x = np.array(values if numeric else range(len(values)), np.float64)
    log = numeric and x[0] > 0 and _smallest_gap(np.log(x)) > 1.5 * _smallest_gap(x)
    fit_axis(axes, "x", x, log, 0.05)
    if not numeric or (x.size <= _MOST_TICKS and _smallest_gap(np.log(x) if log else x) > 0.07):
        width = max(6, 90 // x.size)
        every = slice(None, None, math.ceil(x.size / (2 * _MOST_TICKS)))
        axes.set_xticks(x[every], [literal(setting_value(v), width) for v in values[every]])
    return {repr(value): float(place) for value, place in zip(values, x, strict=True)}


def _smallest_gap(places: np.ndarray) -> float:
    """Return the smallest gap between rising places, as a share of their range."""
    return float(np.diff(places).min() / (np.ptp(places) or 1))
