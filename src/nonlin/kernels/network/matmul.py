"""Matrix products of any size, for dense layers.

One part sums each element, in the order of the depth. So the split changes no result, and a
single thread need not copy the right matrix once for each part.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from nonlin.kernels.buffers import Buffer, Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import IS_NARROW, WIDTH, Block, block_shape, parts_for, unrolled
from nonlin.kernels.network.panels import Panels
from nonlin.kernels.threads import thread_count
from nonlin.kernels.vector.flow import Index, index, loop, when
from nonlin.kernels.vector.lanes import Lanes, lesser, where
from nonlin.kernels.vector.machine import CHANNEL_MULTIPLE, REGISTERS
from nonlin.kernels.vector.memory import Pointer, scratch

_KEPT = 1 << 16  # elements of the right matrix, where they are what stays in the cache
_STRIP = 48  # rows of a transposed left matrix that are copied at once: whole lines and blocks


class _Blocking(NamedTuple):
    height: int
    width: int
    """These two are the block in registers. The rest are the piece in the second-level cache."""
    rows: int
    depth: int
    columns: int

    @property
    def keeps_right(self) -> bool:
        return self.columns > self.width


def _blocking(columns: int, left_transposed: bool) -> _Blocking:
    """With AVX-512, a piece of the left matrix stays in the cache while panels pass it.

    Narrower panels would each use a single line of the output's rows. So many of them stay, and
    the left matrix passes once, a few rows at a time.
    """
    if columns % CHANNEL_MULTIPLE:
        columns = min(-(-columns // WIDTH), REGISTERS // 8) * WIDTH
    height, width = block_shape(columns)
    if not IS_NARROW:
        return _Blocking(height, width, 384, 256, width)
    depth = 128 if left_transposed else 256
    return _Blocking(height, width, 1 << 40, depth, _KEPT // depth)


def multiply(
    left: Buffer,
    right: Buffer,
    bias: Buffer,
    out: Buffer,
    rows: int,
    columns: int,
    depth: int,
    *,
    left_transposed: bool,
    right_transposed: bool,
) -> None:
    """Write left · right + bias to `out`."""
    _multiply(
        min(parts_for(rows * columns * depth, max(rows, columns) // 32), thread_count()),
        left=left,
        right=right,
        bias=bias,
        out=out,
        rows=rows,
        columns=columns,
        depth=depth,
        has_bias=bias is not None,
        blocking=_blocking(columns, left_transposed),
        left_transposed=left_transposed,
        right_transposed=right_transposed,
    )


@Kernel
def _multiply(
    part: Part,
    left: Annotated[Pointer, Reads("rows, depth")],
    right: Annotated[Pointer, Reads("depth, columns")],
    bias: Annotated[Pointer, Reads("has_bias, columns")],
    out: Annotated[Pointer, Writes("rows, columns")],
    rows: Lanes,
    columns: Lanes,
    depth: Lanes,
    has_bias: Lanes,
    *,
    blocking: _Blocking,
    left_transposed: bool,
    right_transposed: bool,
) -> None:
    height, width = blocking.height, blocking.width
    by_row, by_column = (
        Part(where(is_shared, part.number, 0), where(is_shared, part.of, 1))
        for is_shared in (rows >= columns, rows < columns)
    )
    first_row, row_stop = by_row.range(rows, height)
    first_column, column_stop = by_column.range(columns, width)
    panels = Panels(right, columns, depth, width, right_transposed)
    pitch = blocking.depth + 1  # so that the panels start in different sets of the cache

    with (
        scratch(pitch * blocking.columns) as packed,
        scratch(blocking.depth * _STRIP) as strip,
        scratch(width, zeroed=True) as zeros,
    ):
        for top, bottom in _pieces(first_row, row_stop, blocking.rows):
            for k, k_stop in _pieces(index(0), depth, blocking.depth):
                count = k_stop - k
                for first, stop in _pieces(first_column, column_stop, blocking.columns):
                    panels.pack(k, count, first, stop, packed, pitch)
                    for row in loop(top, bottom, height):
                        # Past the last row, the block repeats it.
                        lines = [lesser(row + i, bottom - 1) for i in range(height)]
                        share = Part((row - top) // height, (bottom - top - 1) // height + 1)
                        step: Index = 1
                        if not left_transposed:
                            sources = [left + line * depth + k for line in lines]
                        elif blocking.keeps_right:
                            start = row - (row - top) % _STRIP
                            with when(row == start):
                                strips = Panels(left, rows, depth, _STRIP, False)
                                strips.pack(k, count, row, row + 1, strip)
                            sources, step = [strip + (line - start) for line in lines], _STRIP
                        else:
                            sources, step = [left + line + k * rows for line in lines], rows
                        for column in loop(first, stop, width):
                            targets = [out + line * columns + column for line in lines]
                            # What the next piece needs is fetched a little at a time.
                            is_last = stop == column_stop
                            next_k = where(is_last, k_stop, k)
                            next_column = where(is_last, first_column, stop) + column - first
                            with when((next_k < depth) & (next_column < column_stop)):
                                panels.prefetch(next_k, count, next_column, share)
                            for target, source in zip(targets, sources, strict=True):
                                if blocking.keeps_right:
                                    (target + height * columns).prefetch(width)
                                else:
                                    (target + width).prefetch(width)
                                    with when(is_last & (index(step) == 1)):
                                        (source + blocking.depth).prefetch(blocking.depth)
                            initial = (bias + column).only_if(has_bias != 0, zeros)
                            starts = [target.only_if(k > 0, initial) for target in targets]
                            block = Block(starts, width, columns - column)
                            panel = packed + (column - first) * pitch
                            block.add_product(sources, step, panel, width, unrolled(count))
                            block.store(targets)


def _pieces(start: Lanes, stop: Lanes, size: int) -> Iterator[tuple[Lanes, Lanes]]:
    for first in loop(start, stop, size):
        yield first, lesser(first + size, stop)
