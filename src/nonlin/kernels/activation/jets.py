"""A formula applied to values together with their derivatives, forward and backward.

A jet is [derivatives + 2, rows, channels]: the values, their slope along each coordinate, and the
sum of their second derivatives along the first `curved` coordinates.
"""

from collections.abc import Iterator
from typing import Annotated

from nonlin.formula import Formula
from nonlin.kernels.activation.staged import DERIVATIVES, Code, StagedFormula, code_of
from nonlin.kernels.buffers import Buffer, Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.vector.flow import loop
from nonlin.kernels.vector.lanes import Lanes, fma
from nonlin.kernels.vector.memory import Pointer

_PART_SIZE = 1 << 14  # values that repay waking a thread
_MOST_PARTS = 16


def forward(
    formula: Formula, jet: Buffer, bias: Buffer, out: Buffer, shape: tuple[int, ...], curved: int
) -> None:
    """Write the jet of f(values + bias) to `out`. The formula learns nothing."""
    _forward(_parts(shape), jet=jet, bias=bias, out=out, **_settings(formula, shape, curved))


def backward(
    formula: Formula,
    jet: Buffer,
    bias: Buffer,
    upstream: Buffer,
    out: Buffer,
    shape: tuple[int, ...],
    curved: int,
) -> None:
    """Write the gradient for the jet to `out`."""
    settings = _settings(formula, shape, curved)
    _backward(_parts(shape), jet=jet, bias=bias, upstream=upstream, out=out, **settings)


def _parts(shape: tuple[int, ...]) -> int:
    return min(shape[1] * shape[2] // _PART_SIZE, _MOST_PARTS) or 1


def _settings(formula: Formula, shape: tuple[int, ...], curved: int) -> dict[str, object]:
    planes, rows, channels = shape
    code = code_of(formula, order=3)
    return {"rows": rows, "channels": channels, "planes": planes, "curved": curved, "code": code}


def _vectors(
    part: Part, bias: Pointer, rows: Lanes, channels: Lanes, planes: int
) -> Iterator[tuple[list[Lanes], Lanes, Lanes]]:
    """Loop over a part's vectors: their offset in each plane, their count, and their bias."""
    for row in loop(*part.range(rows)):
        for channel in loop(0, channels, bias.width):
            count = channels - channel
            offsets = [(rows * plane + row) * channels + channel for plane in range(planes)]
            yield offsets, count, (bias + channel).load(count)


def _derivatives(code: Code, x: Lanes) -> list[Lanes]:
    """f and its first three derivatives. The compiler drops those that are not used."""
    staged = StagedFormula(code, x.like)
    return [staged.apply(function, x) for function in DERIVATIVES]


def _dot(first: list[Lanes], second: list[Lanes]) -> Lanes:
    total = first[0] * second[0]
    for a, b in zip(first[1:], second[1:], strict=True):
        total = fma(a, b, total)
    return total


@Kernel
def _forward(
    part: Part,
    jet: Annotated[Pointer, Reads("planes, rows, channels")],
    bias: Annotated[Pointer, Reads("channels")],
    out: Annotated[Pointer, Writes("planes, rows, channels")],
    rows: Lanes,
    channels: Lanes,
    *,
    planes: int,
    curved: int,
    code: Code,
) -> None:
    for offsets, count, shift in _vectors(part, bias, rows, channels, planes):
        x, *slopes, curvature = ((jet + at).load(count) for at in offsets)
        value, first, second, _ = _derivatives(code, x + shift)
        squares = _dot(slopes[:curved], slopes[:curved])
        results = [value, *(first * s for s in slopes), fma(second, squares, first * curvature)]
        for at, result in zip(offsets, results, strict=True):
            (out + at).store(result, count)


@Kernel
def _backward(
    part: Part,
    jet: Annotated[Pointer, Reads("planes, rows, channels")],
    bias: Annotated[Pointer, Reads("channels")],
    upstream: Annotated[Pointer, Reads("planes, rows, channels")],
    out: Annotated[Pointer, Writes("planes, rows, channels")],
    rows: Lanes,
    channels: Lanes,
    *,
    planes: int,
    curved: int,
    code: Code,
) -> None:
    for offsets, count, shift in _vectors(part, bias, rows, channels, planes):
        x, *derivatives = ((jet + at).load(count) for at in offsets)
        for_value, *for_derivatives = ((upstream + at).load(count) for at in offsets)
        _, first, second, third = _derivatives(code, x + shift)
        bent, for_curvature = derivatives[:curved], for_derivatives[-1]
        for_x = _dot(
            [first, second, third],
            [for_value, _dot(derivatives, for_derivatives), _dot(bent, bent) * for_curvature],
        )
        results = [first * gradient for gradient in for_derivatives]
        for axis, slope in enumerate(bent):
            results[axis] = fma(second * for_curvature * 2, slope, results[axis])
        for at, result in zip(offsets, [for_x, *results], strict=True):
            (out + at).store(result, count)
