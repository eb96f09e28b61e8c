"""Each activation's difference from a baseline, seed by seed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from nonlin.reference.charts import INK, MUTED, Chart, literal
from nonlin.report import wording
from nonlin.report.analysis import Analysis
from nonlin.report.figures.common import (
    WIDTH,
    Exhibit,
    Looks,
    close_up,
    fit_axis,
    name,
    plotted,
    row_edges,
)
from nonlin.stats import Metric, Verdict
from nonlin.study.comparison import Contender

_MOST_ROWS = 60
_TALL_FROM = 20


class _Row(NamedTuple):
    """Its numbers are on the scale on which scores are judged."""

    colour: str
    gains: NDArray[np.float64]
    diverged: NDArray[np.bool_]
    mean: float
    ends: list[float]


def differences(analysis: Analysis, looks: Looks) -> Iterator[Exhibit]:
    for number, baseline in enumerate(analysis.comparison.baselines, start=1):
        if analysis.judged(baseline):
            chart = _chart(analysis, baseline, looks)
            yield Exhibit(
                wording.numbered("differences", number), _caption(analysis, baseline), chart
            )


def _chart(analysis: Analysis, baseline: Contender, looks: Looks) -> Chart:
    judged, metric = analysis.judged(baseline)[:_MOST_ROWS], analysis.metric
    rows = [_row(c, baseline, verdict, metric, looks[c.label].colour) for c, verdict in judged]
    names = [name(contender.label) for contender, _ in judged]
    edges = row_edges(names, 0.29 if len(judged) > 3 else 0.5)
    heights = (edges[:-1] + edges[1:]) / 2
    gains = np.concatenate([row.gains for row in rows])
    ends = np.array([end for row in rows for end in row.ends])
    reach = close_up([*gains, np.abs(ends).max(initial=0)], metric)
    if reach and all(abs(row.mean) > reach for row in rows):
        reach = None
    margin = metric.known_margin

    chart = Chart(WIDTH, 0.8 + edges[-1] + 0.2 * bool(reach))
    panels = chart.subplots(1, 2 if reach else 1, sharey=True, squeeze=False)[0]
    everything = max(np.abs(gains).max(), margin)
    for axes, within in zip(panels, (everything, reach or everything), strict=False):
        _draw(axes, rows, heights, metric)
        axes.hlines(edges[1:-1], 0, 1, "#eceff3", lw=0.8, transform=axes.get_yaxis_transform())
        axes.tick_params(labeltop=len(judged) > _TALL_FROM)
        near = [row for row in rows if abs(row.mean) <= within]
        bars = [end for row in near for end in row.ends if abs(end) <= 4 * within]
        shown = [-margin, margin, *gains[abs(gains) <= within], *bars]
        fit_axis(axes, "x", _placed(shown, metric), metric.scale == "log", 0.05)
    if reach:
        chart.set_layout_engine("constrained", wspace=0.05)
        panels[0].set_title("Every seed")
        panels[1].set_title("Close-up")
    panels[0].set_yticks(heights, names, color=INK)
    panels[0].set_ylim(edges[-1], 0)
    beside = panels[-1].get_yaxis_transform()
    for height, (_, verdict) in zip(heights, judged, strict=True):
        colour = MUTED if verdict.outcome == "undecided" else INK
        weight = "bold" if verdict.outcome == "better" else "normal"
        panels[-1].text(
            1.02, height, verdict.outcome, transform=beside, va="center", c=colour, weight=weight
        )
    relation, unit = ("over", "") if metric.scale == "log" else ("minus", metric.difference_unit)
    title = f"{wording.capitalised(analysis.score_name)} {relation} that of {baseline.label}"
    side = "right" if metric.better == "higher" else "left"
    title = f"{wording.with_unit(title, unit)}; further {side} is better"
    chart.supxlabel(literal(title, 110, lines=2), size=9.5, color=MUTED)
    return chart


def _row(
    rival: Contender, baseline: Contender, verdict: Verdict, metric: Metric, colour: str
) -> _Row:
    if by_seed := rival.differences_from(baseline):
        # A verdict that an early look decided rests on the first seeds alone.
        seeds = sorted(by_seed)[: verdict.seeds]
        gains = np.array([by_seed[seed] for seed in seeds])
    else:
        seeds = list(rival.scores)
        gains = (
            metric.judged(rival.scores.values()) - metric.judged(baseline.scores.values()).mean()
        )
    broken = {*rival.diverged, *(baseline.diverged if verdict.paired else ())}
    ends = list(wording.possible_interval(verdict, metric))
    if verdict.ratio_interval and metric.scale == "log":
        ends = np.log(np.clip(verdict.ratio_interval, 1e-100, 1e100)).tolist()
    diverged = np.array([seed in broken for seed in seeds])
    return _Row(colour, gains, diverged, float(gains.mean()), ends if verdict.has_spread else [])


def _placed(differences: ArrayLike, metric: Metric) -> NDArray[np.float64]:
    if metric.scale == "log":
        return np.exp(np.clip(np.asarray(differences, np.float64), -200, 200))
    return plotted(differences, metric)


def _draw(axes: Axes, rows: list[_Row], heights: NDArray[np.float64], metric: Metric) -> None:
    low, level, high = _placed([-metric.known_margin, 0, metric.known_margin], metric)
    axes.axvspan(low, high, color="#e3e8ee", linewidth=0, zorder=0)
    axes.axvline(level, color=INK, linewidth=0.8)
    x = _placed(np.concatenate([row.gains for row in rows]), metric)
    # Spread out a little, and below the bar, so that equal scores do not hide each other.
    offsets = [np.linspace(0.03, 0.09, row.gains.size) for row in rows]
    y = np.concatenate([height + below for height, below in zip(heights, offsets, strict=True)])
    colours = np.array([row.colour for row in rows for _ in row.gains])
    diverged = np.concatenate([row.diverged for row in rows])
    for marker, size, chosen in (("o", 13, ~diverged), ("X", 40, diverged)):
        if chosen.any():
            axes.scatter(
                x[chosen], y[chosen], size, colours[chosen], marker=marker, alpha=0.65, lw=0
            )

    tones, bars = [row.colour for row in rows], heights - 0.045
    starts, ends = _placed([row.ends or [row.mean] * 2 for row in rows], metric).T
    axes.hlines(bars, starts, ends, tones, linewidth=2)
    axes.scatter(_placed([row.mean for row in rows], metric), bars, 28, tones, marker="D", zorder=3)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(False, axis="y")


def _caption(analysis: Analysis, baseline: Contender) -> str:
    judged, metric = analysis.judged(baseline), analysis.metric
    relation = "ratio to" if metric.scale == "log" else "difference from"
    caption = (
        f"Each dot is one seed's {relation} {baseline.label}. The diamond is the mean, the bar "
        f"its corrected 95% interval, and the shaded band the margin of {metric.format_margin()}."
    )
    if not all(verdict.paired for _, verdict in judged):
        caption += " Runs that have no partner are set against the baseline's mean."
    if baseline.diverged or any(contender.diverged for contender, _ in judged):
        caption += " A cross marks a pair in which a run diverged."
    if len(judged) > _MOST_ROWS:
        caption += f" Only the best {_MOST_ROWS} are drawn."
    return caption
