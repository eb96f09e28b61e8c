"""Matrix products of any size, for dense layers.

One part sums the whole of each element, so the split changes no result. A single thread therefore
takes a single part, and copies the right matrix only once.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from nonlin.kernels.buffers import Buffer, Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import IS_NARROW, WIDTH, Block, block_shape, parts_for, unrolled
from nonlin.kernels.network.panels import Panels
from nonlin.kernels.threads import thread_count
from nonlin.kernels.vector.flow import Index, loop, when
from nonlin.kernels.vector.lanes import Lanes, fma, lesser, where
from nonlin.kernels.vector.machine import CHANNEL_MULTIPLE, MULTIPLIES_PAIRS, REGISTERS
from nonlin.kernels.vector.memory import Pointer, scratch
from nonlin.kernels.vector.pairs import add_pair_products

LONGEST_SUM = 512
"""A deeper product sums each piece on its own and then adds the sums, which rounds less."""
_KEPT = 1 << 16  # elements of the right matrix that stay in the cache, without AVX-512
_STRIP = 48  # rows of a transposed left matrix that are copied at once: whole lines and blocks
_PAIRS_PAY = 48  # with a shorter side, rounding the matrices may cost more than it saves


class _Blocking(NamedTuple):
    """The `height` and `width` of a block in registers, then the size of a piece in the cache."""

    height: int
    width: int
    rows: int
    depth: int
    columns: int

    @property
    def keeps_right(self) -> bool:
        return self.columns > self.width


def _blocking(columns: int, left_transposed: bool) -> _Blocking:
    """With AVX-512, a piece of the left matrix stays in the cache while panels pass it.

    Without it, a panel is so narrow that it writes only one cache line of each output row. Many
    panels then stay in the cache together, and the left matrix passes once, a few rows at a time.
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
    may_round: bool = False,
) -> None:
    """Write left · right + bias to `out`.

    With `may_round`, the factors are rounded to bfloat16 where that is faster. Sums are in float32.
    """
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
        in_pairs=may_round and MULTIPLIES_PAIRS and min(rows, columns, depth) >= _PAIRS_PAY,
    )


class _Piece(NamedTuple):
    """The rows from `top` to `bottom`, `depth` terms from `k`, and columns `first` to `stop`."""

    top: Lanes
    bottom: Lanes
    k: Lanes
    depth: Lanes
    first: Lanes
    stop: Lanes


def _pieces(
    top: Lanes, bottom: Lanes, depth: Lanes, first: Lanes, stop: Lanes, size: _Blocking
) -> Iterator[_Piece]:
    for row in loop(top, bottom, size.rows):
        for k in loop(0, depth, size.depth):
            for column in loop(first, stop, size.columns):
                yield _Piece(
                    row,
                    lesser(row + size.rows, bottom),
                    k,
                    lesser(depth - k, size.depth),
                    column,
                    lesser(column + size.columns, stop),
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
    in_pairs: bool,
) -> None:
    height, width = blocking.height, blocking.width
    by_row, by_column = (
        Part(where(is_shared, part.number, 0), where(is_shared, part.of, 1))
        for is_shared in (rows >= columns, rows < columns)
    )
    first_row, row_stop = by_row.range(rows, height)
    first_column, column_stop = by_column.range(columns, width)
    panels = Panels(right, columns, depth, width, right_transposed, in_pairs)
    pitch = blocking.depth + 1  # so that the panels start in different sets of the cache

    def left_rows(lines: list[Lanes], piece: _Piece) -> tuple[list[Pointer], Index]:
        """Where these rows of the left matrix start, and the step along them."""
        if in_pairs:
            return rounded_rows(lines, piece), _STRIP
        if not left_transposed:
            return [left + line * depth + piece.k for line in lines], 1
        if not blocking.keeps_right:
            return [left + line + piece.k * rows for line in lines], rows
        start = lines[0] - (lines[0] - piece.top) % _STRIP
        with when(lines[0] == start):
            strips = Panels(left, rows, depth, _STRIP, is_transposed=False)
            strips.pack(piece.k, piece.depth, start, start + 1, strip)
        return [strip + (line - start) for line in lines], _STRIP

    def rounded_rows(lines: list[Lanes], piece: _Piece) -> list[Pointer]:
        """The first panel rounds each strip of the left piece, and the others reuse it."""
        offset = (lines[0] - piece.top) // _STRIP * _STRIP
        start, to = piece.top + offset, strip + offset * (blocking.depth // 2)
        with when((lines[0] == start) & (piece.first == first_column)):
            strips = Panels(left, rows, depth, _STRIP, not left_transposed, in_pairs)
            strips.pack(piece.k, piece.depth, start, start + 1, to)
        return [to + (line - start) for line in lines]

    def fetch_next_panel(piece: _Piece, row: Lanes, column: Lanes) -> None:
        """Each block of rows fetches a share of the panel that will take this one's place."""
        is_last = piece.stop == column_stop
        k = where(is_last, piece.k + piece.depth, piece.k)
        column = where(is_last, first_column, piece.stop) + column - piece.first
        share = Part((row - piece.top) // height, (piece.bottom - piece.top - 1) // height + 1)
        with when((k < depth) & (column < column_stop)):
            panels.prefetch(k, piece.depth, column, share)

    with (
        scratch(pitch * blocking.columns) as packed,
        scratch(blocking.depth * (blocking.rows // 2 if in_pairs else _STRIP)) as strip,
        scratch(width, zeroed=True) as zeros,
    ):
        for piece in _pieces(first_row, row_stop, depth, first_column, column_stop, blocking):
            panels.pack(piece.k, piece.depth, piece.first, piece.stop, packed, pitch)
            for row in loop(piece.top, piece.bottom, height):
                # Past the last row, the block repeats it.
                lines = [lesser(row + i, piece.bottom - 1) for i in range(height)]
                sources, step = left_rows(lines, piece)
                for column in loop(piece.first, piece.stop, width):
                    targets = [out + line * columns + column for line in lines]
                    fetch_next_panel(piece, row, column)
                    to_next = height * columns if blocking.keeps_right else width
                    for target in targets:
                        (target + to_next).prefetch(width)
                    if not (blocking.keeps_right or left_transposed or in_pairs):
                        with when(piece.stop == column_stop):
                            for source in sources:
                                (source + blocking.depth).prefetch(blocking.depth)
                    initial = (bias + column).only_if((piece.k == 0) & (has_bias != 0), zeros)
                    continues = (piece.k > 0) & (depth <= LONGEST_SUM)
                    starts = [target.only_if(continues, initial) for target in targets]
                    block = Block(starts, width, columns - column)
                    panel = packed + (column - piece.first) * pitch
                    ks = unrolled(panels.copied_rows(piece.depth))
                    multiply_add = add_pair_products if in_pairs else fma
                    block.add_product(sources, step, panel, width, ks, multiply_add)
                    with when((piece.k > 0) & ~continues):
                        block.add_multiple(1, targets)
                    block.store(targets)
