"""Textbook spellings are computed in forms that keep their digits."""

import mpmath
import pytest

from nonlin import get

NAMES = {
    name: getattr(mpmath, name) for name in ["exp", "log", "tanh", "cosh", "cos", "erf", "sqrt"]
}
NAMES |= {"sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)), "Phi": mpmath.ncdf}


@pytest.mark.parametrize(
    "text",
    [
        "log(1 + exp(x))", "log(exp(3*x) + 1)/3", "x - log(1 + exp(x))", "log(1 + exp(x)) - x",
        "max(x, 0) + log(1 + exp(-abs(x)))", "log(1 - exp(-abs(x)))", "log(1/(1 + exp(-x)))",
        "1/(1 + exp(-x))", "x/(exp(-2*x) + 1)", "exp(x)/(1 + exp(x))", "x*exp(x)/(1 + exp(x))",
        "(1 + exp(-x))**-1", "1 - sigmoid(x)", "sigmoid(x) - 0.5",
        "exp(x) - 1", "-1 + exp(x)", "1 - exp(-x)", "2*exp(x) - 2", "x + exp(x) - 1",
        "(exp(x) - exp(-x))/(exp(x) + exp(-x))", "(exp(2*x) - 1)/(exp(2*x) + 1)",
        "(1 - exp(-x))/(1 + exp(-x))", "2/(1 + exp(-2*x)) - 1",
        "1 + tanh(x)", "0.5 + 0.5*tanh(x)", "1 - tanh(x)", "1 - tanh(x)**2", "x - tanh(x)",
        "log(cosh(x))", "1 - cos(x)", "log(1 + x*x)",
        "0.5*x*(1 + erf(x/sqrt(2)))", "1 - erf(x)", "0.5 + 0.5*erf(x)", "1 - Phi(x)",
        "x/(1 + abs(x))", "x/sqrt(1 + x**2)", "sqrt(x**2 + 1) - 1", "x + sqrt(x*x + 1)",
        "(x + sqrt(x**2 + 4))/2", "log(x + sqrt(x**2 + 1))", "x*tanh(log(1 + exp(x)))",
    ],
)  # fmt: skip
def test_values_and_slopes_near_zero_and_in_the_tails(text):
    f = get(text)

    def exact(x):
        return eval(text, {**NAMES, "x": x})

    with mpmath.workdps(250):
        for x in -120.0, -15.0, -0.7, -1e-9, 1e-9, 0.7, 15.0, 120.0:
            step = mpmath.mpf(10) ** -30
            slope = (exact(x + step) - exact(x - step)) / (2 * step)
            assert f(x) == pytest.approx(float(exact(mpmath.mpf(x))), rel=1e-12, abs=1e-200)
            assert f.derivative(x) == pytest.approx(float(slope), rel=1e-12, abs=1e-200)


def test_the_sigmoids_slope_typed_out_does_not_overflow():
    assert get("exp(-x)/(1 + exp(-x))^2")(-500.0) == pytest.approx(7.12457640674e-218, 1e-11, 0)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("x/(1 + e^-x)", r"\frac{x}{1 + e^{-x}}"),
        ("α x - 2(x + 1); α=2", r"\alpha\,x - 2\,(x + 1)"),
        ("(x + 1)^2 + tanh(x)^2", r"(x + 1)^{2} + \tanh^{2}(x)"),
        ("expm1(x)*my_scale; my_scale=2", r"\left(e^{x} - 1\right)\,\mathrm{my}_{scale}"),
        ("1e-7*|x|", r"1 \cdot 10^{-7}\,\left|x\right|"),
        (
            "x if 0 <= x < 1 else 0",
            r"\begin{cases} x & \text{if } 0 \le x < 1 \\ 0 & \text{otherwise} \end{cases}",
        ),
    ],
)
def test_latex_shows_what_was_typed(text, latex):
    assert get(text).latex == latex
