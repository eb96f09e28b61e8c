"""A derivative tidied for reading: like factors and like terms collected, and one fraction bar."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import partial, reduce
from typing import NamedTuple

from nonlin.formula.tree import ONE, ZERO, Node, X, apply, fold, number, walk

_HALF = Fraction(1, 2)


class Term(NamedTuple):
    """A number times powers of trees that are not products themselves."""

    coefficient: Fraction
    powers: dict[Node, Fraction]

    def times(self, other: "Term", exponent: int = 1) -> "Term":
        powers = defaultdict(Fraction, self.powers)
        for base, power in other.powers.items():
            powers[base] += power * exponent
        coefficient = self.coefficient * other.coefficient**exponent
        return Term(coefficient, {base: power for base, power in powers.items() if power})


_UNIT = Term(Fraction(1), {})


def simplified(root: Node) -> Node:
    def simplify(node: Node, args: Sequence[Node]) -> Node:
        node = apply(node.op, *args) if args else node
        if node.op in ("add", "sub"):
            terms = _collected(_terms(node))
            return min(_factored(terms), _sum(terms), key=_length)
        return _product(_term(node)) if node.op in ("mul", "div", "neg", "pow") else node

    return fold(root, simplify)


def _length(node: Node) -> int:
    """A fraction bar counts for more than other signs."""
    return node.size + 3 * sum(part.op == "div" for part in walk(node))


def _term(node: Node) -> Term:
    if node.is_number and 1e-30 < abs(node.value) < 1e30:
        return Term(Fraction(repr(node.value)), {})
    if node.op == "neg":
        return _term(node.args[0]).times(Term(Fraction(-1), {}))
    if node.op in ("mul", "div"):
        return _term(node.args[0]).times(_term(node.args[1]), 1 if node.op == "mul" else -1)
    if node.op == "pow" and not (exponent := _term(node.args[1])).powers:
        power = exponent.coefficient
        if power.denominator == 1 and abs(power) <= 8:
            return _UNIT.times(_term(node.args[0]), int(power))
        if node.args[0].varies:
            return Term(Fraction(1), {node.args[0]: power})
    if node.op == "sqrt" and (node.varies or node.args[0].op == "symbol"):
        return Term(Fraction(1), {node.args[0]: _HALF})
    return Term(Fraction(1), {node: Fraction(1)})


def _terms(node: Node, factor: Term = _UNIT) -> list[Term]:
    if node.op not in ("add", "sub"):
        return [] if node is ZERO else [factor.times(_term(node))]
    sign = Term(Fraction(1 if node.op == "add" else -1), {})
    return _terms(node.args[0], factor) + _terms(node.args[1], factor.times(sign))


def _collected(terms: Iterable[Term]) -> list[Term]:
    collected: dict[frozenset[tuple[Node, Fraction]], Term] = {}
    for coefficient, powers in terms:
        earlier = collected.get(key := frozenset(powers.items()), Term(Fraction(0), powers))
        collected[key] = Term(earlier.coefficient + coefficient, earlier.powers)
    return [term for term in collected.values() if term.coefficient]


def _factored(terms: Sequence[Term]) -> Node:
    """What all terms share, times the rest with its brackets multiplied out if that is shorter."""
    bases = dict.fromkeys(base for term in terms for base in term.powers)
    lowest = {base: min(term.powers.get(base, Fraction(0)) for term in terms) for base in bases}
    sizes = {abs(term.coefficient) for term in terms}
    shared = _UNIT.times(Term(sizes.pop() if len(sizes) == 1 else Fraction(1), lowest))
    rest = [term.times(shared, -1) for term in terms]
    forms = _sum(rest), _sum(_collected(part for term in rest for part in _multiplied_out(term)))
    inside = min(forms, key=lambda form: form.size)
    return ZERO if inside is ZERO else _product(shared.times(_term(inside)))


def _multiplied_out(term: Term) -> list[Term]:
    for base, power in term.powers.items():
        if power == 1 and base.op in ("add", "sub"):
            return _terms(base, term.times(_term(base), -1))
    return [term]


def _sum(terms: Sequence[Term]) -> Node:
    if not terms:
        return ZERO
    first = next((term for term in terms if term.coefficient > 0), terms[0])
    total = _product(first)
    for term in terms:
        if term is not first:
            size = _product(Term(abs(term.coefficient), term.powers))
            total = apply("add" if term.coefficient > 0 else "sub", total, size)
    return total


def _product(term: Term) -> Node:
    """Numbers come first, then parameters, then x, then functions of it."""
    above, below = ([] if n == 1 else [number(n)] for n in _as_ratio(abs(term.coefficient)))
    for base in sorted(term.powers, key=lambda base: (base.varies, base is not X, bool(base.args))):
        power = term.powers[base]
        (above if power > 0 else below).append(_raised(base, abs(power)))
    above = above or [ONE]
    if term.coefficient < 0:
        above[0] = apply("neg", above[0])
    top, bottom = (reduce(partial(apply, "mul"), part or [ONE]) for part in (above, below))
    return apply("div", top, bottom) if below else top


def _raised(base: Node, power: Fraction) -> Node:
    if power in (1, _HALF):
        return base if power == 1 else apply("sqrt", base)
    return apply("pow", base, _product(Term(power, {})))


def _as_ratio(value: Fraction) -> tuple[float, float]:
    """3/4 and 1/6 as fractions, and 0.02 and 0.2/3 with their decimals."""
    if value.denominator in (2, 3, 4, 6, 8, 12):
        return value.numerator, value.denominator
    divisor = value.denominator // math.gcd(value.denominator, 10**400)
    return (float(value * divisor), divisor) if divisor < 1000 else (float(value), 1)
