"""The points at which a tree's arithmetic gives 0/0 or 0·∞, and its limits there."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import compress, islice, product
from typing import NamedTuple

import numpy as np

from nonlin.formula.calculus import differentiate
from nonlin.formula.evaluation import evaluate
from nonlin.formula.operators import OPERATORS
from nonlin.formula.precise import limits_at
from nonlin.formula.rewriting import FOLD
from nonlin.formula.sampling import Array, sample
from nonlin.formula.series import constant_term
from nonlin.formula.tree import ZERO, Node, X, apply, number, symbol, symbols_in, walk

_ROUND_POINTS = [number(x) for x in (0, 1, -1, 2, -2, 0.5, -0.5, 3, -3)]
_MOST_POINTS = 24
_DISTANCES = np.outer(10.0 ** -np.arange(1, 21), [1, -0.83, 0.67, -0.53, 0.41, -0.29, 0.17])

Values = Mapping[str, float]


class Hole(NamedTuple):
    """The point and the limit are trees in the learned parameters. The limit may be infinite."""

    point: Node
    limit: Node

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.limit.value)

    def radius(self, tree: Node, values: Values, dtype: str) -> float:
        """How near the point cancellation makes the tree a worse guess than the limit."""
        centre, limit = evaluate(self.point, values), evaluate(self.limit, values)
        results = sample(tree, {**values, "x": centre + _DISTANCES}, dtype)[tree]
        errors = np.where(np.isfinite(results), abs(results - limit), 0).max(axis=1)
        for decade, error in enumerate(errors[:-1]):
            if errors[decade + 1] > error:  # from here on, noise outgrows the true change
                is_harmful = errors[decade:].max() > max(1e-3 * (1 + abs(limit)), 30 * error)
                return float(0.3 * _DISTANCES[decade, 0]) if is_harmful and decade else 0.0
        return 0.0

    def contains_x(self, radius: float) -> Node:
        return self._test("eq", "lt", radius)

    def excludes_x(self, radius: float) -> Node:
        return self._test("ne", "ge", radius)

    def _test(self, at_the_point: str, near_it: str, radius: float) -> Node:
        if not radius:
            return apply(at_the_point, X, self.point)
        return apply(near_it, apply("abs", FOLD.build("sub", X, self.point)), number(radius))


def may_have_holes(tree: Node) -> bool:
    return any(_is_singular(node.op) for node in walk(tree) if node.args and not _is_harmless(node))


def _is_harmless(node: Node) -> bool:
    last = node.args[-1]
    if node.op == "pow" and last.is_whole_number:
        return True
    return not (last.varies if node.op == "div" else node.varies)


@cache
def _is_singular(op: str) -> bool:
    """Whether the operator has a break at which it, or its slope, is not finite."""
    operator = OPERATORS[op]
    if not operator.breaks:
        return False
    call = apply(op, *[X] * (operator.arity or 1))
    slope = differentiate(call)
    return not all(math.isfinite(evaluate(f, {"x": x})) for f in (call, slope) for x in (0.0, -1.0))


def find_holes(
    tree: Node, written: Node, fixed: Values, trials: Sequence[Values]
) -> Iterator[Hole]:
    """`written` is the same function with its constants unrounded: π/2, and not 1.5707…

    `trials` are sets of values for the learned parameters.
    """
    numbers = {name: number(value) for name, value in fixed.items()}
    points = dict(islice({FOLD(p, numbers): p for p in _candidates(written)}.items(), _MOST_POINTS))
    failing = np.any([_fails_only_at(tree, [*points], values) for values in trials], axis=0)
    for folded in compress(points, failing):
        limit = _Approach(written, points[folded], [{**fixed, **one} for one in trials]).limit()
        if not math.isnan(limit.value):
            yield Hole(folded, FOLD(limit, numbers))


def _candidates(tree: Node) -> Iterator[Node]:
    """Where an input can land exactly: at a round number, or where a linear part is zero."""
    yield from _ROUND_POINTS
    for node in walk(tree):
        if node.op in ("add", "sub") and node.varies and node.size < 12:
            slope = differentiate(node)
            if not slope.varies and slope is not ZERO:
                yield apply("div", apply("neg", FOLD(node, {"x": ZERO})), slope)


def _fails_only_at(tree: Node, points: Sequence[Node], values: Values) -> Array:
    x = np.add.outer([0, -1e-3, 1e-3], [evaluate(point, values) for point in points])
    results = sample(tree, {**values, "x": x}, "float64")[tree]
    there, left, right = np.isfinite(np.broadcast_to(results, x.shape))
    return np.asarray(~there & (left | right))


class _Approach:
    """The limits of a tree's parts at one point, for each set of values."""

    def __init__(self, root: Node, point: Node, trials: Sequence[Values]) -> None:
        self._root, self._point, self._trials = root, point, trials
        self._sides = [
            [limits_at(root, point, side, values) for side in (-1, 1)] for values in trials
        ]
        self._tree_for = cache(self._find_tree)

    def limit(self) -> Node:
        root = self._root
        while root.op == "where":  # the piece that holds the point decides
            holds = evaluate(FOLD(root.args[0], {"x": self._point}), self._trials[0])
            root = root.args[1 if holds else 2]
        first, *others = self._limits(root)
        is_infinite = math.isinf(first) and all(other == first for other in others)
        return self._tree_for(root) or number(first if is_infinite else math.nan)

    def _limits(self, node: Node) -> list[float]:
        """Where the two sides differ, their mean: the slope that `abs` and `max` have at a tie."""
        known = ([s[node] for s in sides if not math.isnan(s[node])] for sides in self._sides)
        return [sum(limits) / len(limits) if limits else math.nan for limits in known]

    def _find_tree(self, node: Node) -> Node | None:
        if not node.varies:
            return node
        limits = self._limits(node)
        if not all(map(math.isfinite, limits)):
            return None
        for guess in self._guesses(node, limits):
            found = [evaluate(guess, values) for values in self._trials]
            if np.allclose(found, limits, rtol=1e-9, atol=1e-12):
                return guess
        return None

    def _guesses(self, node: Node, limits: Sequence[float]) -> Iterator[Node]:
        if len(limits) == 1 or not any(limits) or symbols_in(node) == {"x"}:
            yield number(limits[0])
        if node is X:
            yield self._point
        parts = [part for arg in node.args if (part := self._tree_for(arg))]
        if len(parts) == len(node.args):
            yield FOLD.build(node.op, *parts)
        for name, power in product(sorted(symbols_in(node) - {"x"}), range(-4, 5)):
            # A power of one parameter reads better than a series.
            if value := self._trials[0][name]:
                factor = number(float(f"{limits[0] / value**power:.15g}"))
                yield FOLD.build("mul", factor, FOLD.build("pow", symbol(name), number(power)))
        terms = (constant_term(node, self._point, length, self._is_zero) for length in (3, 6, 9))
        yield from islice((term for term in terms if not math.isnan(term.value)), 1)

    def _is_zero(self, node: Node) -> bool:
        return all(abs(evaluate(node, values)) < 1e-12 for values in self._trials)
