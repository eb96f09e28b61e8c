"""Matrix products for dense layers, with the same result on any number of threads."""

from typing import Annotated

from nonlin.kernels.buffers import Buffer, Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import Block, block_shape, parts_for
from nonlin.kernels.network.panels import LINE, Panels
from nonlin.kernels.vector.flow import loop, when
from nonlin.kernels.vector.lanes import Lanes, lesser, where
from nonlin.kernels.vector.memory import Pointer, scratch

_ROWS, _DEPTH = 384, 256  # the piece of the left matrix that stays in the second-level cache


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
    row_step, depth_step = (1, rows) if left_transposed else (depth, 1)
    _multiply(
        _parts(*sizes),
        left=left,
        right=right,
        bias=bias,
        out=out,
        rows=rows,
        columns=columns,
        depth=depth,
        row_step=row_step,
        depth_step=depth_step,
        shared_axis=sizes.index(max(sizes)),
        has_bias=bias is not None,
        shape=block_shape(columns),
        right_transposed=right_transposed,
    )


def _parts(rows: int, columns: int, depth: int) -> int:
    return parts_for(rows * columns * depth, min(max(rows, columns, depth) // 64, 8))


@Kernel
def _multiply(
    part: Part,
    left: Annotated[Pointer, Reads("rows, depth")],
    right: Annotated[Pointer, Reads("depth, columns")],
    bias: Annotated[Pointer, Reads("has_bias, columns")],
    out: Annotated[Pointer, Writes("parts if shared_axis == 2 else 1, rows, columns")],
    rows: Lanes,
    columns: Lanes,
    depth: Lanes,
    row_step: Lanes,
    depth_step: Lanes,
    shared_axis: Lanes,
    has_bias: Lanes,
    *,
    shape: tuple[int, int],
    right_transposed: bool,
) -> None:
    height, width = shape
    by_row, by_column, by_depth = (
        Part(where(shared_axis == axis, part.number, 0), where(shared_axis == axis, part.of, 1))
        for axis in range(3)
    )
    first_row, row_stop = by_row.range(rows, height)
    first_column, column_stop = by_column.range(columns, width)
    first_k, k_stop = by_depth.range(depth, LINE)
    out += by_depth.number * rows * columns
    panels = Panels(right, columns, depth, width, right_transposed)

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
                            (target + width).prefetch(width)
                        block = Block([t.only_if(k > first_k, start) for t in targets], width)
                        sources = [left + line * row_step + k * depth_step for line in lines]
                        with when(is_last & (depth_step == 1)):
                            for source in sources:
                                for offset in loop(0, _DEPTH, LINE):
                                    (source + _DEPTH + offset).prefetch()
                        block.add_product(sources, depth_step, panel, width, loop(0, count))
                        block.store(targets)
