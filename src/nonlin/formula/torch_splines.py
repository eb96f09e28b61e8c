"""The splines' values in PyTorch, which can look a piece up by its index.

Exported code holds a copy of these functions, so they need nothing else.
"""

import torch
from torch import Tensor


def cubic_bspline(t: Tensor, *coefficients: Tensor | float) -> Tensor:
    """A cubic B-spline with knots at t = 0, 1, 2..., which follows its tangent outside them."""
    c = stacked(t, coefficients)
    before, here, after = c[..., :-2], c[..., 1:-1], c[..., 2:]
    value, slope = (before + 4 * here + after) / 6, (after - before) / 2
    square = (before + after) / 2 - here
    cube = (square.roll(-1, -1) - square) / 3
    inside = t.clamp(0, value.shape[-1] - 1)
    knot = inside.floor()
    value, slope, square, cube = looked_up(knot, value, slope, square, cube)
    u = inside - knot
    return value + slope * (t - knot) + u * u * (square + u * cube)


def linear_bspline(t: Tensor, *coefficients: Tensor | float) -> Tensor:
    """Straight pieces between the values at t = 0, 1, 2... The outer two go on for ever."""
    c = stacked(t, coefficients)
    knot = (t.ceil() - 1).clamp(0, c.shape[-1] - 2)
    value, slope = looked_up(knot, c[..., :-1], c[..., 1:] - c[..., :-1])
    return value + slope * torch.where(t.isinf() & (slope == 0), 0, t - knot)


def stacked(t: Tensor, coefficients: tuple[Tensor | float, ...]) -> Tensor:
    """The coefficients along a last dimension, after any that line up with t's channels."""
    tensors = [c if isinstance(c, Tensor) else t.new_full((), c) for c in coefficients]
    shape = next((c.shape for c in tensors if c.ndim), ())
    return torch.stack([c.expand(shape) for c in tensors], -1)


def looked_up(knot: Tensor, *tables: Tensor) -> list[Tensor]:
    """Each table's entry for each element's knot and channel."""
    *channels, knots = tables[0].shape
    index = knot.long().clamp(0, knots - 1)  # a NaN becomes any integer
    if channels:
        index = index + torch.arange(0, tables[0].numel(), knots, device=knot.device).view(channels)
    return [table.flatten().gather(0, index.flatten()).view(index.shape) for table in tables]
