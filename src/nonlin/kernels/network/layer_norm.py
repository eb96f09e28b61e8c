"""Layer normalisation of each row of [rows, width]."""

from collections.abc import Iterator
from typing import Annotated

from nonlin.kernels.buffers import Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import WIDTH, ZERO
from nonlin.kernels.vector.flow import Variable, index, loop
from nonlin.kernels.vector.lanes import Lanes, fma, intrinsic, lane_numbers, where
from nonlin.kernels.vector.memory import Pointer


def _vectors(width: int) -> Iterator[tuple[Lanes, int | None]]:
    """Loop over a row's vectors, with the count of a last one that is not whole."""
    whole = width - width % WIDTH
    for at in loop(0, whole, WIDTH):
        yield at, None
    if whole < width:
        yield index(whole), width - whole


@Kernel
def normalise(
    part: Part,
    x: Annotated[Pointer, Reads("rows, width")],
    weight: Annotated[Pointer, Reads("width")],
    bias: Annotated[Pointer, Reads("has_bias, width")],
    epsilon: Annotated[Pointer, Reads("1")],
    out: Annotated[Pointer, Writes("rows, width")],
    statistics: Annotated[Pointer, Writes("rows, 2")],
    rows: Lanes,
    *,
    width: int,
    has_bias: bool,
) -> None:
    """`statistics` gets each row's mean, and the inverse of its deviation."""
    for row in loop(*part.range(rows)):
        source, total, squares = x + row * width, Variable(ZERO), Variable(ZERO)
        for at, count in _vectors(width):
            total.value += (source + at).load(count)
        mean = total.value.sum() / width
        for at, count in _vectors(width):
            centred = (source + at).load(count) - mean
            centred = where(lane_numbers(WIDTH) < count, centred, 0) if count else centred
            squares.value = fma(centred, centred, squares.value)
        inverse = 1 / intrinsic("sqrt", squares.value.sum() / width + epsilon[0])
        statistics[2 * row], statistics[2 * row + 1] = mean, inverse
        for at, count in _vectors(width):
            result = ((source + at).load(count) - mean) * inverse * (weight + at).load(count)
            result = result + (bias + at).load(count) if has_bias else result
            (out + row * width + at).store(result, count)


@Kernel
def gradients(
    part: Part,
    x: Annotated[Pointer, Reads("rows, width")],
    weight: Annotated[Pointer, Reads("width")],
    statistics: Annotated[Pointer, Reads("rows, 2")],
    upstream: Annotated[Pointer, Reads("rows, width")],
    out: Annotated[Pointer, Writes("rows, width")],
    sums: Annotated[Pointer, Writes("parts, 2, width")],
    rows: Lanes,
    *,
    width: int,
) -> None:
    """Write the gradient of x, and the part's own sums for those of the weight and the bias."""
    sums += part.number * 2 * width
    for at, count in _vectors(2 * width):
        (sums + at).store(0, count)
    for row in loop(*part.range(rows)):
        source, gradient, target = (start + row * width for start in (x, upstream, out))
        mean, inverse = statistics[2 * row], statistics[2 * row + 1]
        total, aligned = Variable(ZERO), Variable(ZERO)
        for at, count in _vectors(width):
            normal, given = (
                ((source + at).load(count) - mean) * inverse,
                (gradient + at).load(count),
            )
            for kept, added in ((sums + at, given * normal), (sums + width + at, given)):
                kept.store(kept.load(count) + added, count)
            weighted = given * (weight + at).load(count)
            total.value += weighted
            aligned.value = fma(weighted, normal, aligned.value)
        shift, slope = total.value.sum() / width, aligned.value.sum() / width * inverse
        for at, count in _vectors(width):
            weighted = (gradient + at).load(count) * (weight + at).load(count)
            explained = fma((source + at).load(count) - mean, slope, shift)
            (target + at).store((weighted - explained) * inverse, count)
