"""3×3 convolution of channels-last images by Winograd's method, in tiles of 4×4 outputs.

Tiles are transformed, multiplied and transformed back in batches that stay in the cache.
Filters come already transformed, as [36, inputs, outputs]. Channels must fill whole vectors.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from nonlin.kernels.block import WIDTH, Block, block_shape, largest_divisor
from nonlin.kernels.flow import Index, loop, when
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.lanes import Lanes, lesser
from nonlin.kernels.memory import CACHE_LINE, Pointer, scratch
from nonlin.kernels.pooling import CORNERS, Pooled
from nonlin.kernels.staged import Code, StagedFormula
from nonlin.kernels.winograd_transforms import Square, from_products, to_factors, to_products

_BATCH = 24  # tiles; a multiple of every block's rows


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

    def square(self, tile: _Tile, side: int, outside: Pointer) -> list[list[Pointer]]:
        """The pixels from the tile's corner on, with `outside` for those that do not exist."""
        top, left = tile.row - self.padding, tile.column - self.padding
        corner = self._pixel(tile.image, top, left)
        has_row = [(top + i >= 0) & (top + i < self.height) for i in range(side)]
        has_column = [(left + j >= 0) & (left + j < self.width) for j in range(side)]
        return [
            [
                (corner + (i * self.width + j) * self.channels).only_if(row & column, outside)
                for j, column in enumerate(has_column)
            ]
            for i, row in enumerate(has_row)
        ]

    def prefetch(self, tile: _Tile, side: int) -> None:
        """Fetch the last 4×4 pixels of a square. Its neighbours have brought the rest."""
        skipped = side - 4 - self.padding
        for i in range(4):
            row = self._pixel(tile.image, tile.row + skipped + i, tile.column + skipped)
            for offset in loop(0, 4 * self.channels, CACHE_LINE // 4):
                (row + offset).prefetch()

    def _pixel(self, image: Lanes, row: Lanes, column: Lanes) -> Pointer:
        return self.start + ((image * self.height + row) * self.width + column) * self.channels


class _Tiling:
    """The tiles that cover outputs of this size, numbered through all the images."""

    def __init__(self, images: Lanes, height: Lanes, width: Lanes) -> None:
        self._down, self._across = (height + 3) // 4, (width + 3) // 4
        self._count = images * self._down * self._across

    def batches(self, part: Part) -> Iterator[tuple[Lanes, Lanes]]:
        """Loop over the part's batches: the first tile's number, and how many there are."""
        start, stop = part.range(self._count, _BATCH)
        for first in loop(start, stop, _BATCH):
            yield first, lesser(stop - first, _BATCH)

    def points(self, first: Lanes, *soon: tuple[_Images, int]) -> Iterator[Lanes]:
        """Loop over the 36 points, fetching meanwhile the next batch's squares of these sides."""
        for point in loop(0, 36):
            with when(point < _BATCH):
                tile = self.tile(first + _BATCH + point)
                for images, side in soon:
                    images.prefetch(tile, side)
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
    zeros: Pointer

    def at(self, slot: Index, point: Index, channel: Index) -> Pointer:
        return self.start + slot * self.step + point * self.channels + channel

    def fill(
        self, slot: Lanes, images: _Images, tile: _Tile, side: int,
        transform: Callable[[Square], Square],
    ) -> None:  # fmt: skip
        pixels = images.square(tile, side, self.zeros)
        for channel in loop(0, self.channels, WIDTH):
            square = transform([[(pixel + channel).load() for pixel in row] for row in pixels])
            for point in range(36):
                self.at(slot, point, channel).store(square[point // 6][point % 6])

    def outputs(self, slot: Lanes, channel: Lanes, bias: Pointer) -> Square:
        square = [[self.at(slot, 6 * i + j, channel).load() for j in range(6)] for i in range(6)]
        offset = (bias + channel).load()
        return [[value + offset for value in row] for row in from_products(square)]


@contextmanager
def _batch(channels: int) -> Iterator[_Batch]:
    step = 36 * channels + 16  # an odd number of cache lines spreads the tiles over the cache
    with scratch(_BATCH * step + channels, zeroed=True) as start:
        yield _Batch(start, channels, step, zeros=start + _BATCH * step)


def _convolved(
    part: Part,
    x: _Images,
    filters: Pointer,
    tiling: _Tiling,
    outputs: int,
    *targets: tuple[_Images, int],
) -> Iterator[tuple[_Tile, _Batch, Lanes]]:
    """Loop over a part's tiles, each with the batch and the slot that hold its products."""
    inputs, (rows, columns) = x.channels, block_shape(outputs)
    with _batch(inputs) as factors, _batch(outputs) as products:
        for first, count in tiling.batches(part):
            for slot in loop(0, count):
                factors.fill(slot, x, tiling.tile(first + slot), 6, to_factors)
            for point in tiling.points(first, (x, 6), *targets):
                for column in loop(0, outputs, columns):
                    for slot in loop(0, count, rows):
                        block = Block(rows, columns)
                        left = [factors.at(slot + i, point, 0) for i in range(rows)]
                        right = filters + point * inputs * outputs + column
                        block.add_product(left, 1, right, outputs, inputs)
                        block.store([products.at(slot + i, point, column) for i in range(rows)])
            for slot in loop(0, count):
                yield tiling.tile(first + slot), products, slot


@Kernel
def convolve(
    part: Part, x: Pointer, filters: Pointer, bias: Pointer, out: Pointer, images: Lanes,
    height: Lanes, width: Lanes, padding: Lanes, *, inputs: int, outputs: int,
) -> None:  # fmt: skip
    source = _Images(x, height, width, inputs, padding)
    target = _Images(out, height + 2 * padding - 2, width + 2 * padding - 2, outputs)
    tiling = _Tiling(images, target.height, target.width)
    with scratch(outputs) as discarded:
        for tile, products, slot in _convolved(part, source, filters, tiling, outputs, (target, 4)):
            pixels = target.square(tile, 4, discarded)
            for channel in loop(0, outputs, WIDTH):
                square = products.outputs(slot, channel, bias)
                for i in range(4):
                    for j in range(4):
                        (pixels[i][j] + channel).store(square[i][j])


@Kernel
def convolve_and_pool(
    part: Part, x: Pointer, filters: Pointer, bias: Pointer, table: Pointer, out: Pointer,
    winners: Pointer, corners: Pointer, mask: Pointer, saving: Lanes, images: Lanes,
    height: Lanes, width: Lanes, *, inputs: int, outputs: int, code: Code,
) -> None:  # fmt: skip
    """`convolve` without padding, then `pooling.pool`, with nothing stored in between."""
    source, pooled = _Images(x, height, width, inputs), Pooled(out, winners, corners, mask)
    rows, columns = (height - 2) // 2, (width - 2) // 2
    tiling = _Tiling(images, 2 * rows, 2 * columns)
    for tile, products, slot in _convolved(part, source, filters, tiling, outputs):
        for channel in loop(0, outputs, WIDTH):
            square = products.outputs(slot, channel, bias)
            formula = StagedFormula.by_lane(code, table + channel, outputs)
            for down, right in CORNERS:
                row, column = tile.row // 2 + down, tile.column // 2 + right
                with when((row < rows) & (column < columns), likely=True):
                    at = ((tile.image * rows + row) * columns + column) * outputs + channel
                    window = [square[2 * down + i][2 * right + j] for i, j in CORNERS]
                    pooled.write(at, window, formula, saving)


@Kernel
def filter_gradients(
    part: Part, x: Pointer, upstream: Pointer, sums: Pointer, images: Lanes, height: Lanes,
    width: Lanes, padding: Lanes, *, inputs: int, outputs: int,
) -> None:  # fmt: skip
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
            for point in tiling.points(first, (source, 6), (target, 4)):
                for column in loop(0, outputs, columns):
                    for row in loop(0, inputs, rows):
                        corner = sums + (point * inputs + row) * outputs + column
                        totals = [corner + i * outputs for i in range(rows)]
                        block = Block(totals, columns)
                        left = [factors.at(0, point, row + i) for i in range(rows)]
                        right = products.at(0, point, column)
                        block.add_product(left, factors.step, right, products.step, count)
                        block.store(totals)
