"""Guards for huge, infinite and NaN inputs, added only where trying such inputs shows the need."""

import math
from collections.abc import Callable, Mapping, Sequence

from nonlin.formula.evaluation import evaluate, evaluate_node
from nonlin.formula.precise import limit_at_infinity
from nonlin.formula.tree import ZERO, Node, X, apply, fold, walk

_MODERATE = (30.0, 1e6)


def guard_products(root: Node, learned: Mapping[str, float]) -> Node:
    """Make ∞·0 come out as 0 where the zero wins, as in x·σ(x) at −∞.

    It wins if it has reached zero at some moderate x where the other factor is still finite:
    it then falls faster than any power of x.
    """
    sides = [[sign * x for x in (*_MODERATE, math.inf)] for sign in (-1, 1)]
    values: dict[float, dict[Node, float]] = {x: {} for side in sides for x in side}

    def at(x: float, node: Node) -> float:
        known = values[x]
        if node not in known:
            args = [at(x, arg) for arg in node.args]
            known[node] = evaluate_node(node, args, {**learned, "x": x} if node.name else {})
        return known[node]

    def wins(zero: Node, other: Node) -> bool:
        return any(
            at(far, zero) == 0
            and not math.isfinite(at(far, other))
            and any(at(x, zero) == 0 and math.isfinite(at(x, other)) for x in moderate)
            for *moderate, far in sides
        )

    def guarded(node: Node, args: Sequence[Node]) -> Node:
        node = apply(node.op, *args) if args else node
        if node.op == "mul":
            for zero, other in args, args[::-1]:
                if wins(zero, other):
                    node = apply("where", apply("eq", zero, ZERO), ZERO, node)
        for x in values:
            at(x, node)  # now, while it takes no deep recursion
        return node

    return fold(root, guarded) if any(node.op == "mul" for node in walk(root)) else root


def missing_limits(
    root: Node, written: Callable[[], Node], fixed: Mapping[str, float]
) -> dict[float, float]:
    """The limits at ±∞ where the arithmetic gives NaN. `written` is as for `find_holes`."""
    signs = [sign for sign in (-1, 1) if math.isnan(evaluate(root, {"x": sign * math.inf}))]
    limits = {sign * math.inf: limit_at_infinity(written(), sign, fixed) for sign in signs}
    return {x: limit for x, limit in limits.items() if not math.isnan(limit)}


def keeping_nan(root: Node, learned: Mapping[str, float]) -> Node:
    """Make NaN give NaN. This also gives a constant the shape of x."""
    if root.varies and math.isnan(evaluate(root, {**learned, "x": math.nan})):
        return root
    return apply("where", apply("ne", X, X), X, root)
