"""Rewriting trees by rules of the form `pattern -> replacement`.

In a pattern u, v, w and c match anything, a and b what does not depend on x, m and n numbers,
and k a negative number. The first rule that matches wins.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

from nonlin.formula.evaluation import compute
from nonlin.formula.grammar import template
from nonlin.formula.operators import SYMMETRIC
from nonlin.formula.tree import COMPARISONS, Node, apply, number, substitute, symbols_in

Bindings = dict[str, Node]

_ACCEPTS: dict[str, Callable[[Node], bool]] = {
    **dict.fromkeys("uvwc", lambda node: True),
    **dict.fromkeys("ab", lambda node: not node.varies),
    **dict.fromkeys("mn", lambda node: node.is_number),
    "k": lambda node: node.is_number and node.value < 0,
}

# These match only in the order written, since some of them put operands in order. The
# last ones keep a zero slope outermost, where no infinite factor can turn it into NaN.
_TIDYING = """
    u + 0 -> u;  0 + u -> u;  u - 0 -> u;  0 - u -> -u
    u + -v -> u - v;  -u + v -> v - u;  u - -v -> u + v
    u + k -> u - -k;  k + u -> u - -k;  u - k -> u + -k
    u + k*v -> u - -k*v;  u - k*v -> u + -k*v
    -(-u) -> u;  -(n*u) -> -n*u;  abs(-u) -> abs(u)
    u*n -> n*u;  0*u -> 0;  1*u -> u;  -1*u -> -u;  -u*v -> -(u*v);  u*-v -> -(u*v)
    m*(n*u) -> m*n*u;  m*(n*u*v) -> m*n*u*v;  u*(n*v) -> n*u*v
    0/u -> 0;  u/1 -> u;  -u/v -> -(u/v);  u*(1/v) -> u/v;  1/u*v -> v/u
    2*u/(2*v) -> u/v;  2*u/(4*v) -> u/(2*v);  2*u/4 -> u/2;  u + n + u -> 2*u + n
    a/a -> 1;  a*u/a -> u;  a*(u/a) -> u;  n*(a*u)*v/a -> n*u*v
    u^0 -> 1;  u^1 -> u;  (-u)^2 -> u^2;  sqrt(1) -> 1
    u if c else u -> u
    (0 if c else u)*v -> 0 if c else u*v;  (u if c else 0)*v -> u*v if c else 0
    v*(0 if c else u) -> 0 if c else v*u;  v*(u if c else 0) -> v*u if c else 0
    (0 if c else u)/v -> 0 if c else u/v;  (u if c else 0)/v -> u/v if c else 0
"""


class Rules:
    """Rules whose sums and products match in either order, on top of tidying.

    With `folding`, every operator on numbers is worked out; without, √(2/π) stays as it is.
    """

    def __init__(self, text: str = "", *, folding: bool = False) -> None:
        self._text, self._folding = text, folding

    def __call__(self, root: Node, symbols: Bindings | None = None) -> Node:
        return substitute(root, symbols or {}, self.build)

    def build(self, op: str, *args: Node) -> Node:
        """Make a node from arguments that are already rewritten, and rewrite it."""
        exact = op in ("add", "sub", "mul", "neg", *COMPARISONS)
        if (exact or self._folding) and all(arg.is_number for arg in args):
            return number(compute(op, [arg.value for arg in args]))
        if decision := decided(op, args):
            return decision
        node = apply(op, *args)
        for pattern, replacement, commutes in self._by_operator.get(op, ()):
            for bindings in _matches(pattern, node, {}, commutes):
                return substitute(replacement, bindings, self.build)
        return node

    @cached_property
    def _by_operator(self) -> dict[str, list[tuple[Node, Node, bool]]]:
        table: dict[str, list[tuple[Node, Node, bool]]] = {}
        for text, commutes in (_TIDYING, False), (self._text, True):
            for rule in filter(str.strip, text.replace(";", "\n").splitlines()):
                pattern, replacement = map(template, rule.split("->"))
                table.setdefault(pattern.op, []).append((pattern, replacement, commutes))
        return table


def decided(op: str, args: Sequence[Node]) -> Node | None:
    """Resolve a choice whose condition is known: a number that stands for true or false."""
    if op == "where" and args[0].is_number:
        return args[1] if args[0].value else args[2]
    if op not in ("and", "or") or not any(arg.is_number for arg in args):
        return None
    known, other = args if args[0].is_number else reversed(args)
    return other if bool(known.value) == (op == "and") else known


def _matches(pattern: Node, node: Node, bound: Bindings, commutes: bool) -> list[Bindings]:
    """Every way to extend `bound` so that the pattern becomes the node."""
    if pattern.op == "symbol":
        fits = bound.get(pattern.name, node) is node and _ACCEPTS[pattern.name](node)
        return [bound | {pattern.name: node}] if fits else []
    if pattern.op == "neg" and bound and symbols_in(pattern) <= bound.keys():
        return [bound] if TIDY(pattern, bound) is node else []  # −(2x) is stored as (−2)x
    if pattern.op != node.op or not pattern.args:
        return [bound] if pattern is node else []
    orders = [node.args, node.args[::-1]] if commutes and node.op in SYMMETRIC else [node.args]
    found = []
    for args in orders:
        ways = [bound]
        for part, arg in zip(pattern.args, args, strict=True):
            ways = [way for so_far in ways for way in _matches(part, arg, so_far, commutes)]
        found += ways
    return found


def instantiate(
    text: str, args: Sequence[Node], build: Callable[..., Node], slopes: Sequence[Node] = ()
) -> Node:
    """A rule of the operator table, with u, v, w and du, dv, dw filled in."""
    symbols = dict(zip("uvw", args, strict=False)) | dict(
        zip(("du", "dv", "dw"), slopes, strict=False)
    )
    return substitute(template(text), symbols, build)


TIDY = Rules()
FOLD = Rules(folding=True)
