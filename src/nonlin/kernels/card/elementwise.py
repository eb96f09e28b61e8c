"""A formula's value, and its gradients, each in one kernel. All buffers have the same strides."""

import linecache
import re
from functools import lru_cache
from typing import Any, NamedTuple

from nonlin.formula import Formula
from nonlin.kernels.buffers import Buffer

_BLOCK = 512

# Triton reads a kernel's source, and so cannot be handed a formula's functions as closures.
_KERNELS = """
def forward(x, table, out, size, channels, inner, block: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    inputs = read(x, table, at, size, channels, inner)
    tl.store(out + at, value(*inputs), at < size)


def backward(x, table, upstream, out, for_table, size, channels, inner, block: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    found = gradients(*read(x, table, at, size, channels, inner))
    factor = tl.load(upstream + at, at < size).to(tl.float32)
    tl.store(out + at, factor * found[0], at < size)
    for row in tl.static_range({learned}):
        tl.store(for_table + at + row * tl.cast(size, tl.int64), factor * found[row + 1], at < size)


def read(x, table, at, size, channels, inner):
    inputs = (tl.load(x + at, at < size, 1).to(tl.float32),)
    for row in tl.static_range({learned}):
        inputs += (tl.load(table + row * channels + at // inner % channels),)
    return inputs
"""


class _Kernels(NamedTuple):
    forward: Any
    backward: Any


def forward(formula: Formula, x: Buffer, out: Buffer, table: Buffer, inner: int) -> None:
    """`table` is [parameter, channel] or None. The channel changes every `inner` elements."""
    kernels_of(formula).forward[_grid(x)](x, table, out, *_sizes(x, table, inner))


def backward(
    formula: Formula,
    x: Buffer,
    upstream: Buffer,
    out: Buffer,
    for_table: Buffer,
    table: Buffer,
    inner: int,
) -> None:
    """`for_table` takes, for each learned parameter, every element's share of its gradient."""
    buffers = x, table, upstream, out, for_table
    kernels_of(formula).backward[_grid(x)](*buffers, *_sizes(x, table, inner))


def _grid(x: Buffer) -> tuple[int]:
    return (-(-x.numel() // _BLOCK),)


def _sizes(x: Buffer, table: Buffer, inner: int) -> tuple[int, ...]:
    return x.numel(), 1 if table is None else table.shape[1], inner, _BLOCK


@lru_cache(maxsize=256)
def kernels_of(formula: Formula) -> _Kernels:
    source = formula.source("triton") + _KERNELS.format(learned=len(formula.learned))
    source = "import triton\nimport triton.language as tl\n" + re.sub(
        "^def ", "@triton.jit\ndef ", source, flags=re.MULTILINE
    )
    name = "<nonlin formula on a card>"
    namespace: dict[str, Any] = {"__name__": __name__}
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), namespace)  # written by nonlin.formula, never by a user
    return _Kernels(namespace["forward"], namespace["backward"])
