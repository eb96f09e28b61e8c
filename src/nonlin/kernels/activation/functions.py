"""The library that a formula's "lanes" source calls. Each function is good to a few ULP.

Functions of one argument share work by repeating it: LLVM computes equal instructions once,
so σ(x) and σ(−x) cost one exponential and one division between them.
"""

import builtins
import math
from collections.abc import Callable

from nonlin.kernels.activation.functions_coefficients import ATAN, COS, ERF, ERFC, NORMAL_TAIL, SIN
from nonlin.kernels.activation.functions_exp import (
    FORMATS,
    decay,
    excess_and_half,
    horner,
    polynomial,
    small_log1p,
)
from nonlin.kernels.activation.functions_exp import exp as exp
from nonlin.kernels.activation.functions_exp import expm1 as expm1
from nonlin.kernels.activation.functions_exp import log as log
from nonlin.kernels.activation.functions_exp import log1p as log1p
from nonlin.kernels.activation.functions_exp import pow as pow
from nonlin.kernels.activation.redo import redo
from nonlin.kernels.vector.flow import loop
from nonlin.kernels.vector.lanes import Lanes, Operand, greater, intrinsic, lesser
from nonlin.kernels.vector.lanes import fma as fma
from nonlin.kernels.vector.lanes import where as where
from nonlin.kernels.vector.linking import linked
from nonlin.kernels.vector.memory import Pointer

abs = builtins.abs

# The largest argument for which the parts of π/2 have exact multiples, and the parts.
_HALF_PI = {
    "float32": (
        6000.0,
        (1.5703125, 4.837512969970703e-4, 7.549533620476723e-8, 2.5633440682570896e-12),
    ),
    "float64": (1e6, (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)),
}


class _Number(Lanes):
    """Lanes that are known not to be NaN."""


def number(x: Lanes, position: int) -> Lanes:
    """One of the formula's numbers, in x's type and width."""
    return _Number(x.like(linked(x.dtype, position)).ir)


def sqrt(x: Lanes) -> Lanes:
    return intrinsic("sqrt", x)


def floor(x: Lanes) -> Lanes:
    return intrinsic("floor", x)


def maximum(a: Operand, b: Operand) -> Lanes:
    return _extreme(greater, a, b)


def minimum(a: Operand, b: Operand) -> Lanes:
    return _extreme(lesser, a, b)


def _extreme(choose: Callable[[Operand, Operand], Lanes], a: Operand, b: Operand) -> Lanes:
    """NaN if either is; one instruction if either is a number."""
    if type(a) is not Lanes:
        return choose(a, b)
    return where(a != a, a, choose(a, b)) if type(b) is Lanes else choose(b, a)


def _with_sign(size: Lanes, x: Lanes) -> Lanes:
    return intrinsic("copysign", size, x)


def sigmoid(x: Lanes) -> Lanes:
    e = decay(-abs(x))
    upper = 1 / (1 + e)
    return where(x < 0, e * upper, upper)


def softplus(x: Lanes) -> Lanes:
    return greater(x, 0) + small_log1p(decay(-abs(x)))


def tanh(x: Lanes) -> Lanes:
    excess, half = excess_and_half(-2 * abs(x))
    e = fma(half, excess, half - 0.5)  # (exp − 1)/2
    return _with_sign(e / (e + 1), x)


def sech(x: Lanes) -> Lanes:
    e = decay(-abs(x))
    return (e + e) / fma(e, e, 1)


def sech2(x: Lanes) -> Lanes:
    excess, half = excess_and_half(-2 * abs(x))  # shared with tanh, if the kernel has both
    e = fma(half, excess, half)  # exp/2
    return (e + e) / fma(e, e + 1, 0.25)


def sinh(x: Lanes) -> Lanes:
    e, root = expm1(abs(x)), exp(0.5 * abs(x))
    return _with_sign(where(abs(x) > 40, 0.5 * root * root, 0.5 * (e + e / (e + 1))), x)


def cosh(x: Lanes) -> Lanes:
    e, root = exp(abs(x)), exp(0.5 * abs(x))
    return where(abs(x) > 40, 0.5 * root * root, fma(e, 0.5, 0.5 / e))


def asinh(x: Lanes) -> Lanes:
    z = abs(x)
    huge = z > 1e9
    size = log1p(where(huge, z - 1, z + z * z / (1 + sqrt(fma(z, z, 1)))))
    return _with_sign(where(huge, size + math.log(2), size), x)


def _gaussian(x: Lanes) -> Lanes:
    return decay(-0.5 * x * x)


def normal_pdf(x: Lanes) -> Lanes:
    return _gaussian(x) * (1 / math.sqrt(math.tau))


def normal_cdf(x: Lanes) -> Lanes:
    z = lesser(abs(x), 40)
    t = 1 / (z + 4)
    tail = _gaussian(x) * (t * horner(z * t, (*NORMAL_TAIL[x.dtype], 2)))
    return where(x < 0, tail, 1 - tail)


def _erfc_of_size(x: Lanes) -> Lanes:
    """erfc(|x|). A second division makes it more exact than `normal_cdf`."""
    z = lesser(40, abs(x))
    q, square = z / (z + 3), z * z
    excess = q * polynomial(q, ERFC)
    excess = fma(1 + excess, fma(-z, z, square), excess)  # makes up for the square's rounding
    gaussian = decay(-square)
    return fma(gaussian, excess, gaussian) / fma(z, 2, 1)


def erf(x: Lanes) -> Lanes:
    near = fma(x, polynomial(x * x, ERF), x)
    return where(abs(x) < 1, near, _with_sign(1 - _erfc_of_size(x), x))


def erfc(x: Lanes) -> Lanes:
    tail = _erfc_of_size(x)
    return where(x < 0, 2 - tail, tail)


def atan(x: Lanes) -> Lanes:
    far = abs(x) > 1
    s = where(far, 1 / abs(x), abs(x))
    angle = fma(s * (s * s), polynomial(s * s, ATAN), s)
    return _with_sign(where(far, math.pi / 2 - angle, angle), x)


def sin(x: Lanes) -> Lanes:
    return _wave(x, "sin")


def cos(x: Lanes) -> Lanes:
    return _wave(x, "cos")


def tan(x: Lanes) -> Lanes:
    return sin(x) / cos(x)


def _wave(x: Lanes, name: str) -> Lanes:
    form, (largest, parts) = FORMATS[x.dtype], _HALF_PI[x.dtype]
    shifter = 1.5 * 2**form.fraction_bits
    shifted = fma(x, 2 / math.pi, shifter)
    quadrant = shifted.view(form.integer) + int(name == "cos")
    r = x
    for part in parts:
        r = fma(shifted - shifter, -part, r)
    sine = fma(r * (r * r), polynomial(r * r, SIN), r)
    cosine = fma(r * r, polynomial(r * r, COS), 1)
    size = where((quadrant & 1) == 0, sine, cosine)
    result = where((quadrant & 2) == 0, size, -size)

    def in_the_c_library(row: Pointer) -> None:
        for lane in loop(0, row.width):
            row[lane] = intrinsic(name, row[lane])

    return redo(result, abs(x) > largest, in_the_c_library, x)
