"""Every layer through every epoch, as four heat maps with a row for each activation."""

import math
from collections.abc import Iterator

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from nonlin.reference.charts import INK, Chart
from nonlin.report.figures.common import WIDTH, Exhibit, name, row_edges
from nonlin.report.layers import History
from nonlin.report.wording import listed
from nonlin.study.comparison import Contender
from nonlin.study.outcome import FLAT_SLOPE

# Each map runs from light to dark, so it reads in grey too. Dark is the worrying end.
_PANELS = {
    "dead": ("Dead units", "Oranges"),
    "saturated": ("Saturated inputs", "Oranges"),
    "spread": ("Spread of inputs", "Purples"),
    "gradient": ("Gradient size", "Blues_r"),
}
_MOST_ROWS = 60
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def diagnostics(found: dict[Contender, History]) -> Iterator[Exhibit]:
    if not found:
        return
    shown = dict(list(found.items())[:_MOST_ROWS])
    names = [name(contender.label, width=30) for contender in shown]
    layers = max((history.layers for history in shown.values()), key=len)
    epochs = max(len(history.dead) for history in shown.values())
    edges = row_edges(names, 0.24 if len(names) > 3 else 0.4)
    chart = Chart(WIDTH, 1.15 + edges[-1])
    chart.set_layout_engine("constrained", wspace=0.07)
    scales, maps = chart.subplots(2, len(_PANELS), height_ratios=[0.09, edges[-1]])
    for scale, axes, measure in zip(scales, maps, _PANELS, strict=True):
        values = np.full((len(shown), len(layers), epochs), np.nan)
        for row, history in enumerate(shown.values()):
            own = getattr(history, measure).T
            values[row, : len(own), : own.shape[1]] = own
        _draw(axes, scale, measure, values, edges)
    maps[0].set_yticks((edges[:-1] + edges[1:]) / 2, names, color=INK)

    numbered = [f"{number} is {layer}" for number, layer in enumerate(layers, start=1)]
    caption = (
        "Each layer's block runs from before training, at its left, to the end, at its right. "
        f"An input to the activation is saturated where the slope is under {FLAT_SLOPE:g}; a unit "
        "is dead if all its inputs are. Spread is their standard deviation. Medians over seeds, on "
        f"a fixed batch; grey is not measured. Layer {listed(numbered, 6)}."
    )
    yield Exhibit("diagnostics", caption, chart)


def _draw(
    axes: Axes, scale: Axes, measure: str, values: NDArray[np.float64], edges: NDArray[np.float64]
) -> None:
    rows, layers, _ = values.shape
    title, colours = _PANELS[measure]
    is_share = measure in ("dead", "saturated")
    if not is_share:
        values = np.log10(np.maximum(values, 1e-30))
    image = axes.imshow(
        # An image has rows of one height, so a taller row is drawn as more of them.
        values.reshape(rows, -1).repeat(np.diff(np.rint(edges / 0.04)).astype(int), axis=0),
        cmap=matplotlib.colormaps[colours].with_extremes(bad="#c9d0d9"),
        norm=Normalize(0, 1) if is_share else _decades(measure, values),
        extent=(0.5, layers + 0.5, edges[-1], 0),
        aspect="auto",
        interpolation="none",
    )
    axes.hlines(edges[1:-1], 0.5, layers + 0.5, "white", linewidth=1.5)
    axes.vlines(np.arange(1, layers) + 0.5, 0, edges[-1], "white", linewidth=min(2, 8 / layers))
    axes.set(yticks=[], xticks=range(1, layers + 1, math.ceil(layers / 5)), xlabel="Layer")
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)

    bar = axes.figure.colorbar(image, cax=scale, orientation="horizontal")
    scale.spines[:].set_visible(False)
    scale.set_title(title, size=9.5)
    scale.tick_params(labelsize=8, length=2)
    bar.locator = MaxNLocator(2) if is_share else MaxNLocator(3, integer=True)
    bar.formatter = PercentFormatter(1) if is_share else FuncFormatter(_power_of_ten)


def _decades(measure: str, exponents: NDArray[np.float64]) -> Normalize:
    """Return a scale so wide that healthy layers stay pale, however alike they all are."""
    top = math.ceil(np.max(exponents, where=np.isfinite(exponents), initial=-6))
    return Normalize(-1, np.clip(top, 2, 5)) if measure == "spread" else Normalize(top - 9, top)


def _power_of_ten(exponent: float, _: int) -> str:
    return (
        f"{10**exponent:g}"
        if abs(exponent) < 3
        else "10" + f"{exponent:.0f}".translate(_SUPERSCRIPT)
    )
