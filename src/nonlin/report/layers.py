"""What happened inside the network: the diagnostics of each layer, over the seeds."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nonlin.report.comparison import Comparison, Contender
from nonlin.report.table import Column, Table
from nonlin.report.tables import ACTIVATION
from nonlin.report.wording import NOTHING

_MOSTLY = 0.5
_VANISHED = 0.01


class History(NamedTuple):
    """Medians over seeds, by epoch and then layer. Epoch 0 is before the first step."""

    layers: list[str]
    dead: NDArray[np.float64]
    saturated: NDArray[np.float64]
    spread: NDArray[np.float64]
    gradient: NDArray[np.float64]


def histories(comparison: Comparison) -> dict[Contender, History]:
    """Return the history of each activation that has diagnostics, best first."""
    return {c: history for c in comparison.ranked if (history := _history(c))}


def _history(contender: Contender) -> History | None:
    outcomes = [run.outcome for run in contender.runs.values()]
    probes = [[o.initial_layers, *(epoch.layers for epoch in o.epochs)] for o in outcomes]
    names = [layer.name for layer in max((p for run in probes for p in run), key=len)]
    if not names:
        return None
    values = np.full((len(probes), max(map(len, probes)), len(names), 4), np.nan)
    for run, epochs in enumerate(probes):
        for epoch, layers in enumerate(epochs):
            if layers:
                measured = [(x.dead, x.saturated, x.spread, x.gradient) for x in layers]
                values[run, epoch, : len(layers)] = measured
    values[np.isnan(values[..., 2])] = np.nan  # Inputs that overflowed are neither dead nor alive.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # NaN in every seed
        medians = np.nanmedian(values, axis=0)
    return History(names, *np.moveaxis(medians, -1, 0))


def table(comparison: Comparison, found: dict[Contender, History]) -> Table:
    def worst(shares: NDArray[np.float64]) -> str:
        last = shares[-1]
        if not np.isfinite(last).any():
            return NOTHING
        return f"{100 * np.nanmax(last):.0f}"

    def size(value: float) -> str:
        return f"{value:.3g}" if math.isfinite(value) else NOTHING

    cells = {
        ACTIVATION: [contender.label for contender in found],
        Column("Dead (%)"): [worst(history.dead) for history in found.values()],
        Column("Saturated (%)"): [worst(history.saturated) for history in found.values()],
        Column("Spread, first layer"): [size(h.spread[-1, 0]) for h in found.values()],
        Column("Spread, last layer"): [size(h.spread[-1, -1]) for h in found.values()],
        Column("Gradient, first layer"): [_tiny(h.gradient[-1, 0]) for h in found.values()],
        Column("Gradient, last layer"): [_tiny(h.gradient[-1, -1]) for h in found.values()],
    }
    note = (
        "After the last epoch, as medians over seeds. Dead and saturated are for the worst layer."
    )
    return Table.of("layers", f"Diagnostics for {comparison.setting}", note, cells)


def findings(found: dict[Contender, History]) -> list[str]:
    """Explain each that overflowed, lost most units or lost its gradient, worst first."""
    if not found:
        return []
    best, healthy = next(iter(found.items()))
    sentences = []
    for contender, history in reversed(found.items()):
        facts = [
            _overflow(history),
            _dead_layer(history),
            _vanished_gradient(history, healthy, best.label),
        ]
        if any(facts):
            sentences.append(f"With {contender.label}, {'; and '.join(filter(None, facts))}.")
    return sentences


def _overflow(history: History) -> str:
    layers = np.flatnonzero(np.isnan(history.spread[-1]))
    if not layers.size:
        return ""
    return f"the inputs overflow at layer {layers[0] + 1} ({history.layers[layers[0]]})"


def _dead_layer(history: History) -> str:
    dead = np.nan_to_num(history.dead)
    layer = int(dead[-1].argmax())
    if dead[-1, layer] < _MOSTLY:
        return ""
    epoch = int(np.argmax(dead[:, layer] >= _MOSTLY))
    since = f"since epoch {epoch}" if epoch else "from the start"
    first, last = history.spread[0, layer], history.spread[-1, layer]
    cause = "their inputs lie"
    if last > 10 * first:
        cause = f"the spread of their inputs grew from {first:.2g} to {last:.3g}, out to"
    return (
        f"{dead[-1, layer]:.0%} of the units in layer {layer + 1} ({history.layers[layer]}) end "
        f"dead, most of them {since}: {cause} where the function is flat"
    )


def _vanished_gradient(history: History, healthy: History, name: str) -> str:
    own, usual = history.gradient[-1, 0], healthy.gradient[-1, 0]
    if not own < _VANISHED * usual:
        return ""
    return f"the gradient that reaches layer 1 is {_tiny(own)}, against {_tiny(usual)} with {name}"


def _tiny(value: float) -> str:
    if not math.isfinite(value):
        return NOTHING
    return f"{value:.1e}".replace("e-0", "e-").replace("-", "−") if value else "0"
