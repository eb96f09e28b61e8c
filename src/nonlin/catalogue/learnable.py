"""Ready-made learnable activations, named with options: `cubic_spline(start=gelu, knots=9)`."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from nonlin.catalogue import learnable_shapes as shapes
from nonlin.catalogue.activation import Activation
from nonlin.catalogue.families import LIBRARY
from nonlin.errors import NonlinError, suggest
from nonlin.formula import Formula, Parameter, Value
from nonlin.formula.lexer import tokenize
from nonlin.formula.operators import plain
from nonlin.formula.printing import number_text
from nonlin.formula.reader import read
from nonlin.formula.statements import lone_call

MAX_KNOTS = 129

_NUMBERS: dict[str, tuple[str, Callable[[float], bool]]] = {
    "knots": (f"a whole number from 2 to {MAX_KNOTS}", lambda n: n in range(2, MAX_KNOTS + 1)),
    "span": ("a number from 0.01 to 1000", lambda n: 0.01 <= n <= 1000),
    "smoothness": ("a number, 0 or more", lambda n: 0 <= n < math.inf),
    "per_channel": ("True or False", lambda n: n in (0, 1)),
}
_COMMON = {"span": 4, "per_channel": False}
_SPLINE = {"smoothness": 0, **_COMMON}

Get: TypeAlias = Callable[[Any], Activation]  # `nonlin.get`, which reads the option `start`


@dataclass(frozen=True)
class ReadyMadeKind:
    """One ready-made function. Formulas can call it, with its default options."""

    name: str
    shape: Callable[..., shapes.Shape]
    options: Mapping[str, Any]
    note: str
    latex: str = ""
    aliases: tuple[str, ...] = ()
    lowest: Mapping[str, float] = field(default_factory=dict)
    defaults: Mapping[str, Value] = field(default_factory=dict)

    def parameter_named(self, name: str) -> str:
        raise NonlinError(f"{self.name} takes options only by itself, not inside a formula.")

    def formula(self, values: Mapping[str, Value]) -> Formula:
        return ReadyMade(self, {}, _default_start).formula


KINDS = (
    ReadyMadeKind(
        "learnable_spline",
        shapes.paper_spline,
        {"start": "spline", **_COMMON},
        "The paper's spline with its curvature below zero, its knee and its last slope learned.",
        lowest={"knee": 0.0},
    ),
    ReadyMadeKind(
        "linear_spline",
        shapes.linear_spline,
        {"start": "relu", "knots": 17, **_SPLINE},
        "Straight pieces between evenly spaced knots, with the value at each knot learned.",
        r"\sum_k c_k\,B_{k,1}(x)",
    ),
    ReadyMadeKind(
        "cubic_spline",
        shapes.cubic_spline,
        {"start": "gelu", "knots": 9, **_SPLINE},
        "A learned cubic B-spline on evenly spaced knots, which follows its tangent outside them.",
        r"\sum_k c_k\,B_{k,3}(x)",
    ),
    ReadyMadeKind(
        "narrow_spline",
        shapes.cubic_spline,
        {"start": "4*x*normal_cdf(4*x)/4", "knots": 9, **_SPLINE, "span": 1},  # gelu(4x)/4
        "A learned cubic B-spline with all its knots in [−1, 1], which starts as a sharp GELU.",
        r"\sum_k c_k\,B_{k,3}(x)",
    ),
    ReadyMadeKind(
        "rational",
        shapes.rational,
        {"start": "gelu", **_COMMON},
        "A learned Padé approximant. Its denominator is at least 1, so it has no poles.",
        r"\frac{\sum_{k=0}^{5} p_k x^k}{1 + \left|\sum_{k=1}^{4} q_k x^k\right|}",
        aliases=("pade", "pau"),
    ),
)
LEARNABLE = {plain(name): kind for kind in KINDS for name in (kind.name, *kind.aliases)}


class ReadyMade(Activation):
    """An activation whose formula and initial values follow from its `options`."""

    def __init__(self, kind: ReadyMadeKind, options: Mapping[str, Any], get: Get) -> None:
        self._kind, self._get = kind, get
        given = {**kind.options, **options}
        self.options = {name: _checked(kind, name, value, get) for name, value in given.items()}
        shaping = self.options.keys() & {"start", "span", "knots"}
        text, initial = kind.shape(**{name: self.options[name] for name in shaping})
        # Rounded, so that the last digits of a fit do not differ between machines.
        learned = {
            name: Parameter(
                name, float(f"{round(value, 12):.7g}") + 0.0, kind.lowest.get(name),
                per_channel=self.options["per_channel"],
            )
            for name, value in initial.items()
        }  # fmt: skip
        super().__init__(read(text, given=learned).formula)

    @cached_property
    def spec(self) -> str:
        options = self.options | {"start": self.options["start"].spec}
        changed = [
            f"{name}={number_text(value) if isinstance(value, float) else value}"
            for name, value in options.items()
            if value != self._kind.options[name]
        ]
        return self._kind.name + (f"({', '.join(changed)})" if changed else "")

    @property
    def fingerprint(self) -> str:
        return super().fingerprint + (f"; smoothness={self.smoothness}" if self.smoothness else "")

    @property
    def name(self) -> str:
        return self._kind.name

    @property
    def aliases(self) -> tuple[str, ...]:
        return self._kind.aliases

    @property
    def note(self) -> str:
        return self._kind.note

    @property
    def family(self) -> str:
        return "learnable"

    @property
    def latex(self) -> str:
        return self._kind.latex or super().latex

    @property
    def derivative_latex(self) -> str:
        return rf"\frac{{d}}{{dx}} {self.latex}" if self._kind.latex else super().derivative_latex

    @property
    def smoothness(self) -> float:
        return float(self.options.get("smoothness", 0))

    def penalty(self, coefficients: Any) -> Any:
        """`smoothness` times ∫f″², from second differences of an array [coefficient, channel]."""
        step = 2 * self.options["span"] / (self.options["knots"] - 1)
        bends = coefficients[2:] - 2 * coefficients[1:-1] + coefficients[:-2]
        return self.smoothness / step**3 * (bends**2).sum(0).mean()

    def with_parameters(self, /, **values: Any) -> Activation:
        """The same function with other options, or with other values for its parameters."""
        return _made(self._kind, self.options | values, self._get)

    def __reduce__(self) -> tuple[Any, ...]:
        return ReadyMade, (self._kind, self.options, self._get), {"_label": self._label}


def ready_made(text: str, get: Get) -> Activation | None:
    """The activation, if the text is just one of these names with its options and any label."""
    if not (call := lone_call(text, LEARNABLE)):
        return None
    kind, options = LEARNABLE[call.name], {}
    for name, value in call.arguments:
        if name.lower() in options:
            raise NonlinError(f"{kind.name} is given {name!r} twice.")
        if name:
            options[name.lower()] = value
        elif value != "x":
            if any(token.text == "x" for token in tokenize(value)):
                return None  # a call inside a formula
            raise NonlinError(f"{kind.name} takes options by name, as in {kind.name}(start=gelu).")
    return _made(kind, options, get).with_label(call.label or text)


def _made(kind: ReadyMadeKind, given: Mapping[str, Any], get: Get) -> Activation:
    made = ReadyMade(kind, {name: given[name] for name in given if name in kind.options}, get)
    values = {name: value for name, value in given.items() if name not in kind.options}
    for name in values.keys() - made.parameters.keys():
        advice = suggest(name, kind.options) or f" It has {', '.join(kind.options)}."
        raise NonlinError(f"{kind.name} has no option {name!r}.{advice}")
    if not values:
        return made
    changed = Activation.with_parameters(made, **values)
    if made.smoothness and changed.formula.learned:
        raise NonlinError(f"With smoothness, the coefficients of {kind.name} come from its start.")
    return changed


def _checked(kind: ReadyMadeKind, name: str, given: Any, get: Get) -> Any:
    if name == "start":
        if isinstance(given, str) and given.lower().count("start") > 4:
            raise NonlinError(f"The start of {kind.name} is nested too deep.")
        return get(given)
    wanted, holds = _NUMBERS[name]
    with suppress(TypeError, ValueError):
        number = float({"true": 1, "false": 0}.get(str(given).lower(), given))
        if holds(number):
            return {"knots": int, "per_channel": bool}.get(name, float)(number)
    raise NonlinError(f"In {kind.name}, {name} must be {wanted}, not {str(given)[:40]!r}.")


def _default_start(text: str) -> Activation:
    return Activation(read(text, LIBRARY).formula)
