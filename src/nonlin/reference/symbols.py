"""A definition, in LaTeX, of each symbol in an activation's equations that is not school maths."""

import re
from collections.abc import Sequence

from nonlin.catalogue import Activation
from nonlin.catalogue.learnable import ReadyMade
from nonlin.formula import Parameter, parse
from nonlin.formula.latex import symbol_latex
from nonlin.reference.wording import GLOSSARY

_IN_FORMULAS = GLOSSARY | {
    "relu": "max(x, 0)",
    "sech": "1/cosh(x)",
    "asinh": "log(x + sqrt(x^2 + 1))",
    "erfc": "1 - erf(x)",
    "sign": "-1 if x < 0 else 1 if x > 0 else 0",
}
_IN_LATEX = {
    r"\operatorname{erf}(x)": r"\frac{2}{\sqrt{\pi}} \int_0^x e^{-t^2}\,dt",
    r"\operatorname{clip}(x, a, b)": r"\min(\max(x, a), b)",
}
# By degree: the B-spline that is centred on 0, for knots that are 1 apart.
_B_SPLINES = {
    1: "max(1 - abs(x), 0)",
    3: "max(2 - abs(x), 0)^3/6 - 2*max(1 - abs(x), 0)^3/3",
}


def definitions(f: Activation, equations: Sequence[str]) -> list[str]:
    """Return what follows "where": the functions in the order of use, then the parameters."""
    known = {parse(f"{name}(x)").latex: parse(text).latex for name, text in _IN_FORMULAS.items()}
    known |= _IN_LATEX
    lines = list(equations)
    for line in lines:  # A definition may need another, so the list grows as it is read.
        for call in [call for call in known if _is_called(call, line)]:
            lines.append(f"{call} = {known.pop(call)}")
    return [*lines[len(equations) :], *_basis(f), *_parameters(f)]


def _is_called(call: str, latex: str) -> bool:
    name = re.escape(call.partition("(")[0])
    return bool(re.search(name + r"(\^\{2\})?(\\left)?\(", latex))


def _basis(f: Activation) -> list[str]:
    if not isinstance(f, ReadyMade) or not (found := re.search(r"B_\{k,(\d)\}", f.latex)):
        return []
    degree, span = int(found[1]), f.options["span"]
    middle = (f.options["knots"] - 1) / 2
    place = parse(f"{middle / span!r}*x + {middle + degree // 2}").latex.removeprefix(r"1\,")
    return [
        f"{found[0]}(x) = B({place} - k)",
        f"B(x) = {parse(_B_SPLINES[degree]).latex}",
        rf"k = 0, \dots, {len(f.parameters) - 1}",
        rf"f \text{{ follows its tangent for }} |x| > {span:g}",
    ]


def _parameters(f: Activation) -> list[str]:
    lines = {}
    for name, value in f.parameters.items():
        symbol = symbol_latex(name)
        if isinstance(f, ReadyMade) and (run := f"{name[0]}_k") in f.latex:
            lines[run] = rf"\text{{each }} {run} \text{{ is learned}}"
        elif isinstance(value, Parameter):
            lines[name] = rf"{symbol} \text{{ is learned, from }} {value.initial:g}"
        elif symbol in f.latex:
            lines[name] = rf"{symbol} {_equals(value)}"
    return list(lines.values())


def _equals(value: float) -> str:
    rounded = f"{value:.6g}"
    sign = "=" if float(rounded) == value else r"\approx"
    return sign + " " + re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", rounded)
