"""What happened inside the network: the diagnostics of each layer, over the seeds."""

import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nonlin.report.table import ACTIVATION, Column, Table
from nonlin.report.wording import NOTHING, significant
from nonlin.study.comparison import Comparison, Contender


class History(NamedTuple):
    """Medians over seeds, by epoch and then layer. Epoch 0 is before the first step."""

    layers: list[str]
    dead: NDArray[np.float64]
    saturated: NDArray[np.float64]
    mean: NDArray[np.float64]
    spread: NDArray[np.float64]
    gradient: NDArray[np.float64]


def histories(comparison: Comparison) -> dict[Contender, History]:
    """Return the history of each activation that has diagnostics, best first."""
    return {c: found for c in comparison.ranked if (found := history(c, c.runs))}


def history(contender: Contender, seeds: Iterable[int]) -> History | None:
    outcomes = [contender.runs[seed].outcome for seed in seeds]
    probes = [[o.initial_layers, *(epoch.layers for epoch in o.epochs)] for o in outcomes]
    names = [layer.name for layer in max((p for run in probes for p in run), key=len)]
    if not names:
        return None
    values = np.full((len(probes), max(map(len, probes)), len(names), 5), np.nan)
    for run, epochs in enumerate(probes):
        for epoch, layers in enumerate(epochs):
            if layers:
                measured = [(x.dead, x.saturated, x.mean, x.spread, x.gradient) for x in layers]
                values[run, epoch, : len(layers)] = measured
    values[np.isnan(values[..., 3])] = np.nan  # Inputs that overflowed are neither dead nor alive.
    last = max(epoch for run in probes for epoch, layers in enumerate(run) if layers)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # NaN in every seed
        medians = np.nanmedian(values[:, : last + 1], axis=0)
    return History(names, *np.moveaxis(medians, -1, 0))


def table(setting: str, found: dict[Contender, History]) -> Table:
    def worst(shares: NDArray[np.float64]) -> str:
        return f"{100 * np.nanmax(shares[-1]):.0f}" if np.isfinite(shares[-1]).any() else NOTHING

    def last(measure: str, layer: int) -> list[str]:
        return [significant(getattr(own, measure)[-1, layer]) for own in found.values()]

    cells = {
        ACTIVATION: [contender.label for contender in found],
        Column("Dead (%)"): [worst(own.dead) for own in found.values()],
        Column("Saturated (%)"): [worst(own.saturated) for own in found.values()],
        Column("Spread, first layer"): last("spread", 0),
        Column("Spread, last layer"): last("spread", -1),
        Column("Gradient, first layer"): last("gradient", 0),
        Column("Gradient, last layer"): last("gradient", -1),
    }
    note = "At the end of training, as medians over seeds. Dead and saturated: in the worst layer."
    return Table.of("layers", f"Diagnostics for {setting}", note, cells)
