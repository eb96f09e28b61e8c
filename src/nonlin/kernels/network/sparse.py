"""The backward pass of a 3×3 convolution, activation, pooling and dropout.

Only a window's winner has a gradient, and dropout or a flat activation zeroes many of those.
So the rest are never visited: bit masks list the gradients that count, a band of windows at a
time. Images are channels-last and unpadded, and channels must fill whole vectors.
"""

from collections import defaultdict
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
from nonlin.kernels.vector.lanes import Lanes, fma, lane_numbers, spread, where
from nonlin.kernels.vector.memory import Pointer, Span, scratch

# Sums for all three rows of a filter are held at once, if the registers allow two vectors of each.
_FILTER_ROWS = 3 if ACCUMULATORS >= 18 else 1
# Windows in a band. Each is one bit of a mask, and their inputs fit the first-level cache.
_BAND = 31 if _FILTER_ROWS == 3 else 63
_TAPS = [(i, j) for i in range(_FILTER_ROWS) for j in range(3)]
_NO_CORNER = len(CORNERS)


def filter_piece(inputs: int) -> tuple[int, int]:
    """How many of a filter's rows and channels the input's gradient takes at a time."""
    return _FILTER_ROWS, WIDTH if _FILTER_ROWS == 3 else _channels_held(inputs)


def _channels_held(inputs: int) -> int:
    return largest_divisor(inputs // WIDTH, ACCUMULATORS // len(_TAPS)) * WIDTH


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
    corners: Pointer  # [window, output]: the winner's, if it has a gradient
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
        total, masks = Variable(ZERO), [Variable(spread(0, "int64", WIDTH)) for _ in range(3)]
        for window in loop(0, count):
            at = window * self.outputs + output
            gradient, corner = pooled.gradient(first * self.outputs + at, formula)
            (self.gradients + at).store(gradient)
            total.value += gradient
            counts = gradient != 0
            (self.corners + at).store(where(counts, corner, _NO_CORNER))
            for mask, bit in zip(masks, (counts, corner >> 1 & 1, corner & 1), strict=True):
                mask.value |= bit.astype("int64") << window
        for number, mask in enumerate(masks):
            (self.windows_of + number * self.outputs + output).store(mask.value)
        return total.value

    def add_filter_gradients(
        self, first: Lanes, image: Pointer, sums: Pointer, soon: list[Span]
    ) -> None:
        """Hold one output's filter gradient in registers, and visit its windows.

        Memory is idle meanwhile, so what is needed `soon` is fetched a little at a time.
        """
        columns = _channels_held(self.inputs)
        for top, channel, piece, pieces in self._pieces(columns):
            for output in loop(0, self.outputs):
                for start, length in soon:
                    start.prefetch_share(
                        length, piece * self.outputs + output, pieces * self.outputs
                    )
                first_tap = sums + (output * 3 + top) * 3 * self.inputs + channel
                totals = [first_tap + tap * self.inputs for tap in range(len(_TAPS))]
                block = Block(totals, columns)
                counts, lower, right = (
                    self.windows_of[i * self.outputs + output] for i in range(3)
                )
                for window in set_bits(counts):
                    origin = self._origin(self._pixel(image + channel, top, 0), first + window)
                    patch = self._pixel(origin, lower >> window & 1, right >> window & 1)
                    gradient = self.gradients[window * self.outputs + output]
                    block.add_multiple(gradient, [self._pixel(patch, i, j) for i, j in _TAPS])
                block.store(totals)

    def add_input_gradients(
        self, first: Lanes, count: Lanes, filters: Pointer, image: Pointer
    ) -> None:
        """Hold some of a window's 4×4 input gradients in registers, and visit its outputs."""
        self._index_by_window(count)
        _, columns = filter_piece(self.inputs)
        for top, channel, piece, _ in self._pieces(columns):
            for word in loop(0, self.words):
                taps = filters + (piece * self.outputs + word * 64) * len(_TAPS) * columns
                for window in loop(0, count):
                    self._add_window(
                        self._origin(self._pixel(image + channel, top, 0), first + window),
                        columns,
                        taps,
                        self.gradients + window * self.outputs + word * 64,
                        self.outputs_of + (window * self.words + word) * 4,
                    )

    def _pieces(self, columns: int) -> Iterator[tuple[Lanes, Lanes, Lanes, int]]:
        """Loop over a filter's pieces: their first row and channel, number, and how many."""
        across = self.inputs // columns
        pieces = 3 // _FILTER_ROWS * across
        for piece in loop(0, pieces):
            yield piece // across * _FILTER_ROWS, piece % across * columns, piece, pieces

    def _index_by_window(self, count: Lanes) -> None:
        for window in loop(0, count):
            for word in loop(0, self.words):
                row = self.corners.cast("int8", 64) + window * self.outputs + word * 64
                exists = lane_numbers(64) < self.outputs - word * 64
                for number in range(4):
                    won = (row.load() == number) & exists
                    self.outputs_of[(window * self.words + word) * 4 + number] = won.bits()

    def _add_window(
        self, origin: Pointer, columns: int, taps: Pointer, gradients: Pointer, masks: Pointer
    ) -> None:
        """Each sum is stored after the last corner that adds to it, which frees its register."""
        reached = [
            [(down + i, right + j, at) for i, j in _TAPS for at in range(0, columns, WIDTH)]
            for down, right in CORNERS
        ]
        totals: dict[tuple[int, int, int], Variable] = defaultdict(lambda: Variable(ZERO))
        for number, places in enumerate(reached):
            sums = [totals[place] for place in places]
            for output in set_bits(masks[number]):
                gradient, weights = gradients[output], taps + output * len(sums) * WIDTH
                for tap, total in enumerate(sums):
                    total.value = fma(gradient, (weights + tap * WIDTH).load(), total.value)
            for i, j, at in sorted(set(places).difference(*reached[number + 1 :])):
                target = self._pixel(origin, i, j) + at
                target.store(target.load() + totals[i, j, at].value)


@contextmanager
def _band(inputs: int, outputs: int, width: int) -> Iterator[_Band]:
    with (
        scratch(_BAND * outputs) as gradients,
        scratch((_BAND + 4) * outputs, "int8", zeroed=True) as corners,  # read 64 at a time
        scratch(3 * outputs, "int64") as windows_of,
        scratch(_BAND * (outputs // 64 + 1) * 4, "int64") as outputs_of,
    ):
        corners, windows_of = (one.cast(one.dtype, WIDTH) for one in (corners, windows_of))
        yield _Band(inputs, outputs, width, gradients, corners, windows_of, outputs_of)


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

    `filters` is cut as `filter_piece` says: [3 / rows, inputs / channels, outputs, rows, 3,
    channels]. A row of `sums` holds the filters' gradients as [outputs, 3, 3, inputs], then the
    bias's, then the formula's [parameter, output].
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
