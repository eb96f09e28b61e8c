"""An activation in plain text, as `nonlin show` and the pages word it."""

from nonlin.catalogue import Activation
from nonlin.catalogue.learnable import ReadyMade
from nonlin.formula import Parameter, Value, walk
from nonlin.formula.latex import as_in_a_textbook
from nonlin.formula.printing import number_text, to_text

_LONGEST_DERIVATIVE = 3000  # operations and operands; shared parts multiply when written out
_MOST_COEFFICIENTS = 5
GLOSSARY = {
    "sigmoid": "1/(1 + exp(-x))",
    "softplus": "log(1 + exp(x))",
    "normal_cdf": "(1 + erf(x/sqrt(2)))/2",
    "normal_pdf": "exp(-x^2/2)/sqrt(2*pi)",
}


def equation_texts(f: Activation) -> tuple[str, str]:
    """Return the formula and its derivative as they could be typed."""
    formula, derivative = f.equation.tree, f.equation.derivative().tree
    if derivative.size > _LONGEST_DERIVATIVE:
        return to_text(formula), "too long to write out; see the code"
    return to_text(formula), to_text(as_in_a_textbook(derivative))


def glossary(f: Activation) -> dict[str, str]:
    """Define the functions in the two equations that a reader may not know."""
    used = {node.op for node in walk(f.equation.tree, f.equation.derivative().tree)}
    return {f"{name}(x)": text for name, text in GLOSSARY.items() if name in used}


def latex_equations(f: Activation) -> tuple[str, str]:
    return f"f(x) = {f.latex}", f"f'(x) = {f.derivative_latex}"


def parameter_texts(f: Activation) -> dict[str, str]:
    """Describe each parameter. A fitted function has its options in place of every coefficient."""
    if not isinstance(f, ReadyMade) or len(f.parameters) <= _MOST_COEFFICIENTS:
        return {name: _value_text(value) for name, value in f.parameters.items()}
    first, *_, last = f.parameters
    options = f.options | {"start": f.options["start"].spec}
    texts = {name: f"{v:g}" if isinstance(v, float) else str(v) for name, v in options.items()}
    return texts | {f"{first} … {last}": f"{len(f.parameters)} coefficients, learned"}


def _value_text(value: Value) -> str:
    if not isinstance(value, Parameter):
        return number_text(value)
    bounds = {"at least": value.low, "at most": value.high}
    limits = [f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None]
    how = "learned per channel" if value.per_channel else "learned"
    return ", ".join([f"{how}, from {value.initial:g}", *limits])
