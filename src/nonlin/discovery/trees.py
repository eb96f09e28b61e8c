"""Formula trees in which a catalogue function stays one node, so that they read as `gelu(4*x)`."""

from collections.abc import Iterator, Mapping, Sequence

from nonlin import catalogue
from nonlin.catalogue import Activation, get
from nonlin.catalogue.families import DEFINITIONS
from nonlin.formula import Node, Parameter, walk
from nonlin.formula.operators import OPERATORS
from nonlin.formula.parameters import assignment
from nonlin.formula.printing import to_text
from nonlin.formula.tree import X, apply, fold, number, substitute, symbol, symbols_in

Path = tuple[int, ...]
"""The way from a tree's root to one of its parts, by the number of each argument."""


def is_call(node: Node) -> bool:
    """Whether the node is a function of the catalogue, and not an operator."""
    return bool(node.args) and node.op not in OPERATORS


def text_of(tree: Node, learned: Mapping[str, Parameter]) -> str:
    """Write the tree as `nonlin.get` reads it."""

    def printable(node: Node, args: Sequence[Node]) -> Node:
        if is_call(node):
            return symbol(f"{node.op}({to_text(args[0])})")
        return apply(node.op, *args) if args else node

    is_named = tree.args == (X,) and (is_call(tree) or tree.op in DEFINITIONS)
    text = tree.op if is_named else to_text(fold(tree, printable))
    used = symbols_in(tree)
    return "; ".join([text, *(assignment(k, v) for k, v in learned.items() if k in used)])


def tree_of(activation: Activation, names: Sequence[str]) -> Node:
    """Return an activation's tree, in which each of the named functions is one node again."""
    name = activation.name or activation.label
    if name in catalogue.names() and activation == get(name):
        return apply(name, X)
    written = activation.formula.written_out.tree
    bodies = {name: get(name).formula.written_out.tree for name in names if name not in OPERATORS}
    calls = {
        substitute(body, {"x": part}): (name, part)
        for part in walk(written)
        for name, body in bodies.items()
    }

    def named(node: Node) -> Node:
        if node in calls:
            name, argument = calls[node]
            return apply(name, named(argument))
        return apply(node.op, *map(named, node.args)) if node.args else node

    return named(written)


def size_of(tree: Node) -> int:
    """Count the functions, operators, numbers and x's. A factor or an added number counts once."""
    constants = sum(arg.is_number for arg in tree.args) if tree.op in ("mul", "add", "sub") else 0
    return 1 + sum(map(size_of, tree.args)) - min(constants, 1)


def parts(tree: Node, path: Path = ()) -> Iterator[tuple[Path, Node]]:
    """Yield each part that depends on x, except within conditions."""
    if tree.varies and not tree.is_condition:
        yield path, tree
        for index, arg in enumerate(tree.args):
            yield from parts(arg, (*path, index))


def replaced(tree: Node, path: Path, part: Node) -> Node:
    if not path:
        return part
    args = list(tree.args)
    args[path[0]] = replaced(args[path[0]], path[1:], part)
    return tidy(tree.op, *args)


def factor_of(node: Node) -> tuple[float, Node]:
    """Split a part into a number and what that multiplies."""
    if node.op == "mul" and node.args[0].is_number:
        return node.args[0].value, node.args[1]
    if node.op == "mul" and (left := factor_of(node.args[0]))[0] != 1:
        return left[0], apply("mul", left[1], node.args[1])
    if node.op == "div" and node.args[1].is_number and node.args[1].value:
        return 1 / node.args[1].value, node.args[0]
    return (-1.0, node.args[0]) if node.op == "neg" else (1.0, node)


def offset_of(node: Node) -> tuple[float, Node]:
    """Split a part into a number and what that is added to."""
    if node.op in ("add", "sub") and node.args[1].is_number:
        return node.args[1].value * (1 if node.op == "add" else -1), node.args[0]
    return 0.0, node


def scaled(node: Node, factor: float) -> Node:
    if node.is_number:
        return number(_rounded(node.value * factor))
    own, rest = factor_of(node)
    factor = _rounded(own * factor)
    if factor == 1:
        return rest
    if rest.op == "mul":  # as 2*x*f(x), which needs no brackets
        return apply("mul", scaled(rest.args[0], factor), rest.args[1])
    if rest.op in ("add", "sub") and any(factor_of(term)[0] != 1 for term in rest.args):
        return tidy(rest.op, *(scaled(term, factor) for term in rest.args))
    return apply("neg", rest) if factor == -1 else apply("mul", number(factor), rest)


def shifted(node: Node, offset: float) -> Node:
    own, rest = offset_of(node)
    offset = _rounded(own + offset)
    return apply("add" if offset > 0 else "sub", rest, number(abs(offset))) if offset else rest


def tidy(op: str, *args: Node) -> Node:
    """Make a node, with numbers that meet merged into one, and no `+ -`."""
    node = apply(op, *args)
    if op in ("mul", "neg") and all(arg.varies for arg in args[op == "mul" :]):
        if op == "neg" or args[0].is_number:
            return scaled(args[-1], -1 if op == "neg" else args[0].value)
        (first, left), (second, right) = map(factor_of, args)
        return scaled(apply("mul", left, right), first * second)
    if op in ("add", "sub"):
        sign = 1 if op == "add" else -1
        if args[1].is_number:
            return shifted(args[0], sign * args[1].value)
        factor, term = factor_of(args[1])
        if factor < 0:
            return apply("sub" if op == "add" else "add", args[0], scaled(term, -factor))
    return node


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
