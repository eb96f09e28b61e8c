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


def _special(name: str) -> dict[str, str]:
    return {"numpy": f"special.{name}", "jax": f"special.{name}"}


def _everywhere(name: str) -> dict[str, str]:
    return {target: f"{library}.{name}" for target, library in LIBRARIES.items()}


# The name under which each target's source imports its array library.
LIBRARIES = {
    "numpy": "np",
    "torch": "torch",
    "jax": "jnp",
    "keras": "ops",
    "scalar": "scalars",
    "lanes": "lanes",
}

_ARITHMETIC = (
    Operator("add", "du + dv", 2, "+"),
    Operator("sub", "du - dv", 2, "-"),
    Operator("mul", "du*v + u*dv", 2, "*"),
    Operator("div", "du/v - u/v*dv/v", 2, "/"),  # v² would overflow long before the result
    Operator("neg", "-du", 1, "-"),
    Operator(
        "pow", "v*du*u^(v - 1) + dv*(0 if u == 0 else u^v*log(u))", 2,
        calls={"keras": "ops.power"}, aliases=("power",),
    ),
    Operator(
        "fma", "du*v + u*dv + dw", 3,
        calls={"lanes": "lanes.fma"}, definition="u*v + w", shown="u*v + w",
    ),
    Operator("pi", "0", 0, definition="3.141592653589793", latex=r"\pi"),
    Operator("square", "2*du*u", definition="u*u", shown="u^2"),
    Operator("sqrt", "du/(2*sqrt(u))", latex=r"\sqrt{#}"),
    Operator("rsqrt", "-0.5*du*u^-1.5", definition="1/sqrt(u)", shown="1/sqrt(u)"),
)  # fmt: skip

# At a tie abs has slope 0, max and min the mean of both sides, and clip that of its argument.
_CHOICES = (
    Operator("lt", "0", 2, "<", latex="<"),
    Operator("le", "0", 2, "<=", latex=r"\le"),
    Operator("gt", "0", 2, ">", latex=">"),
    Operator("ge", "0", 2, ">=", latex=r"\ge"),
    Operator("eq", "0", 2, "==", latex="="),
    Operator("ne", "0", 2, "!=", latex=r"\ne"),
    Operator("and", "0", 2, "&", latex=r"\text{ and }"),
    Operator("or", "0", 2, "|", latex=r"\text{ or }"),
    Operator("where", "where(u, dv, dw)", 3),
    Operator("abs", "du*sign(u)", latex=r"\left|#\right|", aliases=("fabs", "absolute")),
    Operator(
        "sign", "0", calls={"numpy": "np.sign", "jax": "jnp.sign"},
        definition="1 if u > 0 else -1 if u < 0 else u", aliases=("sgn",),
    ),
    Operator("floor", "0", latex=r"\left\lfloor #\right\rfloor"),
    Operator("ceil", "0", definition="-floor(-u)", latex=r"\left\lceil #\right\rceil"),
    Operator(
        "max", "dv if u < v else du if u > v else 0.5*(du + dv)", 2,
        calls=_everywhere("maximum"), latex=r"\max(#)", aliases=("maximum",),
    ),
    Operator(
        "min", "dv if u > v else du if u < v else 0.5*(du + dv)", 2,
        calls=_everywhere("minimum"), latex=r"\min(#)", aliases=("minimum",),
    ),
    Operator(
        "clip", "dw if u > w or v > w else dv if u < v else du", 3,
        definition="min(max(u, v), w)", aliases=("clamp",),
    ),
    Operator("relu", "0 if u <= 0 else du", calls={"torch": "torch.relu"}, definition="max(u, 0)"),
)  # fmt: skip

_ELEMENTARY = (
    Operator("exp", "du*exp(u)", latex=r"\exp(#)"),
    Operator("expm1", "du*exp(u)", shown="exp(u) - 1"),
    Operator("log", "du/u", latex=r"\ln(#)", aliases=("ln",)),
    Operator("log1p", "du/(1 + u)", shown="log(1 + u)"),
    Operator("log2", "du/(log(2)*u)", definition="log(u)/log(2)", latex=r"\log_2(#)"),
    Operator("log10", "du/(log(10)*u)", definition="log(u)/log(10)", latex=r"\log_{10}(#)"),
    Operator("sin", "du*cos(u)", latex=r"\sin(#)"),
    Operator("cos", "-du*sin(u)", latex=r"\cos(#)"),
    Operator("tan", "du/cos(u)^2", latex=r"\tan(#)"),
    Operator(
        "atan", "du/(1 + u^2)",
        calls={"keras": "ops.arctan"}, latex=r"\arctan(#)", aliases=("arctan",),
    ),
    Operator("sinh", "du*cosh(u)", latex=r"\sinh(#)"),
    Operator("cosh", "du*sinh(u)", latex=r"\cosh(#)"),
    Operator("tanh", "du*sech(u)^2", latex=r"\tanh(#)"),
    Operator("sech", "-du*sech(u)*tanh(u)", calls={"lanes": "lanes.sech"}, definition="1/cosh(u)"),
    Operator(
        "sech2", "-2*du*sech(u)^2*tanh(u)",
        calls={"lanes": "lanes.sech2"}, definition="1/(1 + sinh(u)^2)", shown="sech(u)^2",
    ),
    Operator("asinh", "du/hypot1(u)", calls={"keras": "ops.arcsinh"}, aliases=("arcsinh",)),
    Operator("erf", "2/sqrt(pi)*du*exp(-u^2)", calls=_special("erf")),
    Operator("erfc", "-2/sqrt(pi)*du*exp(-u^2)", calls=_special("erfc")),
)  # fmt: skip

# Each of these keeps its digits, and its slope's, where the textbook spelling loses them.
_STABLE = (
    Operator(
        "sigmoid", "du*sigmoid(u)*sigmoid(-u)",
        calls={"torch": "torch.sigmoid", "lanes": "lanes.sigmoid"}, definition="1/(1 + exp(-u))",
        latex=r"\sigma(#)", aliases=("sigma", "expit", "logistic"),
    ),
    Operator(
        "softplus", "du*sigmoid(u)",
        calls={"lanes": "lanes.softplus"}, definition="relu(u) + log1p(exp(-abs(u)))",
    ),
    Operator(
        "log1mexp", "du/expm1(u)",
        definition="log(-expm1(-u)) if u < log(2) else log1p(-exp(-u))", shown="log(1 - exp(-u))",
    ),
    Operator(
        "normal_cdf", "du*normal_pdf(u)",
        calls={"lanes": "lanes.normal_cdf"}, definition="0.5*erfc(-sqrt(0.5)*u)",
        latex=r"\Phi(#)", aliases=("Phi", "ndtr"),
    ),
    Operator(
        "normal_pdf", "-du*u*normal_pdf(u)",
        calls={"lanes": "lanes.normal_pdf"}, definition="0.3989422804014327*exp(-0.5*u*u)",
        latex=r"\varphi(#)", aliases=("phi",),
    ),
    Operator(
        "softsign", "du*(1 + abs(u))^-2",
        definition="u/(1 + abs(u)) if abs(u) != inf else sign(u)", shown="u/(1 + abs(u))",
    ),
    Operator(
        "hypot1", "du*isru(u)",
        definition="abs(u) if abs(u) > 1e9 else sqrt(1 + u*u)", shown="sqrt(1 + u^2)",
    ),
    Operator(
        "isru", "du*hypot1(u)^-3",
        definition="clip(u, -1e9, 1e9)/sqrt(1 + square(clip(u, -1e9, 1e9)))",
        shown="u/sqrt(1 + u^2)",
    ),
    Operator(
        "squareplus", "du/(1 + squareplus(-u)^2)",
        definition="1/(hypot1(u/2) + abs(u/2)) if u < 0 else hypot1(u/2) + abs(u/2)",
        shown="(u + sqrt(u^2 + 4))/2",
    ),
    Operator(
        "tanh_shrink", "du*tanh(u)^2",
        # Near 0: u minus the ninth convergent of Lambert's continued fraction for tanh.
        definition="u - tanh(u) if abs(u) > 1 else u*(u*u)"
        "*((11486475 + u*u*(810810 + u*u*(12870 + u*u*44)))"
        "/(34459425 + u*u*(16216200 + u*u*(945945 + u*u*(13860 + u*u*45)))))",
        shown="u - tanh(u)",
    ),
)  # fmt: skip

_SPLINES = (Operator(one.name, one.derivative, None, definition=one.definition) for one in SPLINES)

OPERATORS = {row.name: row for row in (*_ARITHMETIC, *_CHOICES, *_ELEMENTARY, *_STABLE, *_SPLINES)}
SYMMETRIC = ("add", "mul", "max", "min")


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
