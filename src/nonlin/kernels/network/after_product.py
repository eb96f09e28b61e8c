"""What follows a dense layer's product, in one pass each way: an activation, then dropout.

The formula learns nothing. Its slope is kept with the mask applied, so the backward pass only
multiplies, and sums the bias's gradient as it goes.
"""

from typing import Annotated

from nonlin.kernels.activation.called import CalledCode, activate_rows
from nonlin.kernels.buffers import Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import WIDTH
from nonlin.kernels.network.dropout import factors
from nonlin.kernels.vector.flow import loop, when
from nonlin.kernels.vector.lanes import Lanes, lesser
from nonlin.kernels.vector.memory import Pointer

_RUN = 1024  # elements, which stay in the first-level cache


@Kernel
def activate(
    part: Part,
    summed: Annotated[Pointer, Writes("size")],
    out: Annotated[Pointer, Writes("size")],
    mask: Annotated[Pointer, Reads("4", dtype="int32")],
    size: Lanes,
    drops: Lanes,
    saving: Lanes,
    *,
    code: CalledCode,
) -> None:
    """Write the activations of `summed` to `out` and, if `saving`, their slopes over it."""
    assert not code.parameters  # There is no table of them: `out` stands in, and is not read.
    start, stop = part.range(size, _RUN)
    for first in loop(start, stop, _RUN):
        count = lesser(stop - first, _RUN)
        activate_rows(summed + first, out + first, out, count, 1, saving)
        with when(drops != 0):
            for at in loop(first, first + count, WIDTH):
                factor = factors(mask, at)
                for buffer in (out + at, summed + at):
                    buffer.store(buffer.load(stop - at) * factor, stop - at)


@Kernel
def gradients(
    part: Part,
    upstream: Annotated[Pointer, Reads("rows, columns")],
    slopes: Annotated[Pointer, Reads("rows, columns")],
    out: Annotated[Pointer, Writes("rows, columns")],
    sums: Annotated[Pointer, Writes("parts, columns")],
    rows: Lanes,
    columns: Lanes,
) -> None:
    """Write the product's gradient, and the sum of the part's rows to its own row of `sums`."""
    sums += part.number * columns
    for column in loop(0, columns, WIDTH):
        (sums + column).store(0, columns - column)
    for row in loop(*part.range(rows)):
        for column in loop(0, columns, WIDTH):
            at, count = row * columns + column, columns - column
            gradient = (upstream + at).load(count) * (slopes + at).load(count)
            (out + at).store(gradient, count)
            (sums + column).store((sums + column).load(count) + gradient, count)
