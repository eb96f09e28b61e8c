"""The vector functions against mpmath and the C library, however ill-conditioned the point."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from catalogue.exact import Exact, capped, cdf, mp, points

from nonlin.formula import parse, scalars
from nonlin.kernels.activation import elementwise, functions_coefficients

SPECIAL = [0, 1e-42, 1, 2, 3, 0.5, 1e30, np.inf, np.nan]
FUNCTIONS = {
    "exp": lambda x: mp.exp(capped(x)),
    "expm1": lambda x: mp.expm1(capped(x)),
    "log": lambda x: mp.log(x) if x > 0 else mp.nan,
    "log1p": lambda x: mp.log1p(x) if x > -1 else mp.nan,
    "sin": mp.sin,
    "cos": mp.cos,
    "tan": mp.tan,
    "atan": mp.atan,
    "sinh": lambda x: mp.sinh(capped(x)),
    "cosh": lambda x: mp.cosh(capped(x)),
    "tanh": lambda x: mp.tanh(capped(x)),
    "sech": lambda x: mp.sech(capped(x)),
    "asinh": mp.asinh,
    "erf": lambda x: mp.erf(capped(x, 100)),
    "erfc": lambda x: 2 * cdf(-mp.sqrt(2) * x),
}
QUICK = {("log", "float32"), ("sin", "float32"), ("erfc", "float64"), ("exp", "float64")}


def in_kernel(text, x):
    out = np.empty_like(x)
    elementwise.forward(parse(text), x.dtype.name, x, out, x.size)
    return out


def special(dtype):
    return np.array([*SPECIAL, *np.negative(SPECIAL)], dtype)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        pytest.param(name, dtype, marks=() if (name, dtype) in QUICK else pytest.mark.heavy)
        for name in FUNCTIONS
        for dtype in ("float32", "float64")
    ],
)
def test_accuracy_and_special_values(name, dtype):
    reference = Exact(FUNCTIONS[name], points(dtype, 40))
    # Only erfc gets an allowance, of at most 1: in its tail the condition number is over 100.
    reference.condition = np.minimum(reference.condition, 1 if name == "erfc" else 0)
    error, at = reference.worst(in_kernel(f"{name}(x)", reference.x))
    assert error <= 4, at
    right = [parse(f"{name}(x)").functions("scalar").value(x) for x in special(dtype).tolist()]
    np.testing.assert_allclose(
        in_kernel(f"{name}(x)", special(dtype)), right, rtol=1e-6, atol=1e-37
    )


@pytest.mark.heavy
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("text", ["x^1.25", "x^-21", "x^20", "2^x", "x^x"])
def test_powers(text, dtype):
    x = np.concatenate([points(dtype, 40), special(dtype)[1:9], special(dtype)[10:]])
    base, exponent = (
        x.tolist() if part == "x" else [float(part)] * x.size for part in text.split("^")
    )
    with np.errstate(over="ignore"):
        right = np.array(list(map(scalars.pow, base, exponent))).astype(dtype)
    tolerance = np.finfo(dtype).eps * 3 * (1 + np.minimum(np.abs(np.nan_to_num(exponent)), 1000))
    close = np.isclose(
        in_kernel(text, x), right, tolerance, np.finfo(dtype).tiny * 4, equal_nan=True
    )
    assert close.all(), x[~close]


@pytest.mark.heavy
def test_the_coefficients_are_those_that_the_script_writes():
    script = Path(__file__).parents[2] / "scripts" / "fit_polynomials.py"
    written = subprocess.check_output([sys.executable, "-X", "utf8", script], encoding="utf-8")
    assert written == Path(functions_coefficients.__file__).read_text(encoding="utf-8")
