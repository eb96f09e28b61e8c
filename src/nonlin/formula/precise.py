"""Limits of a tree, found by closing in on a point with hundreds of digits."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from nonlin.formula.evaluation import expand
from nonlin.formula.grammar import template
from nonlin.formula.operators import OPERATORS
from nonlin.formula.scalars import PRIMITIVES
from nonlin.formula.tree import Node, symbol, walk

_STEPS = (10, 20, 40)  # x comes within 10^-step of the point
_LOST_POWERS = 12  # of the distance, which cancellation may cost
_IN_MPMATH = "exp expm1 log log1p sqrt floor sin cos tan atan sinh cosh tanh asinh erf erfc"


def limits_at(root: Node, point: Node, side: int, values: Mapping[str, float]) -> dict[Node, float]:
    """Each part's limit from the left (side −1) or the right; NaN where it seems to have none."""
    return _limits(root, values, lambda at, distance: at(point) + side * distance)


def limit_at_infinity(root: Node, sign: int, values: Mapping[str, float]) -> float:
    return _limits(root, values, lambda at, distance: sign / distance, only_root=True)[root]


def _limits(
    root: Node, values: Mapping[str, float], position: Callable[..., Any], only_root: bool = False
) -> dict[Node, float]:
    def approach(factor: int) -> tuple[dict[Node, float], bool]:
        samples = list(_samples(root, values, position, factor))
        angles = (node.args[0] for node in samples[0] if node.op in ("sin", "cos", "tan"))
        oscillates = any(abs(samples[-1][angle]) > 1e3 for angle in angles)
        return {node: _limit([each[node] for each in samples]) for node in samples[0]}, oscillates

    limits, oscillates = approach(1)
    for factor in range(2, 7) if oscillates else ():  # three samples of a wave may rise by chance
        if only_root and math.isnan(limits[root]):
            break
        others, _ = approach(factor)
        limits = {
            node: limit if math.isclose(limit, others[node]) else math.nan
            for node, limit in limits.items()
        }
    return limits


def _samples(
    root: Node, values: Mapping[str, float], position: Callable[..., Any], factor: int
) -> Iterator[dict[Node, float]]:
    for step in _STEPS:
        arithmetic = _arithmetic(30 + _LOST_POWERS * step)
        symbols = {name: arithmetic.number(value) for name, value in values.items()}
        symbols["x"] = position(
            lambda tree: arithmetic.evaluate(tree, symbols)[tree],  # noqa: B023
            arithmetic.number(10.0**-step) * factor,
        )
        yield {node: float(value) for node, value in arithmetic.evaluate(root, symbols).items()}


def _limit(values: Sequence[float]) -> float:
    steps = list(pairwise(values))
    if all(abs(later) <= 0.55 * abs(earlier) < math.inf for earlier, later in steps):
        return 0.0  # it falls at least as fast as 1/log
    first, last = (abs(later - earlier) for earlier, later in steps)
    # Each step squares the distance, and with it the error.
    if math.isclose(*steps[-1], rel_tol=1e-5 if last <= 0.01 * first else 1e-12):
        return values[-1]
    for sign in -1, 1:
        if all(0 < 1.9 * sign * earlier <= sign * later for earlier, later in steps):
            return sign * math.inf  # it grows at least as fast as log
    return math.nan


class _Arithmetic:
    """The operators in mpmath, with NaN for what is not real."""

    def __init__(self, digits: int) -> None:
        import mpmath  # only for formulas that have a limit to find

        self._mp = mp = mpmath.mp.clone()
        mp.dps = digits
        self._functions = {name: getattr(mp, name) for name in _IN_MPMATH.split()}
        self._functions |= {"pi": lambda: +mp.pi, "pow": self._power, "div": mp.fdiv}
        # A formula's derivatives need the same exponentials and sines at the same points.
        self._compute = lru_cache(maxsize=2048)(self._compute_anew)

    def number(self, value: float) -> Any:
        return self._mp.mpf(repr(value))  # 0.1 means a tenth

    def evaluate(self, root: Node, symbols: Mapping[str, Any]) -> dict[Node, Any]:
        known: dict[Node, Any] = {}
        for node in walk(root):
            if node.op in ("number", "symbol"):
                known[node] = symbols[node.name] if node.name else self.number(node.value)
            else:
                known[node] = self._compute(node.op, *(known[arg] for arg in node.args))
        return known

    def _compute_anew(self, op: str, *args: Any) -> Any:
        mp, operator = self._mp, OPERATORS[op]
        if op not in self._functions and operator.definition:
            names = "uvw" if operator.arity else [f"u{i}" for i in range(len(args))]
            symbols = dict(zip(names, args, strict=False))
            body = (
                template(operator.shown) if operator.shown else expand(op, [*map(symbol, symbols)])
            )
            return self.evaluate(body, symbols)[body]
        try:
            if op in ("exp", "expm1", "sinh", "cosh", "tanh", "erf", "erfc") and abs(args[0]) > 1e6:
                return self._far(op, args[0])
            if op in ("sin", "cos", "tan", "floor") and not abs(args[0]) < 1e300:
                return args[0] if op == "floor" else mp.nan
            result = (self._functions.get(op) or PRIMITIVES[op])(*args)
        except (ArithmeticError, ValueError):
            result = PRIMITIVES[op](*map(float, args))
        return mp.nan if isinstance(result, mp.mpc) else mp.mpf(result)

    def _far(self, op: str, u: Any) -> Any:
        """Past 1e300, mpmath would spend minutes on the exponent of an exponential."""
        if op in ("exp", "sinh", "cosh") and abs(u) < 1e300:
            return self._functions[op](u)
        if op == "expm1":
            return self._far("exp", u) - 1
        return self._mp.mpf(PRIMITIVES[op](float(u)))

    def _power(self, base: Any, exponent: Any) -> Any:
        return base**exponent if abs(exponent) < 1e300 else math.pow(base, exponent)


@cache
def _arithmetic(digits: int) -> _Arithmetic:
    return _Arithmetic(digits)
