"""The backward pass of a 3×3 convolution, activation, pooling and dropout.

Only a window's winner has a gradient, and dropout or a flat activation zeroes many of those.
So the rest are never visited: bit masks list the gradients that count, a band of windows at a
time. Images are channels-last and unpadded, and channels must fill whole vectors.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from nonlin.kernels.activation.staged import Code, StagedFormula
from nonlin.kernels.buffers import Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import ACCUMULATORS, WIDTH, ZERO, Block, largest_divisor
from nonlin.kernels.network.pooling import CORNERS, Pooled
from nonlin.kernels.vector.flow import Index, Variable, loop, set_bits, when
from nonlin.kernels.vector.lanes import Lanes, fma, spread, where
from nonlin.kernels.vector.memory import Pointer, Span, scratch

_BAND = 31  # windows: one bit each in an int32, and their inputs fit the first-level cache
_TAPS = [(i, j) for i in range(3) for j in range(3)]


@dataclass(frozen=True)
class _Band:
    """The gradients of some consecutive windows, and the masks that index them both ways.

    The inner loops find their addresses from these masks alone: among vector loads, one load of
    an integer costs as much as five of them on some processors.
    """

    inputs: int
    outputs: int
    width: int
    gradients: Pointer  # [window, output]
    windows_of: Pointer  # [3, output]: a bit a window, for a gradient, lower row, right column
    outputs_of: Pointer  # [window, 64 outputs, corner]: a bit for each output that won there

    @property
    def words(self) -> int:
        return -(-self.outputs // 64)

    def _pixel(self, start: Pointer, row: Index, column: Index) -> Pointer:
        return start + (row * self.width + column) * self.inputs

    def _origin(self, image: Pointer, window: Lanes) -> Pointer:
        """Where a window's 4×4 inputs start."""
        columns = self.width // 2 - 1
        row = (window.astype("int32") // columns).astype("int64")
        return image + (window * 2 + row * (self.width - columns) * 2) * self.inputs

    def collect(
        self, pooled: Pooled, first: Lanes, count: Lanes, output: Lanes, formula: StagedFormula
    ) -> Lanes:
        """Fill in one vector of outputs, from window `first` on; return its gradients' sum."""
        total, masks = Variable(ZERO), [Variable(spread(0, "int32", WIDTH)) for _ in range(3)]
        for window in loop(0, count):
            at = window * self.outputs + output
            gradient, corner = pooled.gradient(first * self.outputs + at, formula)
            (self.gradients + at).store(gradient)
            total.value += gradient
            counts, bit = gradient != 0, (window.like(1) << window).astype("int32")
            for mask, holds in zip(masks, (counts, corner > 1, corner & 1 != 0), strict=True):
                mask.value |= where(holds, bit, 0)
            for number in range(4):
                word = self.outputs_of + (window * self.words + output // 64) * 4 + number
                earlier = where(output % 64 == 0, 0, word[0])
                word[0] = earlier | (counts & (corner == number)).bits() << output % 64
        for number, mask in enumerate(masks):
            (self.windows_of + number * self.outputs + output).store(mask.value)
        return total.value

    def add_filter_gradients(
        self, first: Lanes, image: Pointer, sums: Pointer, soon: list[Span]
    ) -> None:
        """Hold one output's filter gradient in registers, and visit its windows.

        Memory is idle meanwhile, so what is needed `soon` is fetched a little at a time.
        """
        columns = largest_divisor(self.inputs // WIDTH, ACCUMULATORS // 9) * WIDTH
        for channel in loop(0, self.inputs, columns):
            for output in loop(0, self.outputs):
                for start, length in soon:
                    start.prefetch_share(length, output, self.outputs)
                totals = [sums + (output * 9 + tap) * self.inputs + channel for tap in range(9)]
                block = Block(totals, columns)
                counts, lower, right = (
                    self.windows_of[i * self.outputs + output].astype("int64") for i in range(3)
                )
                for window in set_bits(counts):
                    origin = self._origin(image + channel, first + window)
                    patch = self._pixel(origin, lower >> window & 1, right >> window & 1)
                    gradient = self.gradients[window * self.outputs + output]
                    block.add_multiple(gradient, [self._pixel(patch, i, j) for i, j in _TAPS])
                block.store(totals)

    def add_input_gradients(
        self, first: Lanes, count: Lanes, filters: Pointer, image: Pointer
    ) -> None:
        """Hold one window's 4×4 input gradients in registers, and visit its outputs."""
        for channel in loop(0, self.inputs, WIDTH):
            for word in loop(0, self.words):
                taps_of = filters + (channel * self.outputs + word * 64 * WIDTH) * 9
                for window in loop(0, count):
                    origin = self._origin(image + channel, first + window)
                    pixels = {(i, j): self._pixel(origin, i, j) for i in range(4) for j in range(4)}
                    totals = {place: Variable(ZERO) for place in pixels}
                    masks = self.outputs_of + (window * self.words + word) * 4
                    gradients = self.gradients + window * self.outputs + word * 64
                    for number, (down, right) in enumerate(CORNERS):
                        for output in set_bits(masks[number]):
                            gradient, taps = gradients[output], taps_of + output * 9 * WIDTH
                            for tap, (i, j) in enumerate(_TAPS):
                                total = totals[down + i, right + j]
                                total.value = fma(
                                    gradient, (taps + tap * WIDTH).load(), total.value
                                )
                    for place, pixel in pixels.items():
                        pixel.store(pixel.load() + totals[place].value)


@contextmanager
def _band(inputs: int, outputs: int, width: int) -> Iterator[_Band]:
    with (
        scratch(_BAND * outputs) as gradients,
        scratch(3 * outputs, "int32") as windows_of,
        scratch(_BAND * (outputs // 64 + 1) * 4, "int64", zeroed=True) as outputs_of,
    ):
        yield _Band(inputs, outputs, width, gradients, windows_of, outputs_of)


@Kernel
def pooled_gradients(
    part: Part,
    x: Annotated[Pointer, Reads("images, height, width, inputs", "channels_last")],
    filters: Annotated[Pointer, Reads("inputs, outputs, 3, 3")],
    table: Annotated[Pointer, Reads("code.parameters, outputs")],
    upstream: Annotated[
        Pointer, Reads("images, height // 2 - 1, width // 2 - 1, outputs", "channels_last")
    ],
    winners: Annotated[
        Pointer, Reads("images, height // 2 - 1, width // 2 - 1, outputs", "channels_last")
    ],
    corners: Annotated[
        Pointer,
        Reads("images, height // 2 - 1, width // 2 - 1, outputs", "channels_last", dtype="int8"),
    ],
    mask: Annotated[Pointer, Reads("4", dtype="int32")],
    x_gradient: Annotated[
        Pointer, Writes("wants_x, images, height, width, inputs", "channels_last")
    ],
    sums: Annotated[Pointer, Writes("parts, 9 * inputs + 1 + code.parameters, outputs")],
    wants_x: Lanes,
    images: Lanes,
    height: Lanes,
    *,
    width: int,
    inputs: int,
    outputs: int,
    code: Code,
) -> None:
    """Write the input's gradient, and add the others to the part's own row of `sums`.

    `filters` is [inputs / WIDTH, outputs, 3, 3, WIDTH]. A row of `sums` holds the filters'
    gradients as [outputs, 3, 3, inputs], then the bias's, then the formula's [parameter, output].
    """
    pooled = Pooled(upstream, winners, corners, mask)
    filter_sums = sums + part.number * (9 * inputs + 1 + code.parameters) * outputs
    bias_sums = filter_sums + 9 * inputs * outputs
    columns, image_size = (width - 2) // 2, height * width * inputs
    windows = (height - 2) // 2 * columns
    bands = (windows + _BAND - 1) // _BAND
    with _band(inputs, outputs, width) as band:
        for image in loop(*part.range(images)):
            with when(wants_x != 0):
                for at in loop(0, image_size, WIDTH):
                    (x_gradient + image * image_size + at).store(0)
            for number in loop(0, bands):
                first, stop = Part(number, bands).range(windows)
                for output in loop(0, outputs, WIDTH):
                    formula = StagedFormula.by_lane(code, table + output, outputs)
                    total = band.collect(
                        pooled, image * windows + first, stop - first, output, formula
                    )
                    (bias_sums + output).store((bias_sums + output).load() + total)
                    formula.add_sums_by_lane(bias_sums + outputs + output, outputs)
                ahead, size = (image * windows + stop) * outputs, (stop - first) * outputs
                slab = (image + 1) * image_size + number * image_size // bands
                soon = [(buffer + ahead, size) for buffer in (upstream, winners, corners)]
                soon += [(buffer + slab, image_size // bands) for buffer in (x, x_gradient)]
                band.add_filter_gradients(first, x + image * image_size, filter_sums, soon)
                with when(wants_x != 0):
                    band.add_input_gradients(
                        first, stop - first, filters, x_gradient + image * image_size
                    )
