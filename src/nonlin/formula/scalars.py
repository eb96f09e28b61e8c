"""The primitive operators on Python floats, with IEEE results where `math` would raise."""

import math
import operator
from builtins import abs as abs
from collections.abc import Callable
from math import asinh as asinh
from math import atan as atan
from math import erf as erf
from math import erfc as erfc
from math import tanh as tanh
from operator import add as add
from operator import eq as eq
from operator import ge as ge
from operator import gt as gt
from operator import le as le
from operator import lt as lt
from operator import mul as mul
from operator import ne as ne
from operator import neg as neg
from operator import sub as sub

import numpy as np


def _never_raising(quick: Callable[..., float], ieee: np.ufunc) -> Callable[..., float]:
    def function(*args: float) -> float:
        try:
            return quick(*args)
        except (ArithmeticError, ValueError):
            with np.errstate(all="ignore"):
                return float(ieee(*args))

    return function


div = _never_raising(operator.truediv, np.divide)
pow = _never_raising(math.pow, np.power)
sqrt = _never_raising(math.sqrt, np.sqrt)
floor = _never_raising(lambda u: float(math.floor(u)), np.floor)
exp = _never_raising(math.exp, np.exp)
expm1 = _never_raising(math.expm1, np.expm1)
log = _never_raising(math.log, np.log)
log1p = _never_raising(math.log1p, np.log1p)
sin = _never_raising(math.sin, np.sin)
cos = _never_raising(math.cos, np.cos)
tan = _never_raising(math.tan, np.tan)
sinh = _never_raising(math.sinh, np.sinh)
cosh = _never_raising(math.cosh, np.cosh)


def maximum(u: float, v: float) -> float:
    return u if u > v or u != u else v


def minimum(u: float, v: float) -> float:
    return u if u < v or u != u else v


def where(condition: float, yes: float, no: float) -> float:
    return yes if condition else no


def redo(result: float, is_needed: bool, slower: Callable[..., float], *inputs: float) -> float:
    return slower(*inputs) if is_needed else result


PRIMITIVES: dict[str, Callable[..., float]] = {
    **vars(),
    "max": maximum,
    "min": minimum,
    "and": operator.mul,
    "or": maximum,
}
