"""A formula applied to every element of a dense buffer, forward and backward.

Memory is read as [outer, channels, inner], and learned parameters as [parameter, channels].
Without per-channel parameters, channels is 1 and inner is the whole size. The dtype
"bfloat16" is computed in float32, which is then the parameters' dtype.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated

from nonlin.formula import Formula
from nonlin.kernels.activation.staged import DERIVATIVES, Code, StagedFormula, code_of
from nonlin.kernels.buffers import Buffer, Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.vector.flow import loop, when
from nonlin.kernels.vector.lanes import Lanes, greater, lesser, where
from nonlin.kernels.vector.memory import Pointer, scratch

_WORKING = {"bfloat16": "float32", "float32": "float32", "float64": "float64"}
_PART_SIZE = 1 << 14  # elements; a thread is worth waking for two such parts
_MOST_PARTS = 64
_RUN = 4096  # elements summed in registers, which bounds rounding error and stays in the cache


def forward(
    formula: Formula,
    dtype: str,
    x: Buffer,
    out: Buffer,
    size: int,
    function: str = "value",
    parameters: Buffer = None,
    channels: int = 1,
    inner: int | None = None,
    factor: Buffer = None,
) -> None:
    """Write the "value" or "slope" of `size` elements, times any factor, to `out`."""
    inner = size if channels == 1 or inner is None else inner
    working, channels_last = _WORKING[dtype], channels > 1 and inner == 1
    _forward(
        parts_for(size), x, factor, out, parameters, size, channels, inner,
        code_of(formula, working), dtype, working, function, channels_last, factor is not None,
    )  # fmt: skip


def backward(
    formula: Formula,
    dtype: str,
    x: Buffer,
    upstream: Buffer,
    out: Buffer,
    size: int,
    uniform: bool = False,
    parameters: Buffer = None,
    sums: Buffer = None,
    channels: int = 1,
    inner: int | None = None,
    factor: Buffer = None,
    for_factor: Buffer = None,
) -> None:
    """Write the gradients for x to `out` and for `factor`, and add the parameters' to `sums`.

    `sums` is [`parts_for(size)`, parameter, channels]. A `uniform` upstream gradient is one
    number. Any output may be the buffer of an input.
    """
    inner = size if channels == 1 or inner is None else inner
    working, channels_last = _WORKING[dtype], channels > 1 and inner == 1
    _backward(
        parts_for(size), x, factor, upstream, out, for_factor, parameters, sums,
        size, channels, inner, uniform,
        code_of(formula, working), dtype, working, channels_last, factor is not None,
    )  # fmt: skip


def products(
    formula: Formula, dtype: str, x: Buffer, factor: Buffer, outs: Sequence[Buffer], size: int
) -> None:
    """Write factor·f′, f′ and factor·f″; given five outputs, f″ and factor·f‴ too.

    The dtype is float32 or float64, and the formula learns nothing.
    """
    order = (len(outs) + 1) // 2
    code, spare = code_of(formula, dtype, order), [None] * (5 - len(outs))
    _products(parts_for(size), x, factor, *outs, *spare, size, code, dtype, order)


def parts_for(size: int) -> int:
    """One part, or else an even number of them, so that two threads end together."""
    return 1 if size < 4 * _PART_SIZE else min(size // _PART_SIZE, _MOST_PARTS) & ~1


def _vectors(
    part: Part,
    table: Pointer,
    sums: Pointer | None,
    size: Lanes,
    channels: Lanes,
    inner: Lanes,
    code: Code,
    channels_last: bool,
) -> Iterator[tuple[StagedFormula, Lanes, Lanes]]:
    """Loop over a part's vectors: the formula with their parameters, their offset, their count."""
    width = table.width
    if channels_last:
        start, stop = part.range(size, channels)
        block = greater(size.like(_RUN) // channels, 8) * channels
        for first in loop(start, stop, block):
            for channel in loop(0, channels, width):
                count = channels - channel
                staged = StagedFormula.by_lane(code, table + channel, channels, count)
                for row in loop(first, lesser(first + block, stop), channels):
                    yield staged, row + channel, count
                if sums is not None:
                    staged.add_sums_by_lane(sums + channel, channels, count)
        return
    start, stop = part.range(size, width)
    if not code.parameters:  # one plain loop, which compiles in half the time
        staged = StagedFormula(code, table.full)
        for offset in loop(start, stop, width):
            yield staged, offset, stop - offset
        return
    inner = greater(inner, 1)
    for row in loop(start // inner, (stop + inner - 1) // inner):
        channel, row_stop = row % channels, lesser((row + 1) * inner, stop)
        for first in loop(greater(row * inner, start), row_stop, _RUN):
            staged = StagedFormula(code, lambda i: table.full(table[i * channels + channel]))  # noqa: B023
            for offset in loop(first, lesser(first + _RUN, row_stop), width):
                yield staged, offset, lesser(row_stop - offset, width)
            if sums is not None:
                for number, total in enumerate(staged.sums()):
                    sums[number * channels + channel] += total.sum()


def _load(source: Pointer, count: Lanes) -> Lanes:
    """Read a vector. A bfloat16, held as an int16, is the upper half of a float32."""
    loaded = source.load(count)
    return loaded if loaded.is_float else (loaded.astype("int32") << 16).view("float32")


def _store(target: Pointer, value: Lanes, count: Lanes) -> None:
    if target.dtype == "int16":
        bits = value.view("int32")
        nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
        value = where(value != value, 0x7FC0, nearest_even)
    target.store(value, count)


@Kernel
def _forward(
    part: Part,
    x: Annotated[Pointer, Reads("size", "any")],
    factor: Annotated[Pointer, Reads("gated, size", "any")],
    out: Annotated[Pointer, Writes("size", "any")],
    table: Annotated[Pointer, Reads("code.parameters, channels", dtype="working")],
    size: Lanes,
    channels: Lanes,
    inner: Lanes,
    *,
    code: Code,
    dtype: str,
    working: str,
    function: str,
    channels_last: bool,
    gated: bool,
) -> None:
    table = table.cast(working, code.vectors_at_once * table.width)
    x, factor, out = (one.cast(one.dtype, table.width) for one in (x, factor, out))
    vectors = _vectors(part, table, None, size, channels, inner, code, channels_last)
    for staged, at, count in vectors:
        result = staged.apply(function, _load(x + at, count))
        _store(out + at, result * _load(factor + at, count) if gated else result, count)


@Kernel
def _backward(
    part: Part,
    x: Annotated[Pointer, Reads("size", "any")],
    factor: Annotated[Pointer, Reads("gated, size", "any")],
    upstream: Annotated[Pointer, Reads("1 if uniform else size", "any")],
    out: Annotated[Pointer, Writes("size", "any")],
    for_factor: Annotated[Pointer, Writes("gated, size", "any")],
    table: Annotated[Pointer, Reads("code.parameters, channels", dtype="working")],
    sums: Annotated[Pointer, Writes("parts, code.parameters, channels", dtype="working")],
    size: Lanes,
    channels: Lanes,
    inner: Lanes,
    uniform: Lanes,
    *,
    code: Code,
    dtype: str,
    working: str,
    channels_last: bool,
    gated: bool,
) -> None:
    table = table.cast(working, code.vectors_at_once * table.width)
    x, factor, upstream, out, for_factor = (
        one.cast(one.dtype, table.width) for one in (x, factor, upstream, out, for_factor)
    )
    sums += part.number * code.parameters * channels
    vectors = _vectors(part, table, sums, size, channels, inner, code, channels_last)
    with scratch(x.width, working) as room:
        repeated = room.cast(x.dtype, x.width)
        with when(uniform != 0):
            repeated.store(upstream[0])
        for staged, at, count in vectors:
            here = _load(x + at, count)
            gradient = _load(repeated.only_if(uniform != 0, upstream + at), count)
            if gated:
                scaled = gradient * _load(factor + at, count)
                _store(for_factor + at, gradient * staged.apply("value", here), count)
                gradient = scaled
            _store(out + at, staged.backward(here, gradient, count), count)


@Kernel
def _products(
    part: Part,
    x: Annotated[Pointer, Reads("size", "any")],
    factor: Annotated[Pointer, Reads("size", "any")],
    times_first: Annotated[Pointer, Writes("size", "any")],
    first: Annotated[Pointer, Writes("size", "any")],
    times_second: Annotated[Pointer, Writes("size", "any")],
    second: Annotated[Pointer, Writes("order > 2, size", "any")],
    times_third: Annotated[Pointer, Writes("order > 2, size", "any")],
    size: Lanes,
    *,
    code: Code,
    dtype: str,
    order: int,
) -> None:
    buffers = x, factor, times_first, first, times_second, second, times_third
    x, factor, *outs = (one.cast(dtype, 2 * one.width) for one in buffers)
    staged, (start, stop) = StagedFormula(code, x.full), part.range(size, x.width)
    for at in loop(start, stop, x.width):
        here, scale = (x + at).load(stop - at), (factor + at).load(stop - at)
        derivatives = [staged.apply(name, here) for name in DERIVATIVES[1 : order + 1]]
        results = [result for one in derivatives for result in (scale * one, one)]
        for out, result in zip(outs, results[:-1], strict=False):
            (out + at).store(result, stop - at)
