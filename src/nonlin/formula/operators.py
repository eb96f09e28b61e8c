"""The one table of operators: how each is differentiated, typeset and computed on every target.

Rules are formulas in the arguments u, v and w, and in their derivatives du, dv and dw.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from nonlin.formula.splines import SPLINES
from nonlin.formula.tree import Node


@dataclass(frozen=True)
class Operator:
    """A row of the table.

    A target computes it by `infix` if there is one, else by its entry in `calls`, else by
    expanding `definition`, else by the function of the same name in its array library.
    """

    name: str
    derivative: str | Callable[[Sequence[Node], Sequence[Node]], Node]
    arity: int | None = 1  # None: any number of arguments
    infix: str = ""
    calls: Mapping[str, str] = field(default_factory=dict)
    definition: str | Callable[..., Node] = ""
    latex: str = ""  # the arguments go at "#"
    shown: str = ""  # the textbook spelling, typeset in its place
    aliases: tuple[str, ...] = ()
    breaks: tuple[str, ...] = ()  # it is smooth except where one of these is zero
    rising: bool = False  # defined everywhere, and never falls as any argument rises
    extended: str = ""  # for `wide`, if its result or argument may be past a float's range
    for_autograd: str = ""  # for exported code, if autograd would get the usual spelling wrong


_AT_ZERO, _AT_A_TIE, _AT_INTEGERS = ("u",), ("u - v",), ("sin(3.141592653589793*u)",)


def _special(name: str) -> dict[str, str]:
    return {"numpy": f"special.{name}", "jax": f"special.{name}"}


def _in_pytorch(name: str) -> dict[str, str]:
    return dict.fromkeys(("torch", "autograd"), f"torch.{name}")


def _everywhere(name: str) -> dict[str, str]:
    return {target: f"{library}.{name}" for target, library in LIBRARIES.items()}


# The name under which each target's source imports its array library.
LIBRARIES = {
    "numpy": "np",
    "torch": "torch",
    "autograd": "torch",
    "jax": "jnp",
    "keras": "ops",
    "scalar": "scalars",
    "lanes": "lanes",
}

_ARITHMETIC = (
    Operator("add", "du + dv", 2, "+", rising=True),
    Operator("sub", "du - dv", 2, "-"),
    Operator("mul", "du*v + u*dv", 2, "*"),
    Operator("div", "du/v - u/v*dv/v", 2, "/", breaks=("v",)),  # v² would overflow too soon
    Operator("neg", "-du", 1, "-"),
    Operator(
        "pow", "v*du*u^(v - 1) + dv*(0 if u == 0 else u^v*log(u))", 2,
        calls={"keras": "ops.power"}, aliases=("power",), breaks=_AT_ZERO,
    ),
    Operator(
        "fma", "du*v + u*dv + dw", 3,
        calls={"lanes": "lanes.fma"}, definition="u*v + w", shown="u*v + w",
    ),
    Operator("pi", "0", 0, definition="3.141592653589793", latex=r"\pi"),
    Operator("square", "2*du*u", definition="u*u", shown="u^2"),
    Operator("sqrt", "du/(2*sqrt(u))", latex=r"\sqrt{#}", breaks=_AT_ZERO),
    Operator(
        "cbrt", "du/(3*cbrt(u)^2)",
        definition="sign(u)*abs(u)^(1/3)", latex=r"\sqrt[3]{#}", breaks=_AT_ZERO, rising=True,
    ),
    Operator("rsqrt", "-0.5*du*u^-1.5", definition="1/sqrt(u)", shown="1/sqrt(u)", breaks=_AT_ZERO),
)  # fmt: skip

# At a tie abs has slope 0, max and min the mean of both sides, and clip that of its argument.
_CHOICES = (
    Operator("lt", "0", 2, "<", latex="<", breaks=_AT_A_TIE),
    Operator("le", "0", 2, "<=", latex=r"\le", breaks=_AT_A_TIE),
    Operator("gt", "0", 2, ">", latex=">", breaks=_AT_A_TIE),
    Operator("ge", "0", 2, ">=", latex=r"\ge", breaks=_AT_A_TIE),
    Operator("eq", "0", 2, "==", latex="=", breaks=_AT_A_TIE),
    Operator("ne", "0", 2, "!=", latex=r"\ne", breaks=_AT_A_TIE),
    Operator("and", "0", 2, "&", latex=r"\text{ and }"),
    Operator("or", "0", 2, "|", latex=r"\text{ or }"),
    Operator("where", "where(u, dv, dw)", 3),
    Operator(
        "abs", "du*sign(u)",
        latex=r"\left|#\right|", aliases=("fabs", "absolute"), breaks=_AT_ZERO,
    ),
    Operator(
        "sign", "0", calls={"numpy": "np.sign", "jax": "jnp.sign", "autograd": "torch.sign"},
        definition="1 if u > 0 else -1 if u < 0 else u", aliases=("sgn",), breaks=_AT_ZERO,
    ),
    Operator("floor", "0", latex=r"\left\lfloor #\right\rfloor", breaks=_AT_INTEGERS),
    Operator(
        "ceil", "0",
        definition="-floor(-u)", latex=r"\left\lceil #\right\rceil", breaks=_AT_INTEGERS,
    ),
    Operator(
        "max", "dv if u < v else du if u > v else 0.5*(du + dv)", 2,
        calls=_everywhere("maximum"), latex=r"\max(#)", aliases=("maximum",),
        breaks=_AT_A_TIE, rising=True, extended="u if u > v or p != p else v",
    ),
    Operator(
        "min", "dv if u > v else du if u < v else 0.5*(du + dv)", 2,
        calls=_everywhere("minimum"), latex=r"\min(#)", aliases=("minimum",),
        breaks=_AT_A_TIE, rising=True, extended="u if u < v or p != p else v",
    ),
    Operator(
        "clip", "dw if u > w or v > w else dv if u < v else du", 3,
        definition="min(max(u, v), w)", aliases=("clamp",), breaks=("u - v", "u - w"),
        for_autograd="w if u > w or v > w else v if u < v else u",
    ),
    Operator(
        "relu", "0 if u <= 0 else du",
        calls=_in_pytorch("relu"), definition="max(u, 0)", breaks=_AT_ZERO, rising=True,
    ),
)  # fmt: skip

# Laplace's continued fraction for the tail of erfc.
_ERFC_FRACTION = "".join(f"max(p, 7) + {k / 2}/(" for k in range(1, 11)) + "max(p, 7)" + ")" * 10

_ELEMENTARY = (
    Operator("exp", "du*exp(u)", latex=r"\exp(#)", rising=True),
    Operator(
        "expm1", "du*exp(u)",
        shown="exp(u) - 1", rising=True, extended="exp(u) - 1 if p > 1 else expm1(min(p, 2))",
        for_autograd="exp(u) - 1 if u < -1 else expm1(u)",
    ),
    Operator("log", "du/u", latex=r"\ln(#)", aliases=("ln",), breaks=_AT_ZERO),
    Operator(
        "log1p", "du/(1 + u)",
        shown="log(1 + u)", breaks=("1 + u",), extended="log(1 + u) if p > 1 else log1p(p)",
    ),
    Operator(
        "log2", "du/(log(2)*u)", definition="log(u)/log(2)", latex=r"\log_2(#)", breaks=_AT_ZERO
    ),
    Operator(
        "log10", "du/(log(10)*u)",
        definition="log(u)/log(10)", latex=r"\log_{10}(#)", breaks=_AT_ZERO,
    ),
    Operator("sin", "du*cos(u)", latex=r"\sin(#)"),
    Operator("cos", "-du*sin(u)", latex=r"\cos(#)"),
    Operator("tan", "du/cos(u)^2", latex=r"\tan(#)", breaks=("cos(u)",)),
    Operator(
        "atan", "du/(1 + u^2)",
        calls={"keras": "ops.arctan"}, latex=r"\arctan(#)", aliases=("arctan",), rising=True,
    ),
    Operator(
        "sinh", "du*cosh(u)", latex=r"\sinh(#)",
        extended="0.5*(exp(u) - exp(-u)) if abs(p) > 1 else sinh(clip(p, -2, 2))",
    ),
    Operator("cosh", "du*sinh(u)", latex=r"\cosh(#)", extended="0.5*(exp(u) + exp(-u))"),
    Operator(
        "tanh", "du*sech(u)^2", latex=r"\tanh(#)", rising=True,
        for_autograd="tanh(u) if abs(u) < 1 else sign(u)*(1 - 2*sigmoid(-2*abs(u)))",
    ),
    Operator(
        "sech", "-du*sech(u)*tanh(u)", calls={"lanes": "lanes.sech"}, definition="1/cosh(u)",
        for_autograd="2*sqrt(sigmoid(2*u)*sigmoid(-2*u)) if abs(u) < 20 else 2*exp(-abs(u))",
    ),
    Operator(
        "sech2", "-2*du*sech2(u)*tanh(u)",
        calls={"lanes": "lanes.sech2"}, definition="1/(1 + sinh(u)^2)", shown="sech(u)^2",
        for_autograd="4*sigmoid(2*u)*sigmoid(-2*u)",
    ),
    Operator(
        "asinh", "du/hypot1(u)", calls={"keras": "ops.arcsinh"}, aliases=("arcsinh", "arsinh"),
        extended="asinh(p) if abs(p) < 1e18 else log(1 + 2*abs(u)) if p > 0"
        " else -log(1 + 2*abs(u))",
    ),
    Operator("erf", "2/sqrt(pi)*du*exp(-u^2)", calls=_special("erf"), rising=True),
    Operator(
        "erfc", "-2/sqrt(pi)*du*exp(-u^2)", calls=_special("erfc"),
        extended=f"exp(-u*p)*(1/sqrt(pi)/({_ERFC_FRACTION})) if p > 8 else erfc(p)",
    ),
)  # fmt: skip

# Each of these keeps its digits, and its slope's, where the textbook spelling loses them.
_STABLE = (
    Operator(
        "sigmoid", "du*sigmoid(u)*sigmoid(-u)",
        calls={**_in_pytorch("sigmoid"), "lanes": "lanes.sigmoid"}, definition="1/(1 + exp(-u))",
        for_autograd="1 - sigmoid(-u) if u > 0 else sigmoid(u)",
        latex=r"\sigma(#)", aliases=("sigma", "expit", "logistic"), rising=True,
    ),
    Operator(
        "softplus", "du*sigmoid(u)",
        calls={"lanes": "lanes.softplus", "autograd": "torch.nn.functional.softplus"},
        definition="relu(u) + log1p(exp(-abs(u)))", rising=True,
    ),
    Operator(
        "log1mexp", "du/expm1(u)",
        definition="log(-expm1(-u)) if u < log(2) else log1p(-exp(-u))", shown="log(1 - exp(-u))",
        breaks=_AT_ZERO,
    ),
    Operator(
        "normal_cdf", "du*normal_pdf(u)",
        calls={"lanes": "lanes.normal_cdf"}, definition="0.5*erfc(-sqrt(0.5)*u)",
        latex=r"\Phi(#)", aliases=("Phi", "ndtr"), rising=True,
    ),
    Operator(
        "normal_pdf", "-du*u*normal_pdf(u)",
        calls={"lanes": "lanes.normal_pdf"}, definition="0.3989422804014327*exp(-0.5*u*u)",
        latex=r"\varphi(#)", aliases=("phi",),
    ),
    Operator(
        "softsign", "du*(1 + abs(u))^-2",
        definition="u/(1 + abs(u)) if abs(u) != inf else sign(u)", shown="u/(1 + abs(u))",
        for_autograd="u/(1 + abs(u))",
        breaks=_AT_ZERO, rising=True,
    ),
    Operator(
        "hypot1", "du*isru(u)",
        definition="abs(u) if abs(u) > 1e9 else sqrt(1 + u*u)", shown="sqrt(1 + u^2)",
    ),
    Operator(
        "isru", "du*hypot1(u)^-3",
        definition="clip(u, -1e9, 1e9)/sqrt(1 + square(clip(u, -1e9, 1e9)))",
        shown="u/sqrt(1 + u^2)", rising=True,
    ),
    Operator(
        "squareplus", "du/(1 + squareplus(-u)^2)",
        definition="1/(hypot1(u/2) + abs(u/2)) if u < 0 else hypot1(u/2) + abs(u/2)",
        shown="(u + sqrt(u^2 + 4))/2", rising=True,
        for_autograd="2/(sqrt(u^2 + 4) - u) if u < 0 else (sqrt(u^2 + 4) + u)/2",
    ),
    Operator(
        "tanh_shrink", "du*tanh(u)^2",
        # Near 0: u minus the ninth convergent of Lambert's continued fraction for tanh.
        definition="u - tanh(u) if abs(u) > 1 else u*(u*u)"
        "*((11486475 + u*u*(810810 + u*u*(12870 + u*u*44)))"
        "/(34459425 + u*u*(16216200 + u*u*(945945 + u*u*(13860 + u*u*45)))))",
        shown="u - tanh(u)",
    ),
    Operator(
        "sine_ripple",
        "du*(sin(v*u) + cos(v*u))^2 + dv*(2*sin(v*u)*cos(v*u)*u - sin(v*u)^2/v)/v", 2,
        # Its two terms nearly cancel where it is flat, at v·u = −π/4.
        definition="(v*u + 0.5 - 0.5*cos(2*(v*u)))/v if -1.2 < v*u < -0.4"
        " else u + square(sin(v*u))/v",
        shown="u + sin(v*u)^2/v", for_autograd="u + sin(v*u)^2/v", breaks=("v",),
    ),
    Operator(
        "erf_softplus", "du*sigmoid(u)*exp(log(2/sqrt(pi)) - softplus(u)^2)",
        definition="erf(softplus(u))", shown="erf(softplus(u))", rising=True,
    ),
)  # fmt: skip

_SPLINES = (
    Operator(
        one.name, one.derivative, None, definition=one.definition,
        calls={} if one.order else dict.fromkeys(("torch", "autograd"), f"splines.{one.name}"),
    )
    for one in SPLINES
)  # fmt: skip

OPERATORS = {row.name: row for row in (*_ARITHMETIC, *_CHOICES, *_ELEMENTARY, *_STABLE, *_SPLINES)}
SYMMETRIC = ("add", "mul", "max", "min")

# Functions that are written out as they are read.
SHORTHANDS = {
    name: text
    for names, text in {
        "cot": "cos(u)/sin(u)", "sec": "1/cos(u)", "csc": "1/sin(u)",
        "coth": "1/tanh(u)", "csch": "1/sinh(u)", "exp2": "2^u", "logit": "log(u/(1 - u))",
        "asin arcsin": "atan(u/sqrt(1 - u^2))", "acos arccos": "2*atan(sqrt((1 - u)/(1 + u)))",
        "atanh arctanh artanh": "(log1p(u) - log1p(-u))/2",
        "acosh arccosh arcosh": "log(u + sqrt(u^2 - 1))",
    }.items()
    for name in names.split()
}  # fmt: skip
INVERSES = {name: f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}


def plain(name: str) -> str:
    """A name without what does not matter in it: case and underscores."""
    return name.replace("_", "").lower()


FUNCTIONS = {
    name: row
    for row in OPERATORS.values()
    if row.arity != 0 and not row.infix
    for name in (row.name, *row.aliases)
}
_BY_PLAIN_NAME = {plain(name): row for name, row in FUNCTIONS.items()}


def function_named(name: str) -> Operator | None:
    return FUNCTIONS.get(name) or _BY_PLAIN_NAME.get(plain(name))  # Phi is not phi
