"""The two passes of batch normalisation over [rows, channels]. Channels must fill whole vectors."""

from typing import Annotated

from nonlin.kernels.buffers import Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import WIDTH, ZERO
from nonlin.kernels.vector.flow import Variable, loop
from nonlin.kernels.vector.lanes import Lanes, fma, lesser
from nonlin.kernels.vector.memory import Pointer

_RUN = 16  # rows summed in registers


@Kernel
def moments(
    part: Part,
    x: Annotated[Pointer, Reads("rows, channels", "channels_last")],
    centre: Annotated[Pointer, Reads("channels")],
    upstream: Annotated[Pointer, Reads("backward, rows, channels", "channels_last")],
    sums: Annotated[Pointer, Writes("parts, 2, channels")],
    rows: Lanes,
    channels: Lanes,
    *,
    backward: bool,
) -> None:
    """Add Σw and Σw·(x − centre) to the part's [2, channels]; w is x − centre, or `upstream`."""
    start, stop = part.range(rows, _RUN)
    sums += part.number * 2 * channels
    for first in loop(start, stop, _RUN):
        for channel in loop(0, channels, WIDTH):
            total, product = Variable(ZERO), Variable(ZERO)
            for row in loop(first, lesser(first + _RUN, stop)):
                at = row * channels + channel
                centred = (x + at).load() - (centre + channel).load()
                weight = (upstream + at).load() if backward else centred
                total.value += weight
                product.value = fma(weight, centred, product.value)
            for target, added in ((sums + channel, total), (sums + channels + channel, product)):
                target.store(target.load() + added.value)


@Kernel
def combine(
    part: Part,
    x: Annotated[Pointer, Reads("rows, channels", "channels_last")],
    upstream: Annotated[Pointer, Reads("backward, rows, channels", "channels_last")],
    table: Annotated[Pointer, Reads("3 + backward, channels")],
    out: Annotated[Pointer, Writes("rows, channels", "channels_last")],
    rows: Lanes,
    channels: Lanes,
    *,
    backward: bool,
) -> None:
    """Write (x − centre)·scale + shift, plus upstream·gain. `table` holds those, in that order."""
    for row in loop(*part.range(rows)):
        for channel in loop(0, channels, WIDTH):
            centre, scale, shift = ((table + i * channels + channel).load() for i in range(3))
            at = row * channels + channel
            result = fma((x + at).load() - centre, scale, shift)
            if backward:
                result = fma(
                    (upstream + at).load(), (table + 3 * channels + channel).load(), result
                )
            (out + at).store(result)
