"""Matrix products for dense layers, with the same result on any number of threads."""

from nonlin.kernels.block import WIDTH, Block, block_shape, parts_for
from nonlin.kernels.flow import Index, loop
from nonlin.kernels.jit import Buffer, Kernel, Part
from nonlin.kernels.lanes import Lanes, lesser, transposed, where
from nonlin.kernels.memory import CACHE_LINE, Pointer, scratch

_ROWS, _DEPTH = 384, 256  # the piece of the left matrix that stays in the second-level cache
_LINE = CACHE_LINE // 4


def summands(rows: int, columns: int, depth: int) -> int:
    """How many partial results `multiply` writes: several, if it shares out the depth."""
    return _parts(rows, columns, depth) if depth > max(rows, columns) else 1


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
    """Write matrices that sum to left · right + bias to `out`: [summands, rows, columns].

    The columns must fill whole vectors, and so must the depth if `right` is stored transposed.
    """
    sizes = [rows, columns, depth]
    left_steps = (1, rows) if left_transposed else (depth, 1)
    _multiply(
        _parts(*sizes), left, right, bias, out, *sizes, *left_steps, sizes.index(max(sizes)),
        int(bias is not None), shape=block_shape(columns), right_transposed=right_transposed,
    )  # fmt: skip


def _parts(rows: int, columns: int, depth: int) -> int:
    return parts_for(rows * columns * depth, min(max(rows, columns, depth) // 64, 8))


@Kernel
def _multiply(
    part: Part, left: Pointer, right: Pointer, bias: Pointer, out: Pointer, rows: Lanes,
    columns: Lanes, depth: Lanes, row_step: Lanes, depth_step: Lanes, shared_axis: Lanes,
    has_bias: Lanes, *, shape: tuple[int, int], right_transposed: bool,
) -> None:  # fmt: skip
    height, width = shape
    by_row, by_column, by_depth = (
        Part(where(shared_axis == axis, part.number, 0), where(shared_axis == axis, part.of, 1))
        for axis in range(3)
    )
    first_row, row_stop = by_row.range(rows, height)
    first_column, column_stop = by_column.range(columns, width)
    first_k, k_stop = by_depth.range(depth, _LINE)
    out += by_depth.number * rows * columns
    panels = _Right(right, columns, depth, width, right_transposed)

    with scratch(_DEPTH * width) as panel, scratch(width, zeroed=True) as zeros:
        for top in loop(first_row, row_stop, _ROWS):
            bottom = lesser(top + _ROWS, row_stop)
            for k in loop(first_k, k_stop, _DEPTH):
                count = lesser(k_stop - k, _DEPTH)
                for column in loop(first_column, column_stop, width):
                    panels.pack(k, count, column, panel)
                    is_last = column + width >= column_stop
                    next_k = where(is_last, k + _DEPTH, k)
                    next_column = where(is_last, first_column, column + width)
                    start = (bias + column).only_if((k == 0) & (has_bias != 0), zeros)
                    for row in loop(top, bottom, height):
                        share = Part((row - top) // height, (bottom - top - 1) // height + 1)
                        panels.prefetch(next_k, count, next_column, share)
                        # Past the last row, the block repeats it.
                        lines = [lesser(row + i, bottom - 1) for i in range(height)]
                        targets = [out + line * columns + column for line in lines]
                        for target in targets:
                            for offset in range(0, width, _LINE):
                                (target + width + offset).prefetch()
                        block = Block([t.only_if(k > first_k, start) for t in targets], width)
                        sources = [left + line * row_step + k * depth_step for line in lines]
                        block.add_product(sources, depth_step, panel, width, count)
                        block.store(targets)


class _Right:
    """The right matrix, read a panel of `width` columns at a time."""

    def __init__(
        self, start: Pointer, columns: Lanes, depth: Lanes, width: int, is_transposed: bool
    ) -> None:
        self._start, self._width, self._is_transposed = start, width, is_transposed
        self._k_step: Index = 1 if is_transposed else columns
        self._column_step: Index = depth if is_transposed else 1

    def _at(self, k: Lanes, column: Lanes) -> Pointer:
        return self._start + k * self._k_step + column * self._column_step

    def pack(self, first: Lanes, count: Lanes, column: Lanes, panel: Pointer) -> None:
        """Copy `count` rows of a panel, from row `first`, next to each other."""
        width = self._width
        if not self._is_transposed:
            for k in loop(0, count):
                for i in range(0, width, WIDTH):
                    (panel + k * width + i).store(self._at(first + k, column + i).load())
            return
        for offset in loop(0, width, WIDTH):
            for k in loop(0, count, WIDTH):
                square = [self._at(first + k, column + offset + i).load() for i in range(WIDTH)]
                for i, vector in enumerate(transposed(square)):
                    (panel + (k + i) * width + offset).store(vector)

    def prefetch(self, first: Lanes, count: Lanes, column: Lanes, share: Part) -> None:
        """Fetch a share of a panel: its short, distant rows defeat the processor's own guess."""
        if self._is_transposed:
            for offset in loop(*share.range(self._width)):
                for k in loop(0, count, _LINE):
                    self._at(first + k, column + offset).prefetch()
        else:
            for k in loop(*share.range(count)):
                for line in range(0, self._width, _LINE):
                    self._at(first + k, column + line).prefetch()
