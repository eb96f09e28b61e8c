"""A matrix product that skips the zeros of its left matrix, as dropout leaves in gradients.

It adds the other terms in the order of `matmul`, and so gives the same numbers.
"""

from functools import reduce
from operator import or_
from typing import Annotated

from nonlin.kernels.buffers import Buffer, Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import IS_NARROW, WIDTH, Block, largest_divisor, parts_for
from nonlin.kernels.network.matmul import LONGEST_SUM
from nonlin.kernels.network.panels import Panels
from nonlin.kernels.vector.flow import loop, set_bits, when
from nonlin.kernels.vector.lanes import Lanes, lesser, where
from nonlin.kernels.vector.memory import Pointer, scratch

MOST_NONZERO = 0.65  # the share above which the dense product is quicker
_DEPTH = 64  # one bit each in a mask
_VECTORS = 14 if IS_NARROW else 8  # independent sums, which keep the multipliers busy


def suits(rows: int, columns: int, depth: int) -> bool:
    """Whether the left matrix stays in the cache, and the right one is wide."""
    is_wide = columns > max(rows, depth) and columns % WIDTH == 0 and _width(columns) > 6 * WIDTH
    return rows * depth <= 1 << 16 and max(rows, depth) <= LONGEST_SUM and is_wide


def multiply(left: Buffer, right: Buffer, out: Buffer, rows: int, columns: int, depth: int) -> None:
    parts = parts_for(rows * columns * depth, 8)
    _multiply(parts, left, right, out, rows, columns, depth, width=_width(columns))


def _width(columns: int) -> int:
    return largest_divisor(columns // WIDTH, _VECTORS) * WIDTH


@Kernel
def _multiply(
    part: Part,
    left: Annotated[Pointer, Reads("rows, depth")],
    right: Annotated[Pointer, Reads("depth, columns")],
    out: Annotated[Pointer, Writes("rows, columns")],
    rows: Lanes,
    columns: Lanes,
    depth: Lanes,
    *,
    width: int,
) -> None:
    panels, fetched = Panels(right, columns, depth, width, False), (rows + _DEPTH - 1) // rows
    with (
        scratch(_DEPTH * width) as panel,
        scratch(width, zeroed=True) as zeros,
        scratch((depth // _DEPTH + 1) * rows, "int64") as masks,
    ):
        for k in loop(0, depth, _DEPTH):
            for row in loop(0, rows):
                masks[k // _DEPTH * rows + row] = _nonzero(left + row * depth + k, depth - k)
        for column in loop(*part.range(columns, width), width):
            for k in loop(0, depth, _DEPTH):
                count, is_last = lesser(depth - k, _DEPTH), k + _DEPTH >= depth
                panels.pack(k, count, column, column + width, panel)
                next_k = where(is_last, 0, k + _DEPTH)
                next_column = where(is_last, column + width, column)
                for row in loop(0, rows):
                    source, target = left + row * depth + k, out + row * columns + column
                    for i in loop(row * fetched, lesser((row + 1) * fetched, _DEPTH)):
                        panels.at(next_k + i, next_column).prefetch(width)
                    with when(is_last):
                        (target + width).prefetch(width)
                    nonzero = masks[k // _DEPTH * rows + row]
                    block = Block([target.only_if(k > 0, zeros)], width)
                    block.add_product([source], 1, panel, width, set_bits(nonzero))
                    block.store([target])


def _nonzero(source: Pointer, count: Lanes) -> Lanes:
    masks = (((source + at).load(count - at) != 0).bits() << at for at in range(0, _DEPTH, WIDTH))
    return reduce(or_, masks)
