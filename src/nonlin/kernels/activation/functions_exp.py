"""Exponentials and logarithms on `Lanes`, in float32 and float64.

There are no branches and no tables. An exponential that would be subnormal is zero, since
subnormal numbers are slow on many processors.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nonlin.kernels.activation.functions_coefficients import ATANH, EXP
from nonlin.kernels.vector.lanes import Lanes, Operand, fma, greater, intrinsic, lesser, where


class Format(NamedTuple):
    integer: str
    fraction_bits: int
    bias: int
    log2_high: float  # ln 2 in two parts. The first is short, so its multiples are exact.
    log2_low: float


FORMATS = {
    "float32": Format("int32", 23, 127, 0.693359375, -2.1219444005469058e-4),
    "float64": Format("int64", 52, 1023, 0.6931471803691238, 1.9082149292705877e-10),
}


def horner(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    total = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


def polynomial(x: Lanes, table: Mapping[str, Sequence[float]]) -> Lanes:
    return horner(x, table[x.dtype])


def _reduced(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return r and h with exp(x) = 2h·exp(r) and |r| ≤ ln 2 / 2. h is a power of two, or 0."""
    form = FORMATS[x.dtype]
    x = greater((1 - form.bias) * math.log(2), x)
    # Adding this rounds to an integer, and leaves h's exponent in the lowest bits.
    shifter = 1.5 * 2**form.fraction_bits + (form.bias - 1)
    shifted = fma(x, 1 / math.log(2), shifter)
    n = shifted - shifter
    r = fma(n, -form.log2_low, fma(n, -form.log2_high, x))
    return r, (shifted.view(form.integer) << form.fraction_bits).view(x.dtype)


def _capped(x: Lanes) -> Lanes:
    """x, or a number that is only just large enough for its exponential to overflow."""
    return lesser((FORMATS[x.dtype].bias + 1.25) * math.log(2), x)


def decay(x: Lanes) -> Lanes:
    """exp(x) for an x that cannot overflow."""
    r, half = _reduced(x)
    return horner(r, [2 * c for c in (*EXP[x.dtype], 1, 1)]) * half


def exp(x: Lanes) -> Lanes:
    return decay(_capped(x))


def excess_and_half(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return q and h with exp(x) = 2h·(1 + q), for an x that cannot overflow."""
    r, half = _reduced(x)
    return fma(polynomial(r, EXP) * r, r, r), half


def expm1(x: Lanes) -> Lanes:
    excess, half = excess_and_half(_capped(x))
    return 2 * fma(half, excess, half - 0.5)


def small_log1p(f: Lanes) -> Lanes:
    """log(1 + f) for f from −1/2 to 1."""
    s = f / (2 + f)
    return fma(s, fma(s * s, polynomial(s * s, ATANH), -f), f)


def _log_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """Two numbers whose sum is log x, for a positive, finite x. The first is exact."""
    form = FORMATS[x.dtype]
    subnormal = x < 2.0 ** (1 - form.bias)
    bits = where(subnormal, x * 2.0**form.fraction_bits, x).view(form.integer)
    exponent = (bits - x.like(math.sqrt(0.5)).view(form.integer)) >> form.fraction_bits
    fraction = (bits - (exponent << form.fraction_bits)).view(x.dtype)  # from √½ to √2
    n = exponent.astype("int32").astype(x.dtype) - where(subnormal, x.like(form.fraction_bits), 0)
    return n * form.log2_high, fma(n, form.log2_low, small_log1p(fraction - 1))


def _is_ordinary(x: Lanes) -> Lanes:
    return (x > 0) & (x < math.inf)


def log(x: Lanes) -> Lanes:
    high, low = _log_parts(x)
    special = where(x == 0, -math.inf, where(x < 0, math.nan, x))
    return where(_is_ordinary(x), high + low, special)


def log1p(x: Lanes) -> Lanes:
    rounded = 1 + x
    return log(rounded) + where(_is_ordinary(rounded), (x - (rounded - 1)) / rounded, 0)


def pow(base: Operand, exponent: Operand) -> Lanes:
    """As C's pow. The logarithm is kept to twice the precision, which large results need."""
    model = base if isinstance(base, Lanes) else exponent
    assert isinstance(model, Lanes)
    x, y = model.like(base), model.like(exponent)
    high, low = _log_parts(abs(x))
    logarithm = log(abs(x))
    product = y * logarithm
    error = fma(y, (high - logarithm) + low, fma(y, logarithm, -product))
    size = exp(product) * where(abs(product) < 1000, 1 + error, 1)
    fractional, odd = intrinsic("floor", y) != y, intrinsic("floor", y / 2) * 2 != y
    signed = where(fractional, where(x == -math.inf, size, math.nan), where(odd, -size, size))
    return where((y == 0) | (x == 1), 1, where(x < 0, signed, size))
