"""Learning curves, with a band for the spread between seeds."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from nonlin.reference.charts import Chart, literal
from nonlin.report.analysis import Analysis
from nonlin.report.figures.common import (
    MOST_SERIES,
    WIDTH,
    Exhibit,
    Looks,
    add_legend,
    close_up,
    fit_axis,
    line_handle,
    plotted,
    series_id,
)
from nonlin.report.wording import capitalised, in_sentence, numbered, score, with_unit
from nonlin.stats import Metric
from nonlin.study import EpochRecord
from nonlin.study.comparison import Contender

_MOST_CHARTS = 7
_MOST_POINTS = 300
_LOG_FROM_RATIO = 30
_SPLITS = {"train": "Training", "val": "Validation", "test": "Test"}


class _Band(NamedTuple):
    x: NDArray[np.float64]
    mean: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


class _Panel(NamedTuple):
    title: str
    metric: Metric
    bands: dict[Contender, _Band]
    skipped: float = 0.0
    """The share of training, at its start, that the vertical axis need not hold."""


def curves(analysis: Analysis, looks: Looks) -> Iterator[Exhibit]:
    """Give a chart for each group of activations, in order of rank, each with the baseline."""
    baseline = analysis.comparison.baseline
    drawn = [c for c in analysis.ranked if any(e.scores for e in _epochs([c]))]
    size = MOST_SERIES - 1
    others = [contender for contender in drawn if contender is not baseline][: size * _MOST_CHARTS]
    groups = np.array_split(np.arange(len(others)), math.ceil(len(others) / size) or 1)
    for number, group in enumerate(groups if drawn else [], start=1):
        members = {baseline, *(others[index] for index in group)}
        shown = [contender for contender in drawn if contender in members]
        caption = "The mean over seeds, with a band of one standard deviation."
        if any(contender.diverged for contender in shown):
            scored = analysis.comparison.data.metric.diverged
            fate = "is left out" if scored is None else f"scores {score(scored, analysis.metric)}"
            caption += f" From its divergence on, a run {fate}."
        chart = _chart(analysis, shown, looks)
        yield Exhibit(numbered("curves", number), caption, chart, [c.label for c in shown])


def _epochs(contenders: list[Contender]) -> Iterator[EpochRecord]:
    return (e for c in contenders for run in c.runs.values() for e in run.outcome.epochs)


def _chart(analysis: Analysis, shown: list[Contender], looks: Looks) -> Chart:
    recorded = list(dict.fromkeys(name for epoch in _epochs(shown) for name in epoch.scores))
    judged = f"val_{analysis.metric.name}"
    usual = [name for name in (judged, "train_loss") if name in recorded]
    in_steps = all(epoch.step is not None for epoch in _epochs(shown))
    names = list(dict.fromkeys([*usual, *recorded]))[:2]
    panels = [_panel(analysis, name, shown, in_steps) for name in names]
    if names[0] == judged and (leaders := _leaders(panels[0])):
        panels.insert(1, leaders)

    chart = Chart(WIDTH, 3.3)
    for axes, panel in zip(chart.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _draw(axes, panel, shown, looks)
        axes.set_xlabel("Step" if in_steps else "Epoch")
    add_legend(chart, [line_handle(looks[c.label]) for c in shown], [c.label for c in shown])
    return chart


def _panel(analysis: Analysis, name: str, shown: list[Contender], in_steps: bool) -> _Panel:
    split, _, measured = name.partition("_")
    if split not in _SPLITS:
        split, measured = "", name
    known = {metric.name: metric for metric in (*analysis.other_scores, analysis.metric)}
    metric = known.get(measured, Metric(measured, measured.replace("_", " "), "lower"))
    is_judged = name == f"val_{analysis.metric.name}"
    after = analysis.comparison.data.metric.diverged if is_judged else None
    bands = {c: _band(c, name, metric, in_steps, after) for c in shown}
    title = capitalised(f"{_SPLITS.get(split, '')} {in_sentence(metric.title)}".lstrip())
    return _Panel(
        with_unit(title, metric.unit), metric, {c: b for c, b in bands.items() if b.x.size}
    )


def _band(
    contender: Contender, name: str, metric: Metric, in_steps: bool, after_divergence: float | None
) -> _Band:
    runs = {
        seed: {
            (e.step or 0) if in_steps else e.epoch: e.scores[name]
            for e in run.outcome.epochs
            if name in e.scores
        }
        for seed, run in contender.runs.items()
    }
    x = np.unique([place for run in runs.values() for place in run])
    x = x[np.unique(np.linspace(0, x.size - 1, min(x.size, _MOST_POINTS)).astype(int))]
    values = np.full((len(runs), x.size), np.nan)
    for row, (seed, run) in zip(values, runs.items(), strict=True):
        if run:  # An experiment's runs need not report at the same steps.
            places, scores = zip(*sorted(run.items()), strict=True)
            row[:] = np.interp(x, places, scores, left=np.nan, right=np.nan)
        if after_divergence is not None and seed in contender.diverged:
            row[x > max(run, default=-1)] = after_divergence
    known = np.ma.masked_invalid(plotted(values, metric))
    if metric.scale == "log":
        known = np.ma.log(known)
    mean = np.ma.filled(known.mean(axis=0), np.nan)
    deviation = np.ma.filled(known.std(axis=0, ddof=1), 0.0)
    lines = np.array([mean, mean - deviation, mean + deviation])
    if metric.scale == "log":
        return _Band(x, *np.exp(np.clip(lines, -200, 200)))
    lowest = -np.inf if metric.lowest is None else metric.lowest * metric.factor
    highest = np.inf if metric.highest is None else metric.highest * metric.factor
    return _Band(x, mean, *np.clip(lines[1:], lowest, highest))


def _leaders(panel: _Panel) -> _Panel | None:
    """Return a close-up of the best, if those far behind squash them."""
    metric = panel.metric
    finals = {c: metric.badness(band.mean[-1] / metric.factor) for c, band in panel.bands.items()}
    lags = {c: final - min(finals.values()) for c, final in finals.items() if final < math.inf}
    reach = None if metric.scale == "log" else close_up(list(lags.values()), metric)
    pack = {c: panel.bands[c] for c, lag in lags.items() if reach and lag <= reach}
    return _Panel("Close-up of the leaders", metric, pack, skipped=0.3) if len(pack) > 1 else None


def _draw(axes: Axes, panel: _Panel, shown: list[Contender], looks: Looks) -> None:
    for contender, (x, mean, low, high) in reversed(panel.bands.items()):
        look, gid = looks[contender.label], partial(series_id, axes, shown.index(contender))
        axes.fill_between(x, low, high, color=look.colour, alpha=0.13, linewidth=0, gid=gid())
        if x.size == 1:  # A band over one epoch has no width.
            axes.vlines(x, low, high, look.colour, alpha=0.2, linewidth=12, gid=gid())
        every = math.ceil(x.size / 8)
        axes.plot(
            x, mean, **look.line, lw=1.5, marker=look.marker, ms=4, markevery=every, gid=gid()
        )
    means = np.concatenate([band.mean for band in panel.bands.values()])
    means = means[np.isfinite(means)]
    spans_orders = means.size and means.max() > _LOG_FROM_RATIO * means.min() > 0
    log = panel.metric.scale == "log" or bool(spans_orders and panel.metric.better == "lower")
    edges = [
        edge
        for band in panel.bands.values()
        for line in (band.low, band.high)
        for edge in line[int(panel.skipped * line.size) :]
    ]
    fit_axis(axes, "y", means if log and panel.metric.scale != "log" else edges, log, 0.05)
    axes.set_title(literal(panel.title, 90 // len(axes.figure.axes), lines=2))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
