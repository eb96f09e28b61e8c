"""Learning curves, with a band for the spread between seeds."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from nonlin.reference.charts import Chart, Series
from nonlin.report.comparison import Comparison, Contender
from nonlin.report.figures.common import (
    MOST_SERIES,
    WIDTH,
    Exhibit,
    add_legend,
    close_up,
    looks,
    name,
    numbered,
    padded,
)
from nonlin.report.rows import chance

_MOST_CHARTS = 7

Band = tuple[NDArray[np.float64], NDArray[np.float64]]


def curves(comparison: Comparison) -> Iterator[Exhibit]:
    """Give a chart for each group of activations, in order of rank, each with the baseline."""
    baseline = comparison.baseline
    others = [contender for contender in comparison.ranked if contender is not baseline]
    size = MOST_SERIES - 1
    others = others[: size * _MOST_CHARTS]
    groups = np.array_split(np.arange(len(others)), math.ceil(len(others) / size) or 1)
    for number, group in enumerate(groups, start=1):
        members = {baseline, *(others[index] for index in group)}
        shown = [contender for contender in comparison.ranked if contender in members]
        caption = "The mean over seeds after each epoch, with a band of one standard deviation."
        if any(contender.diverged for contender in shown):
            caption += " From its divergence on, a run scores chance accuracy and has no loss."
        yield Exhibit(numbered("curves", number), caption, _chart(comparison, shown))


def _chart(comparison: Comparison, shown: list[Contender]) -> Chart:
    accuracy = {c: _band(c, "val_accuracy", 100, chance(c.data)) for c in shown}
    loss = {c: _band(c, "train_loss", 1, math.nan) for c in shown}
    finals = {c: mean[-1] for c, (mean, _) in accuracy.items()}
    best = max(finals.values())
    reach = close_up([best - final for final in finals.values()]) or 0
    pack = {c: band for c, band in accuracy.items() if best - finals[c] <= reach}
    has_pack = reach and len(pack) > 1

    chart = Chart(WIDTH, 3.3)
    panels = chart.subplots(1, 3 if has_pack else 2)
    styles = looks(comparison, shown)
    _draw(panels[0], "Validation accuracy (%)", accuracy, styles)
    low, high = panels[0].get_ylim()
    panels[0].set_ylim(max(low, -1), min(high, 101))
    if has_pack:
        _draw(panels[1], "Close-up of the leaders", pack, styles)
    _draw(panels[-1], "Training loss", loss, styles)
    losses = np.concatenate([mean[mean > 0] for mean, _ in loss.values()])
    if losses.size and losses.max() > 30 * losses.min():
        panels[-1].set_yscale("log")
        panels[-1].set_ylim(10 ** np.array(padded(np.log10(losses))))
    handles = [Line2D([], [], **look.line, marker=look.marker) for look in styles.values()]
    add_legend(chart, handles, [name(contender, comparison) for contender in shown])
    return chart


def _band(contender: Contender, measure: str, factor: float, after_divergence: float) -> Band:
    """Return the mean and the standard deviation over seeds, for each epoch."""
    runs = [[getattr(e, measure) for e in run.outcome.epochs] for run in contender.runs.values()]
    values = np.full((len(runs), max(contender.trial.recipe.epochs, *map(len, runs))), np.nan)
    for row, run in enumerate(runs):
        values[row, : len(run)] = run
        values[row, len(run) :] = after_divergence
    known = np.ma.masked_invalid(factor * values)
    return known.mean(axis=0).filled(np.nan), np.ma.filled(known.std(axis=0, ddof=1), 0.0)


def _draw(
    axes: Axes, title: str, bands: dict[Contender, Band], styles: dict[Contender, Series]
) -> None:
    for contender, (mean, deviation) in reversed(bands.items()):
        look, epochs = styles[contender], np.arange(1, mean.size + 1)
        low, high = np.maximum(mean - deviation, 0), mean + deviation
        axes.fill_between(epochs, low, high, color=look.colour, alpha=0.13, linewidth=0)
        if mean.size == 1:  # A band over one epoch has no width.
            axes.vlines(1, low, high, look.colour, alpha=0.2, linewidth=12)
        every = math.ceil(mean.size / 8)
        axes.plot(epochs, mean, **look.line, lw=1.5, marker=look.marker, ms=4, markevery=every)
    axes.set_title(title)
    axes.set_xlabel("Epoch")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
