"""A formula as a tree that PyTorch's own autograd differentiates rightly, to any order.

Exported code has no derived slopes to call on. Plain operations work under every transform, once
they are spelled so that no zero gradient meets an infinite one.
"""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial, reduce

import numpy as np

from nonlin.formula.calculus import differentiate
from nonlin.formula.evaluation import evaluate
from nonlin.formula.formula import Formula
from nonlin.formula.holes import may_have_holes
from nonlin.formula.operators import OPERATORS
from nonlin.formula.rescue import USUAL, inputs, is_wrong
from nonlin.formula.rewriting import FOLD, decided, instantiate
from nonlin.formula.sampling import Array, likely_values, sample
from nonlin.formula.tree import ONE, ZERO, Node, X, apply, fold, number, substitute, walk
from nonlin.formula.wide import Scaled, Widening

_CAPS = (80, 40, 20)  # on exponents: exp(80) fits float32, and so does the square of exp(40)
_ORDERS = 3  # of the derivatives that are right at a hole


def for_autograd(formula: Formula, native: Container[str] = ()) -> Node:
    """`native` names operators to leave as they are, though their slopes' tails lose digits."""
    trials = likely_values(formula.learned)
    symbols = inputs(trials)
    symbols = {name: values[abs(symbols["x"]) <= USUAL] for name, values in symbols.items()}
    tree = substitute(formula.stable, {}, partial(_spelled, native))
    tree = _masked(_with_holes_filled(tree, formula, trials[0]), symbols, trials[0])
    tree = _without_overflow(tree, formula, symbols)
    # A step has a slope of zero, where autograd would find no slope at all.
    return apply("add", tree, apply("mul", ZERO, X)) if differentiate(tree) is ZERO else tree


def _spelled(native: Container[str], op: str, *args: Node) -> Node:
    """Write definitions out now, so that the choices in them are masked too."""
    operator = OPERATORS[op]
    text = "" if op in native else operator.for_autograd
    if not text and "autograd" not in operator.calls and isinstance(operator.definition, str):
        text = operator.definition
    if not text:
        is_constant = all(arg.is_number for arg in args)
        return FOLD.build(op, *args) if is_constant else decided(op, args) or apply(op, *args)
    return instantiate(text, args, partial(_spelled, (op, "sigmoid", "tanh", "expm1")))


def _with_holes_filled(tree: Node, formula: Formula, values: Mapping[str, float]) -> Node:
    """At a hole, a Taylor polynomial gives the value and the derivatives."""
    derivatives = [formula]
    for _ in range(_ORDERS):
        derivatives.append(derivatives[-1].derivative())
    partials = [formula.derivative(one.name) for one in formula.learned]
    radii: dict[Node, Node] = {}
    for each in (*derivatives[1::-1], *partials, derivatives[2]):
        for hole in each.holes:
            radius = each.radius_of(hole, "float32") if each is derivatives[1] else 0.0
            if hole.is_finite:
                radii.setdefault(hole.point, hole.contains_x(radius))
    for point, inside in radii.items():
        terms = list(_taylor_terms(derivatives, point, values))
        if terms:
            tree = apply("where", inside, reduce(partial(FOLD.build, "add"), terms), tree)
    return tree


def _taylor_terms(
    derivatives: Sequence[Formula], point: Node, values: Mapping[str, float]
) -> Iterator[Node]:
    offset = FOLD.build("sub", X, point)
    for order, derivative in enumerate(derivatives):
        limits = {hole.point: hole.limit for hole in derivative.holes}
        there = limits.get(point) or FOLD(derivative.stable, {"x": point})
        if not math.isfinite(evaluate(there, values)):
            return
        coefficient = FOLD.build("div", there, number(math.factorial(order)))
        yield FOLD.build("mul", coefficient, FOLD.build("pow", offset, number(order)))


def _masked(root: Node, symbols: Mapping[str, Array], values: Mapping[str, float]) -> Node:
    """Give a piece that may fail a harmless input at the elements that take the other piece."""

    def may_fail(piece: Node) -> bool:
        return (
            may_have_holes(piece) or not np.isfinite(sample(piece, symbols, "float32")[piece]).all()
        )

    def mask(node: Node, args: Sequence[Node]) -> Node:
        if node.op != "where":
            return apply(node.op, *args) if args else node
        condition, *pieces = args
        for side, piece in enumerate(args[1:]):
            shared = {X, *(part for part in walk(condition, args[2 - side]) if part.varies)}
            own = _replaced(piece, dict.fromkeys(shared, X))
            if may_fail(own) or (may_fail(piece) and not may_have_holes(piece) and own.args):
                harmless = _harmless_input(own, values)
                choices = {part: (part, harmless)[:: 1 - 2 * side] for part in shared}
                masks = {part: apply("where", condition, *pair) for part, pair in choices.items()}
                pieces[side] = _replaced(piece, masks)
        return apply("where", condition, *pieces)

    return fold(root, mask)


def _replaced(root: Node, parts: Mapping[Node, Node]) -> Node:
    return fold(
        root, lambda node, args: parts.get(node) or (apply(node.op, *args) if args else node)
    )


def _harmless_input(piece: Node, values: Mapping[str, float]) -> Node:
    trees = piece, differentiate(piece)
    for x in 0.0, 1.0, -1.0, 0.3, -0.3, 7.0, -7.0:
        if all(math.isfinite(evaluate(tree, {**values, "x": x})) for tree in trees):
            return number(x)
    return ZERO


def _without_overflow(tree: Node, formula: Formula, symbols: Mapping[str, Array]) -> Node:
    """The shortest of a few spellings that is right at the most inputs."""
    with np.errstate(all="ignore"):
        arguments = [
            symbols[name].astype(float) for name in ("x", *(p.name for p in formula.learned))
        ]
        functions = formula.functions("numpy", "float64")
        right = functions.value(*arguments), functions.slope(*arguments)

    def mistakes(candidate: Node) -> int:
        trees = candidate, differentiate(candidate)
        results = [sample(one, symbols, "float32")[one] for one in map(FOLD, trees)]
        return sum(int(is_wrong(*pair).sum()) for pair in zip(results, right, strict=True))

    growing = [node for node in walk(tree) if node.varies and _grows_or_decays(node.op)]
    if not (growing and mistakes(tree)):
        return tree
    exact = sample(tree, symbols, "float64")[tree]
    candidates = [tree]
    for cap in _CAPS:
        capped = substitute(tree, {}, partial(_capped, number(cap)))
        result = sample(capped, symbols, "float64")[capped]
        if np.isclose(result, exact, rtol=1e-12, atol=1e-14)[
            (abs(symbols["x"]) < 110) & np.isfinite(exact)
        ].all():
            candidates.append(capped)
    return min([*candidates, _LogSumExp().tree(tree)], key=mistakes)


def _grows_or_decays(op: str) -> bool:
    return op in ("exp", "expm1", "sinh", "cosh", "pow", "sigmoid", "softplus", "erfc")


def _capped(cap: Node, op: str, *args: Node) -> Node:
    if op in ("exp", "expm1") and args[0].varies:
        return apply(op, apply("min", args[0], cap))
    return apply(op, *args)


class _LogSumExp(Widening):
    """Only exponentials get a scale. The tree is shorter, and no branch in it changes a slope."""

    def _moderated(self, value: Scaled) -> Scaled:
        return value

    def _mantissas(self, op: str, left: Node, right: Node) -> Node:
        return FOLD.build(op, left, right) if ONE in (left, right) else apply(op, left, right)

    def _gap(self, scale: Node, other: Node) -> Node:
        return FOLD.build("sub", scale, other)

    def _argument(self, value: Scaled) -> Node:
        if value.scale is ZERO:
            return value.mantissa
        return FOLD.build("mul", value.mantissa, _capped(number(_CAPS[0]), "exp", value.scale))

    def _power(self, base: Scaled, exponent: Node) -> Scaled:
        if base.scale is ZERO and base.mantissa.varies:
            return Scaled(apply("pow", base.mantissa, exponent))
        return super()._power(base, exponent)

    def _definition(self, op: str) -> str:
        return "log1p(exp(u))" if op == "softplus" else super()._definition(op)
