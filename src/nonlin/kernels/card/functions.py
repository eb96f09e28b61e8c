"""The primitive operators in Triton: CUDA's own mathematics, whose errors are a few ULP."""

import triton
import triton.language as tl
from triton.language import abs, where
from triton.language.extra.cuda.libdevice import (
    asinh,
    atan,
    cos,
    cosh,
    erf,
    erfc,
    exp,
    expm1,
    floor,
    log,
    log1p,
    pow,
    sin,
    sinh,
    tan,
    tanh,
)
from triton.language.extra.cuda.libdevice import sqrt_rn as sqrt

__all__ = [
    "abs", "asinh", "atan", "cos", "cosh", "erf", "erfc", "exp", "expm1", "floor", "full_like",
    "log", "log1p", "maximum", "minimum", "pow", "redo", "sin", "sinh", "sqrt", "tan", "tanh",
    "where",
]  # fmt: skip


@triton.jit
def maximum(u: tl.tensor, v: tl.tensor) -> tl.tensor:
    return tl.maximum(u, v, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def minimum(u: tl.tensor, v: tl.tensor) -> tl.tensor:
    return tl.minimum(u, v, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def full_like(x: tl.tensor, value: tl.constexpr) -> tl.tensor:
    return tl.full(x.shape, value, x.dtype)


@triton.jit
def redo(
    result: tl.tensor, is_needed: tl.tensor, slower: tl.constexpr, inputs: tl.tuple
) -> tl.tensor:
    """Take the marked elements from a formula's slower function, which works in float64."""
    if tl.max(is_needed.to(tl.int32)) > 0:
        better = slower(*[one.to(tl.float64) for one in inputs])
        result = where(is_needed, better.to(tl.float32), result)
    return result
