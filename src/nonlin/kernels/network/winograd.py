"""3×3 convolution of channels-last images by Winograd's method, in tiles of 4×4 outputs.

Tiles are transformed, multiplied and transformed back in batches that stay in the cache.
Filters come already transformed, as [36, inputs, outputs]. Channels must fill whole vectors.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from nonlin.kernels.activation.called import CalledCode
from nonlin.kernels.buffers import Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import (
    IS_NARROW,
    WIDTH,
    Block,
    block_shape,
    largest_divisor,
    unrolled,
)
from nonlin.kernels.network.pooling import Pooled
from nonlin.kernels.network.tile_pooling import tile_pooling
from nonlin.kernels.network.winograd_transforms import (
    Square,
    from_products,
    to_factors,
    to_products,
)
from nonlin.kernels.vector.flow import Index, loop, when
from nonlin.kernels.vector.lanes import Lanes, greater, lesser, where
from nonlin.kernels.vector.memory import Pointer, Span, scratch

Pixels = list[list[Pointer]]

_BATCH = 24  # tiles; half of it is a multiple of every block's rows
_FEW_FILTERS = 64 * 64  # inputs × outputs


@dataclass(frozen=True)
class _Tile:
    image: Lanes
    row: Lanes
    column: Lanes


@dataclass(frozen=True)
class _Images:
    """Images in memory, seen with `padding` pixels around them."""

    start: Pointer
    height: Lanes
    width: Lanes
    channels: int
    padding: Index = 0

    def pixels(self, tile: _Tile, side: int) -> Iterator[tuple[Lanes, Lanes, Pointer]]:
        """Loop over the pixels that exist in the square from the tile's corner on."""
        top, left = tile.row - self.padding, tile.column - self.padding
        for i in loop(greater(-top, 0), lesser(self.height - top, side)):
            for j in loop(greater(-left, 0), lesser(self.width - left, side)):
                yield i, j, self._pixel(tile.image, top + i, left + j)

    def square(self, tile: _Tile, side: int, spare: Pointer) -> tuple[Pixels, Lanes]:
        """The pixels from the tile's corner on. If an edge cuts them, `spare` stands in."""
        top, left = tile.row - self.padding, tile.column - self.padding
        is_cut = (top < 0) | (left < 0) | (top + side > self.height) | (left + side > self.width)
        corner = spare.only_if(is_cut, self._pixel(tile.image, top, left))
        step = where(is_cut, side, self.width) * self.channels
        return [
            [corner + i * step + j * self.channels for j in range(side)] for i in range(side)
        ], is_cut

    @property
    def span(self) -> Span:
        """The first image."""
        return self.start, self.height * self.width * self.channels

    def _pixel(self, image: Lanes, row: Lanes, column: Lanes) -> Pointer:
        return self.start + ((image * self.height + row) * self.width + column) * self.channels


class _Tiling:
    """The tiles that cover outputs of this size, numbered through all the images."""

    def __init__(self, images: Lanes, height: Lanes, width: Lanes, batch: int = _BATCH) -> None:
        self.batch = batch
        self._down, self._across = (height + 3) // 4, (width + 3) // 4
        self._count = images * self._down * self._across

    def batches(self, part: Part) -> Iterator[tuple[Lanes, Lanes]]:
        """Loop over the part's batches: the first tile's number, and how many there are."""
        start, stop = part.range(self._count, self.batch)
        for first in loop(start, stop, self.batch):
            yield first, lesser(stop - first, self.batch)

    def points(self, first: Lanes, *spans: Span) -> Iterator[Lanes]:
        """Loop over the 36 points. Memory is idle meanwhile, so fetch what tiles need next.

        Each span is the first image of a buffer, which tiles go through at an even pace.
        """
        tiles, ahead = self._down * self._across, first + self.batch + self._across * 3 // 2
        soon = [
            (start + ahead * size // tiles, self.batch * size // tiles) for start, size in spans
        ]
        for point in loop(0, 36):
            for start, length in soon:
                start.prefetch_share(length, point, 36)
            yield point

    def tile(self, number: Lanes) -> _Tile:
        row = number // self._across
        return _Tile(row // self._down, row % self._down * 4, number % self._across * 4)


@dataclass(frozen=True)
class _Batch:
    """Transformed tiles, as [tile, 36, channels]."""

    start: Pointer
    channels: int
    step: int
    spare: Pointer

    def at(self, slot: Index, point: Index, channel: Index) -> Pointer:
        return self.start + slot * self.step + point * self.channels + channel

    def fill(
        self,
        slot: Lanes,
        images: _Images,
        tile: _Tile,
        side: int,
        transform: Callable[[Square], Square],
    ) -> None:
        pixels, is_cut = images.square(tile, side, self.spare)
        with when(is_cut):
            for at in loop(0, side * side * self.channels, WIDTH):
                (self.spare + at).store(0)
            for i, j, pixel in images.pixels(tile, side):
                _copy(pixel, self.spare + (i * side + j) * self.channels, self.channels)
        for channel in loop(0, self.channels, WIDTH):
            square = transform([[(pixel + channel).load() for pixel in row] for row in pixels])
            for point in range(36):
                self.at(slot, point, channel).store(square[point // 6][point % 6])

    def outputs(self, slot: Lanes, channel: Lanes, bias: Pointer) -> Square:
        square = [[self.at(slot, 6 * i + j, channel).load() for j in range(6)] for i in range(6)]
        offset = (bias + channel).load()
        return [[value + offset for value in row] for row in from_products(square)]


def _copy(source: Pointer, target: Pointer, count: int) -> None:
    for at in loop(0, count, WIDTH):
        (target + at).store((source + at).load())


@contextmanager
def _batch(channels: int) -> Iterator[_Batch]:
    step = 36 * channels + 16  # an odd number of cache lines spreads the tiles over the cache
    with scratch(_BATCH * step) as start, scratch(36 * channels) as spare:
        yield _Batch(start, channels, step, spare)


def _tiles_at_once(inputs: int, outputs: int) -> int:
    """Half a batch, if that leaves room for the filters in a small cache."""
    return _BATCH // 2 if IS_NARROW and inputs * outputs <= _FEW_FILTERS else _BATCH


def _convolved(
    part: Part,
    x: _Images,
    filters: Pointer,
    tiling: _Tiling,
    outputs: int,
    *targets: Span,
) -> Iterator[tuple[_Tile, _Batch, Lanes]]:
    """Loop over a part's tiles, each with the batch and the slot that hold its products."""
    inputs, (rows, columns) = x.channels, block_shape(outputs)
    with _batch(inputs) as factors, _batch(outputs) as products:
        for first, count in tiling.batches(part):
            for slot in loop(0, count):
                factors.fill(slot, x, tiling.tile(first + slot), 6, to_factors)
            for point in tiling.points(first, x.span, *targets):
                for column in loop(0, outputs, columns):
                    for slot in loop(0, count, rows):
                        if IS_NARROW:  # The next point's operands have left the nearest cache.
                            share = inputs * columns // tiling.batch
                            following = filters + (point + 1) % 36 * inputs * outputs
                            (following + column * inputs + slot * share).prefetch(rows * share)
                            for i in range(rows):
                                products.at(slot + i, point + 1, column).prefetch(columns)
                                factors.at(slot + i, point + 1, column % inputs).prefetch(columns)
                        block = Block(rows, columns)
                        left = [factors.at(slot + i, point, 0) for i in range(rows)]
                        right = filters + point * inputs * outputs + column
                        block.add_product(left, 1, right, outputs, unrolled(inputs))
                        block.store([products.at(slot + i, point, column) for i in range(rows)])
            for slot in loop(0, count):
                yield tiling.tile(first + slot), products, slot


@Kernel
def convolve(
    part: Part,
    x: Annotated[Pointer, Reads("images, height, width, inputs", "channels_last")],
    filters: Annotated[Pointer, Reads("36, inputs, outputs")],
    bias: Annotated[Pointer, Reads("outputs")],
    out: Annotated[
        Pointer,
        Writes(
            "images, height + 2 * padding - 2, width + 2 * padding - 2, outputs", "channels_last"
        ),
    ],
    images: Lanes,
    height: Lanes,
    width: Lanes,
    padding: Lanes,
    *,
    inputs: int,
    outputs: int,
) -> None:
    source = _Images(x, height, width, inputs, padding)
    target = _Images(out, height + 2 * padding - 2, width + 2 * padding - 2, outputs)
    tiling = _Tiling(images, target.height, target.width, _tiles_at_once(inputs, outputs))
    for tile, products, slot in _convolved(part, source, filters, tiling, outputs, target.span):
        pixels, is_cut = target.square(tile, 4, products.spare)
        for channel in loop(0, outputs, WIDTH):
            square = products.outputs(slot, channel, bias)
            for i in range(4):
                for j in range(4):
                    (pixels[i][j] + channel).store(square[i][j])
        with when(is_cut):
            for down, right, pixel in target.pixels(tile, 4):
                _copy(products.spare + (down * 4 + right) * outputs, pixel, outputs)


@Kernel
def convolve_and_pool(
    part: Part,
    x: Annotated[Pointer, Reads("images, height, width, inputs", "channels_last")],
    filters: Annotated[Pointer, Reads("36, inputs, outputs")],
    bias: Annotated[Pointer, Reads("outputs")],
    table: Annotated[Pointer, Reads("code.parameters, outputs")],
    out: Annotated[
        Pointer, Writes("images, height // 2 - 1, width // 2 - 1, outputs", "channels_last")
    ],
    winners: Annotated[
        Pointer, Writes("saving, images, height // 2 - 1, width // 2 - 1, outputs", "channels_last")
    ],
    corners: Annotated[
        Pointer,
        Writes(
            "saving, images, height // 2 - 1, width // 2 - 1, outputs",
            "channels_last",
            dtype="int8",
        ),
    ],
    mask: Annotated[Pointer, Reads("4", dtype="int32")],
    saving: Lanes,
    images: Lanes,
    height: Lanes,
    width: Lanes,
    *,
    inputs: int,
    outputs: int,
    code: CalledCode,
) -> None:
    """`convolve` without padding, then `pooling.pool`, with nothing stored in between."""
    source, pooled = _Images(x, height, width, inputs), Pooled(out, winners, corners, mask)
    rows, columns = (height - 2) // 2, (width - 2) // 2
    tiling = _Tiling(images, 2 * rows, 2 * columns, _tiles_at_once(inputs, outputs))
    size, kept = rows * columns * outputs, rows * columns * outputs * saving
    spans = (out, size), (winners, kept), (corners, kept)
    with tile_pooling(code, table, outputs) as pooling:
        for tile, products, slot in _convolved(part, source, filters, tiling, outputs, *spans):
            for channel in loop(0, outputs, WIDTH):
                pooling.take(products.outputs(slot, channel, bias), channel)
            pooling.activate(saving)
            for window in loop(0, 4):
                row, column = tile.row // 2 + window // 2, tile.column // 2 + window % 2
                with when((row < rows) & (column < columns), likely=True):
                    at = ((tile.image * rows + row) * columns + column) * outputs
                    pooling.write(window, pooled, at, saving)


@Kernel
def filter_gradients(
    part: Part,
    x: Annotated[Pointer, Reads("images, height, width, inputs", "channels_last")],
    upstream: Annotated[
        Pointer,
        Reads(
            "images, height + 2 * padding - 2, width + 2 * padding - 2, outputs", "channels_last"
        ),
    ],
    sums: Annotated[Pointer, Writes("parts, 36, inputs, outputs")],
    images: Lanes,
    height: Lanes,
    width: Lanes,
    padding: Lanes,
    *,
    inputs: int,
    outputs: int,
) -> None:
    """Add the transformed filters' gradients to the part's own [36, inputs, outputs] in `sums`."""
    source = _Images(x, height, width, inputs, padding)
    target = _Images(upstream, height + 2 * padding - 2, width + 2 * padding - 2, outputs)
    tiling = _Tiling(images, target.height, target.width)
    most_rows, columns = block_shape(outputs)
    rows = largest_divisor(inputs, most_rows)
    sums += part.number * 36 * inputs * outputs
    with _batch(inputs) as factors, _batch(outputs) as products:
        for first, count in tiling.batches(part):
            for slot in loop(0, count):
                tile = tiling.tile(first + slot)
                factors.fill(slot, source, tile, 6, to_factors)
                products.fill(slot, target, tile, 4, to_products)
            for point in tiling.points(first, source.span, target.span):
                for column in loop(0, outputs, columns):
                    for row in loop(0, inputs, rows):
                        corner = sums + (point * inputs + row) * outputs + column
                        totals = [corner + i * outputs for i in range(rows)]
                        block = Block(totals, columns)
                        left = [factors.at(0, point, row + i) for i in range(rows)]
                        right = products.at(0, point, column)
                        block.add_product(left, factors.step, right, products.step, loop(0, count))
                        block.store(totals)
