"""Figures of activations: several side by side, or one as each layer has learned it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from nonlin.catalogue import Activation, get
from nonlin.errors import NonlinError
from nonlin.reference.charts import (
    COLOURS,
    RULE,
    Chart,
    chart_style,
    legend_shape,
    literal,
    save,
    series,
)
from nonlin.reference.traces import Span, heights_for, span_for, trace

_TITLES = ("Function", "Derivative", "Second derivative")
_MOST_LAYERS, _MOST_CHANNELS, _COLUMNS = 24, 32, 4


@chart_style()
def plot(
    activations: str | Activation | Iterable[str | Activation],
    path: str | Path | None = None,
    *,
    span: Span | None = None,
    derivatives: int = 1,
) -> Chart:
    """Chart functions beside 0, 1 or 2 of their derivatives, and save the figure if given a path.

    `span` is the range of x: by default −4 to 4, widened to take in nearby kinks.
    """
    several = [activations] if isinstance(activations, str | Activation) else activations
    functions = [get(each) for each in several]
    if not functions:
        raise NonlinError("Name at least one activation to plot.")
    if derivatives not in (0, 1, 2):
        raise NonlinError(f"A plot can show 0, 1 or 2 derivatives, not {derivatives!r}.")
    span = _checked(span) if span else span_for(functions)
    labels = [literal(f.label) for f in functions]
    columns, lines = legend_shape(labels, panels=derivatives + 1)
    chart = Chart(4.6 * (derivatives + 1), 3.5 + 0.22 * lines)
    # Many functions coincide in places; each is thinner than the last, so that none is hidden.
    widths = np.linspace(min(2.8, 1.2 + 0.6 * len(functions)), 1.2, len(functions))
    for order, axes in enumerate(chart.subplots(1, derivatives + 1, squeeze=False)[0]):
        traces = [trace(f, order, span) for f in functions]
        drawn = [
            axes.plot(line.x, line.y, linewidth=widths[index], **series(index).line)[0]
            for index, line in enumerate(traces)
        ]
        axes.set(title=_TITLES[order], xlabel="x", xlim=span, ylim=heights_for(traces))
        _mark_origin(axes)
    chart.legend(drawn, labels, loc="outside lower center", ncols=columns)
    if path is not None:
        save(chart, path)
    return chart


@chart_style()
def plot_learned(
    activation: str | Activation,
    learned: Mapping[str, Mapping[str, Sequence[float]]],
    path: str | Path | None = None,
    *,
    span: Span | None = None,
) -> Chart:
    """Chart each layer's learned shape over the shape that it started from.

    `learned` is a trial's `outcome.learned`, or `nonlin.nn.learned_values(model)`.
    """
    f = get(activation)
    names = [parameter.name for parameter in f.formula.learned]
    layers = [layer for layer, values in learned.items() if names and set(values) == set(names)]
    if not layers:
        raise NonlinError(f"No layer has learned values for {f.label}.")
    span = _checked(span) if span else span_for([f])
    start, x = trace(f, 0, span), np.linspace(*span, 241)
    shown = [layers[index] for index in _spread(len(layers), _MOST_LAYERS)]
    columns = min(len(shown), _COLUMNS)
    rows = math.ceil(len(shown) / columns)
    chart = Chart(max(4.6, 2.6 * columns), 2.3 * rows + 0.5)
    panels = chart.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, layer in zip(panels, shown, strict=False):
        values = np.array(np.broadcast_arrays(*(learned[layer][name] for name in names)), float)
        channels = _spread(values.shape[1], _MOST_CHANNELS)
        with np.errstate(all="ignore"):
            y = f.formula.functions("numpy", "float64").value(x[:, None], *values[:, channels])
        faint = {"linewidth": 0.8, "alpha": 0.45} if len(channels) > 1 else {}
        after = axes.plot(x, y, color=COLOURS[0], **faint)[0]
        before = axes.plot(start.x, start.y, color=COLOURS[1], linewidth=1.1, dashes=(4, 2))[0]
        axes.set_title(literal(layer, width=28, lines=2), fontsize=9.5)
        axes.set(xlim=span, xlabel=_share(len(channels), values.shape[1], "channels"))
        _mark_origin(axes)
    for axes in panels[len(shown) :]:
        axes.remove()
    title = _share(len(shown), len(layers), "layers") or None
    labels = ["at the start", "learned"]
    chart.legend([before, after], labels, title=title, loc="outside lower center", ncols=2)
    if path is not None:
        save(chart, path)
    return chart


def _checked(span: Span) -> Span:
    if len(span) != 2 or not 0 < span[1] - span[0] < 1e300:
        raise NonlinError(f"A span is two finite numbers, the smaller first, not {span}.")
    return float(span[0]), float(span[1])


def _mark_origin(axes: Axes) -> None:
    axes.axhline(0, color=RULE, linewidth=1, zorder=1)
    axes.axvline(0, color=RULE, linewidth=1, zorder=1)


def _spread(count: int, most: int) -> list[int]:
    """Return all indices below `count`, or `most` of them, evenly spaced."""
    return [round(index) for index in np.linspace(0, count - 1, min(count, most))]


def _share(shown: int, count: int, things: str) -> str:
    return f"{shown} of {count} {things}" if shown < count else ""
