"""The points to draw for a function: gaps at its jumps, and a sensible window around its poles."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nonlin.catalogue import Activation
from nonlin.catalogue.properties import Properties
from nonlin.catalogue.properties.measured import Array

Span = tuple[float, float]
_TALLEST = 1e150  # so that arithmetic on the axes cannot overflow
_USUAL_REACH, _FARTHEST_REACH = 4.0, 20.0


class Trace(NamedTuple):
    """A line through (x, y), lifted wherever y is NaN, and the heights worth showing."""

    x: Array
    y: Array
    heights: Span


def span_for(activations: Iterable[Activation]) -> Span:
    """Return -4 to 4, widened to take in nearby kinks and jumps."""
    shapes = [f.properties for f in activations if not f.properties.endless]
    sizes = [abs(x) for shape in shapes for x in _breaks(shape, order=1)]
    reach = max([_USUAL_REACH, *(math.ceil(1.2 * x) for x in sizes if x <= _FARTHEST_REACH)])
    return -reach, reach


def trace(f: Activation, order: int, span: Span, points: int = 801) -> Trace:
    """Return the line of the function (order 0) or of one of its derivatives."""
    low, high = span
    breaks = np.array([x for x in f.properties.breaks if low < x < high])
    hair = (high - low) * 1e-9
    even = np.linspace(low, high, points)
    x = np.unique(np.concatenate([even, breaks - hair, breaks, breaks + hair]))
    values = f(x)
    y = np.where(np.isfinite(values), f.derivative(x, order=order) if order else values, np.nan)
    y[(abs(y) > _TALLEST) | np.isin(x, _breaks(f.properties, order))] = np.nan
    shown = y[np.isfinite(y) & np.isin(x, even)]
    if not len(shown):
        return Trace(x, y, (0.0, 0.0))
    if np.nanmax(abs(y)) > 100 * abs(shown).max():  # a pole would flatten all the rest
        shown = np.quantile(shown, [0.06, 0.94])
    return Trace(x, y, (float(shown.min()), float(shown.max())))


def heights_for(traces: Sequence[Trace]) -> Span:
    """Return limits for the vertical axis that hold 0 and every trace, with a margin."""
    low = min(0.0, *(line.heights[0] for line in traces))
    high = max(0.0, *(line.heights[1] for line in traces))
    margin = 0.07 * (high - low) or 1.0
    return low - margin, high + margin


def _breaks(shape: Properties, order: int) -> list[float]:
    """Return the points across which the derivative of this order must not be joined up."""
    if order == 2:
        return list(shape.breaks)
    points = [point.x for point in shape.discontinuities]
    points += [end for part in shape.domain for end in (part.low, part.high) if math.isfinite(end)]
    return points + [kink.x for kink in shape.kinks] if order else points
