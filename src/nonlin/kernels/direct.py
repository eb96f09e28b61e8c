"""3×3 convolution and activation for a network's first layer, whose input has few channels.

Images are channels-last and unpadded. Filters are [3, 3, inputs, outputs], and the outputs must
fill whole vectors. Work goes an output row at a time, so the activation finds it in the cache.
"""

from collections.abc import Iterator

from nonlin.kernels.block import ACCUMULATORS, WIDTH, ZERO, Block, block_shape, largest_divisor
from nonlin.kernels.flow import Variable, loop
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.lanes import Lanes, lesser
from nonlin.kernels.memory import Pointer, scratch
from nonlin.kernels.staged import Code, StagedFormula

MOST_INPUTS = 4


def _rows(
    part: Part, x: Pointer, images: Lanes, height: Lanes, width: Lanes, inputs: int, outputs: int
) -> Iterator[tuple[list[Pointer], Lanes]]:
    """Loop over a part's output rows: their three input rows, and their own offset."""
    for row in loop(*part.range(images * (height - 2))):
        top = row + row // (height - 2) * 2
        yield [x + (top + i) * width * inputs for i in range(3)], row * (width - 2) * outputs


@Kernel
def convolve_and_activate(
    part: Part, x: Pointer, filters: Pointer, bias: Pointer, table: Pointer, out: Pointer,
    before: Pointer, saving: Lanes, images: Lanes, height: Lanes, width: Lanes,
    *, inputs: int, outputs: int, code: Code,
) -> None:  # fmt: skip
    """Write the activations to `out` and, if `saving`, what went into them to `before`."""
    _, columns = block_shape(outputs)
    rows, pixels = max(6, 8 * WIDTH // columns), width - 2
    for sources, at in _rows(part, x, images, height, width, inputs, outputs):
        line = (before + at).only_if(saving != 0, out + at)
        for column in loop(0, outputs, columns):
            for first in loop(0, pixels, rows):
                places = [lesser(first + i, pixels - 1) for i in range(rows)]
                block = Block([bias + column] * rows, columns)
                for i, source in enumerate(sources):
                    left = [source + place * inputs for place in places]
                    right = filters + i * 3 * inputs * outputs + column
                    block.add_product(left, 1, right, outputs, 3 * inputs)
                block.store([line + place * outputs + column for place in places])
        for channel in loop(0, outputs, WIDTH):
            formula = StagedFormula.by_lane(code, table + channel, outputs)
            for offset in loop(channel, pixels * outputs, outputs):
                (out + at + offset).store(formula.apply("value", (line + offset).load()))


@Kernel
def activated_gradients(
    part: Part, x: Pointer, table: Pointer, upstream: Pointer, before: Pointer, sums: Pointer,
    images: Lanes, height: Lanes, width: Lanes, *, inputs: int, outputs: int, code: Code,
) -> None:  # fmt: skip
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
                        (before + at + offset).load(), (upstream + at + offset).load()
                    )
                    (line + offset).store(gradient)
                    total.value += gradient
                (bias_sums + channel).store((bias_sums + channel).load() + total.value)
                formula.add_sums_by_lane(bias_sums + outputs + channel, outputs)
            for column in loop(0, outputs, columns):
                for i, source in enumerate(sources):
                    totals = [
                        filter_sums + (i * taps + tap) * outputs + column for tap in range(taps)
                    ]
                    block = Block(totals, columns)
                    left = [source + tap for tap in range(taps)]
                    block.add_product(left, inputs, line + column, outputs, pixels)
                    block.store(totals)
