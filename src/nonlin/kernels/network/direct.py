"""3×3 convolution and activation for a network's first layer, whose input has few channels.

Images are channels-last and unpadded. Filters are [3, 3, inputs, outputs], and the outputs must
fill whole vectors. Work goes an output row at a time, so the activation finds it in the cache.
"""

from collections.abc import Iterator
from typing import Annotated

from nonlin.kernels.activation.called import CalledCode, activate_rows
from nonlin.kernels.activation.staged import Code, StagedFormula
from nonlin.kernels.buffers import Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import (
    ACCUMULATORS,
    WIDTH,
    ZERO,
    Block,
    block_shape,
    largest_divisor,
)
from nonlin.kernels.vector.flow import Variable, loop
from nonlin.kernels.vector.lanes import Lanes, lesser
from nonlin.kernels.vector.memory import Pointer, scratch

MOST_INPUTS = 4
_AHEAD = 2  # rows that are fetched in advance


def _rows(
    part: Part, x: Pointer, images: Lanes, height: Lanes, width: Lanes, inputs: int, outputs: int
) -> Iterator[tuple[list[Pointer], Lanes]]:
    """Loop over a part's output rows: their three input rows, and their own offset."""
    for row in loop(*part.range(images * (height - 2))):
        top = row + row // (height - 2) * 2
        yield [x + (top + i) * width * inputs for i in range(3)], row * (width - 2) * outputs


@Kernel
def convolve_and_activate(
    part: Part,
    x: Annotated[Pointer, Reads("images, height, width, inputs", "channels_last")],
    filters: Annotated[Pointer, Reads("3, 3, inputs, outputs")],
    bias: Annotated[Pointer, Reads("outputs")],
    table: Annotated[Pointer, Reads("code.parameters, outputs")],
    out: Annotated[Pointer, Writes("images, height - 2, width - 2, outputs", "channels_last")],
    kept: Annotated[
        Pointer, Writes("saving, images, height - 2, width - 2, outputs", "channels_last")
    ],
    saving: Lanes,
    images: Lanes,
    height: Lanes,
    width: Lanes,
    *,
    inputs: int,
    outputs: int,
    code: CalledCode,
) -> None:
    """Write the activations to `out` and, if `saving`, what the backward pass needs to `kept`."""
    _, columns = block_shape(outputs)
    rows, pixels = max(6, 8 * WIDTH // columns), width - 2
    for sources, at in _rows(part, x, images, height, width, inputs, outputs):
        line = (kept + at).only_if(saving != 0, out + at)
        for column in loop(0, outputs, columns):
            for first in loop(0, pixels, rows):
                places = [lesser(first + i, pixels - 1) for i in range(rows)]
                for buffer in (line, out + at):
                    (buffer + (_AHEAD * pixels + first) * outputs + column * rows).prefetch(
                        rows * columns
                    )
                block = Block([bias + column] * rows, columns)
                for i, source in enumerate(sources):
                    left = [source + place * inputs for place in places]
                    right = filters + i * 3 * inputs * outputs + column
                    block.add_product(left, 1, right, outputs, loop(0, 3 * inputs))
                block.store([line + place * outputs + column for place in places])
        activate_rows(line, out + at, table, pixels, outputs, saving)


@Kernel
def activated_gradients(
    part: Part,
    x: Annotated[Pointer, Reads("images, height, width, inputs", "channels_last")],
    table: Annotated[Pointer, Reads("code.parameters, outputs")],
    upstream: Annotated[Pointer, Reads("images, height - 2, width - 2, outputs", "channels_last")],
    kept: Annotated[Pointer, Reads("images, height - 2, width - 2, outputs", "channels_last")],
    sums: Annotated[Pointer, Writes("parts, 9 * inputs + 1 + code.parameters, outputs")],
    images: Lanes,
    height: Lanes,
    width: Lanes,
    *,
    inputs: int,
    outputs: int,
    code: Code,
) -> None:
    """Add to the part's own row of `sums` the gradients of the filters, bias and formula."""
    filter_sums = sums + part.number * (9 * inputs + 1 + code.parameters) * outputs
    bias_sums = filter_sums + 9 * inputs * outputs
    taps, pixels = 3 * inputs, width - 2
    columns = largest_divisor(outputs // WIDTH, min(ACCUMULATORS // taps, 4)) * WIDTH
    with scratch(pixels * outputs) as line:
        for sources, at in _rows(part, x, images, height, width, inputs, outputs):
            for channel in loop(0, outputs, WIDTH):
                formula, total = (
                    StagedFormula.by_lane(code, table + channel, outputs),
                    Variable(ZERO),
                )
                for offset in loop(channel, pixels * outputs, outputs):
                    gradient = formula.backward(
                        (kept + at + offset).load(), (upstream + at + offset).load()
                    )
                    (line + offset).store(gradient)
                    total.value += gradient
                (bias_sums + channel).store((bias_sums + channel).load() + total.value)
                formula.add_sums_by_lane(bias_sums + outputs + channel, outputs)
            soon = [buffer + at + _AHEAD * pixels * outputs for buffer in (kept, upstream)]
            for column in loop(0, outputs, columns):
                for i, source in enumerate(sources):
                    totals = [
                        filter_sums + (i * taps + tap) * outputs + column for tap in range(taps)
                    ]
                    block = Block(totals, columns)
                    left = [source + tap for tap in range(taps)]
                    along = _fetching(soon[i : i + 1], column, columns, pixels, outputs)
                    block.add_product(left, inputs, line + column, outputs, along)
                    block.store(totals)


def _fetching(
    rows: list[Pointer], column: Lanes, columns: int, pixels: Lanes, channels: int
) -> Iterator[Lanes]:
    """Loop over the pixels of a row, and prefetch some channels of the same pixels in others."""
    for pixel in loop(0, pixels):
        for row in rows:
            (row + pixel * channels + column).prefetch(columns)
        yield pixel
