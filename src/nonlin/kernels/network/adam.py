"""Adam's update in one pass, with one square root and one division an element."""

from typing import Annotated, NamedTuple

from nonlin.kernels.buffers import Buffer, Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.vector.flow import loop
from nonlin.kernels.vector.lanes import Lanes, fma, intrinsic
from nonlin.kernels.vector.memory import Pointer

_PART_SIZE = 1 << 16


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


def update(
    weights: Buffer, gradients: Buffer, means: Buffer, squares: Buffer, size: int, step: Buffer
) -> None:
    """Change the weights and both moments in place. `step` holds the numbers of a `Step`."""
    parts = min(size // _PART_SIZE, 16) or 1
    _update(parts, weights, gradients, means, squares, step=step, size=size)


@Kernel
def _update(
    part: Part,
    weights: Annotated[Pointer, Writes("size", "any")],
    gradients: Annotated[Pointer, Reads("size", "any")],
    means: Annotated[Pointer, Writes("size", "any")],
    squares: Annotated[Pointer, Writes("size", "any")],
    step: Annotated[Pointer, Reads("5")],
    size: Lanes,
) -> None:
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
