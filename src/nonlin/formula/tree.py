"""The expression tree. Equal subtrees are one object, so `is` compares and sharing is free."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


class Node:
    """An operator on its arguments, a "number" or a "symbol". Made by the functions below."""

    __slots__ = ("__weakref__", "args", "depth", "name", "op", "size", "value", "varies")

    def __init__(self, op: str, args: tuple["Node", ...], name: str, value: float) -> None:
        self.op, self.args, self.name, self.value = op, args, name, value
        self.size: int = 1 + sum(arg.size for arg in args)  # with shared parts written out
        self.depth: int = 1 + max((arg.depth for arg in args), default=0)
        self.varies: bool = name == "x" or any(arg.varies for arg in args)

    @property
    def is_number(self) -> bool:
        return self.op == "number"

    @property
    def is_whole_number(self) -> bool:
        return self.is_number and self.value >= 0 and self.value.is_integer()

    @property
    def is_condition(self) -> bool:
        return self.op in (*COMPARISONS, "and", "or")

    def __reduce__(self) -> tuple[object, ...]:
        return _intern, (self.op, self.args, self.name, self.value)


_nodes: WeakValueDictionary[tuple[object, ...], Node] = WeakValueDictionary()


def _intern(op: str, args: tuple[Node, ...] = (), name: str = "", value: float = 0.0) -> Node:
    key = op, args, name, value.hex()
    return _nodes.get(key) or _nodes.setdefault(key, Node(op, args, name, value))


def number(value: float) -> Node:
    return _intern("number", value=float(value) + 0.0)  # adding zero turns −0 into 0


def symbol(name: str) -> Node:
    return _intern("symbol", name=name)


def apply(op: str, *args: Node) -> Node:
    if op == "neg" and args[0].is_number:
        return number(-args[0].value)
    return _intern(op, args)


def select(condition: Node, yes: Node, no: Node) -> Node:
    """A "where" node, unless both sides are the same."""
    return yes if yes is no else apply("where", condition, yes, no)


X, ZERO, ONE = symbol("x"), number(0), number(1)


def walk(*roots: Node) -> Iterator[Node]:
    """Yield each distinct node once, after its arguments."""
    seen: set[Node] = set()
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        node, ready = pending.pop()
        if ready:
            yield node
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((arg, False) for arg in reversed(node.args))]


def fold(root: Node, combine: Callable[[Node, Sequence[T]], T]) -> T:
    """Compute `combine(node, results of its arguments)` from the leaves up."""
    results: dict[Node, T] = {}
    for node in walk(root):
        results[node] = combine(node, [results[arg] for arg in node.args])
    return results[root]


def substitute(root: Node, symbols: Mapping[str, Node], build: Callable[..., Node] = apply) -> Node:
    """Replace symbols by name, and make each operator's node again with `build`."""

    def rebuild(node: Node, args: Sequence[Node]) -> Node:
        if node.op in ("number", "symbol"):
            return symbols.get(node.name, node)
        return build(node.op, *args)

    return fold(root, rebuild)


def symbols_in(root: Node) -> set[str]:
    return {node.name for node in walk(root) if node.op == "symbol"}
