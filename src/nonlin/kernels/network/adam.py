"""Adam's update in one pass, with one square root and one division an element."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

from nonlin.kernels.jit import Buffer, Kernel, Part
from nonlin.kernels.vector.flow import loop
from nonlin.kernels.vector.lanes import Lanes, fma, intrinsic
from nonlin.kernels.vector.memory import Pointer

PART_SIZE = 1 << 16


class Step(NamedTuple):
    rate: float
    """With the bias correction."""
    mean_pull: float
    """1 − β₁."""
    square_pull: float
    """1 − β₂."""
    epsilon: float
    shrink: float
    """AdamW's factor on the weights."""


def update(buffers: Sequence[Buffer], size: int, step: Step) -> None:
    """The buffers are the weights, their gradients and the two moments, all in one layout."""
    _update(min(size // PART_SIZE, 16) or 1, *buffers, array("f", step), size)


@Kernel
def _update(
    part: Part, weights: Pointer, gradients: Pointer, means: Pointer, squares: Pointer,
    step: Pointer, size: Lanes,
) -> None:  # fmt: skip
    rate, mean_pull, square_pull, epsilon, shrink = (step.full(step[i]) for i in range(5))
    for at in loop(*part.range(size, weights.width), weights.width):
        weight, gradient, mean, square = (
            (buffer + at).load(size - at) for buffer in (weights, gradients, means, squares)
        )
        mean = fma(mean_pull, gradient - mean, mean)
        square = fma(square_pull, gradient * gradient - square, square)
        weight = weight * shrink - rate * mean / (intrinsic("sqrt", square) + epsilon)
        for buffer, value in ((weights, weight), (means, mean), (squares, square)):
            (buffer + at).store(value, size - at)
