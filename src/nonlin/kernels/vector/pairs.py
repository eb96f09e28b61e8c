"""Pairs of bfloat16 numbers, each held in one float32 lane, which AVX-512 multiplies at once."""

from typing import Any

from llvmlite import ir

from nonlin.kernels.vector.lanes import Lanes, builder, call, llvm_type


class _Bfloat16(ir.Type):  # type: ignore[misc]
    """A type of LLVM's that llvmlite lacks."""

    def _to_string(self) -> str:
        return "bfloat"


_LANES = 16
_NUMBERS = ir.VectorType(_Bfloat16(), 2 * _LANES)
_INTERLEAVED = ir.Constant(
    llvm_type("int32", 2 * _LANES), [i // 2 + i % 2 * _LANES for i in range(2 * _LANES)]
)


def _rounded(low: Lanes, high: Lanes) -> Any:
    return call("llvm.x86.avx512bf16.cvtne2ps2bf16.512", _NUMBERS, high.ir, low.ir)


def paired_along(low: Lanes, high: Lanes) -> Lanes:
    """Round two vectors, laid end to end, and pair each number with its neighbour."""
    return Lanes(builder().bitcast(_rounded(low, high), low.ir.type))


def paired_across(first: Lanes, second: Lanes) -> Lanes:
    """Round two vectors, and pair each number of one with the same lane of the other."""
    halves = builder().bitcast(_rounded(first, second), llvm_type("int16", 2 * _LANES))
    pairs = builder().shuffle_vector(halves, halves, _INTERLEAVED)
    return Lanes(builder().bitcast(pairs, first.ir.type))


def add_pair_products(a: Lanes, b: Lanes, total: Lanes) -> Lanes:
    """Like `fma`, for both numbers of each pair. The total is in float32."""
    factors = (builder().bitcast(pairs.ir, _NUMBERS) for pairs in (a, b))
    return Lanes(call("llvm.x86.avx512bf16.dpbf16ps.512", total.ir.type, total.ir, *factors))
