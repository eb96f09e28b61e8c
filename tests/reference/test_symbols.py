import re

import numpy as np
import pytest

import nonlin
from nonlin.reference.pages import typeset
from nonlin.reference.symbols import definitions
from nonlin.reference.wording import latex_equations

SCHOOL = r"""
    \\(frac|sqrt|left|right|cdot|dots|approx|[lgn]e|pi|sum|int|min|max|ln|exp|(arc)?(sin|cos|tan)h?)(?![a-z])
    | \\(begin|end)\{cases\} | \\text\{.*?\} | \\\\
"""
SYMBOL = r"\\(?:operatorname|mathrm)\{.*?\}|\\[A-Za-z]+|[A-Za-z]"
OWN = [
    "erfc(a*x) + sign(x)*b; a=learn(2); b=1e-9",
    "asinh(x)*sigma*sigmoid(x); sigma=1/3",
    "sinc(x) + cbrt(x) + coth(x) + atanh(x)*asin(x) + acosh(x)",
]


def symbols_in(latex):
    latex = re.sub(r"_(\{.*?\}|k)", "", re.sub(SCHOOL, " ", latex, flags=re.X))
    return set(re.findall(SYMBOL, latex))


@pytest.mark.parametrize("spec", [*nonlin.names(), *OWN])
def test_every_symbol_is_defined(spec):
    f = nonlin.get(spec)
    lines = definitions(f, latex_equations(f))
    assert all(typeset(line, block=True) for line in lines)
    defined = symbols_in(" ".join(re.split(r"=|\\approx|\\text\{ is", line)[0] for line in lines))
    used = symbols_in(" ".join([*latex_equations(f), *lines]))
    assert used - defined <= set("fxedtk")  # The last three are those of sums and integrals.


@pytest.mark.parametrize(
    "spec",
    [
        "linear_spline",
        "linear_spline(start=tanh, knots=4, span=3)",
        "cubic_spline",
        "narrow_spline",
    ],
)
def test_the_printed_basis_adds_up_to_the_spline(spec):
    f = nonlin.get(spec)
    placed, basis, _, outside, _ = definitions(f, latex_equations(f))
    place = nonlin.get(re.search(r"= B\((.*) - k\)", placed)[1])
    basis = nonlin.get(basis.removeprefix("B(x) = "))
    span = float(outside.rpartition(">")[2])
    x = np.linspace(-span, span, 41)
    terms = [c.initial * basis(place(x) - k) for k, c in enumerate(f.parameters.values())]
    np.testing.assert_allclose(sum(terms), f(x), atol=1e-7)
    for edge in (-span, span):
        assert f(3 * edge) == pytest.approx(
            f(edge) + 2 * edge * f.derivative(edge * (1 - 1e-9)), abs=1e-6
        )
