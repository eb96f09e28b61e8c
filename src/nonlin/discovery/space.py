"""The formulas that a search may try: short ones, each a few small changes from a known one."""

import math
from collections.abc import Callable, Iterator
from random import Random

from nonlin.catalogue import Activation
from nonlin.discovery.trees import (
    factor_of,
    offset_of,
    parts,
    replaced,
    scaled,
    shifted,
    size_of,
    text_of,
    tidy,
    tree_of,
)
from nonlin.formula import Node, walk
from nonlin.formula.tree import X, apply, number

KNOWN = ("relu", "gelu", "silu", "relu2", "elu", "tanh", "sin", "gaussian")
"""Where a search begins, unless it is given a formula to vary."""

# The catalogue's near twins, such as gelu_tanh, are left out: a scale or a shift comes as close.
FUNCTIONS = (
    *KNOWN, "mish", "golu", "softplus", "spline", "abs", "lisht", "tanh_shrink",
    "sigmoid", "softsign", "atan", "asinh", "cos", "snake",
)  # fmt: skip

_ROUND_NUMBERS = (
    0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.25, 0.35, 0.5, 0.7,
    1, 1.5, 2, 3, 4, 6, 8, 12, 16,
)  # fmt: skip
_FACTORS = (1.45, 1.45, 2, 2, 3, 4)
_OFFSETS = (0.1, 0.25, 0.5, 1)
_WEIGHTS = (0.1, 0.25, 0.5, 1)
_LARGEST_SIZE = 11
_ROOM_TO_GROW = 6
_MOST_CHANGES = 5


class Space:
    """All short formulas or, with a `start`, the variations of that one."""

    def __init__(self, start: Activation | None = None) -> None:
        self.start = start and tree_of(start, FUNCTIONS)
        self.learned = {p.name: p for p in start.formula.learned} if start else {}
        self.opening = [self.start] if self.start else [apply(name, X) for name in KNOWN]
        self._largest = max(_LARGEST_SIZE, size_of(self.opening[0]) + _ROOM_TO_GROW)
        self._start_functions = _functions(self.start) if self.start else set()

    def text(self, tree: Node) -> str:
        return text_of(tree, self.learned)

    def random(self, chance: Random) -> Node:
        tree = self.start or apply(chance.choice(FUNCTIONS), X)
        return self.changed(tree, chance, chance.randint(1, _MOST_CHANGES))

    def changed(self, tree: Node, chance: Random, times: int) -> Node:
        """Make this many small changes, leaving out any that would lead out of the space."""
        for change in chance.choices(list(_CHANGES), list(_CHANGES.values()), k=times):
            if self._contains(new := change(tree, chance)):
                tree = _with_round_numbers(new, set(walk(tree)))
        return tree

    def _contains(self, tree: Node) -> bool:
        """A variation keeps at least half of its start's functions."""
        if size_of(tree) > self._largest:
            return False
        own = self._start_functions
        return not own or 2 * len(own & _functions(tree)) >= len(own)


def _functions(tree: Node) -> set[str]:
    return {part.op for _, part in parts(tree) if part.args} - {"add", "sub", "mul", "div", "neg"}


def shorter(tree: Node) -> Iterator[Node]:
    """Yield the tree with each of its operations left out in turn."""
    for path, part in parts(tree):
        for arg in part.args:
            if arg.varies and not arg.is_condition:
                yield replaced(tree, path, arg)


def _with_round_numbers(tree: Node, earlier: set[Node]) -> Node:
    """Make each new number the nearest of a few that are easy to read."""
    if tree in earlier or not (tree.args or tree.value):
        return tree
    if tree.args:
        return tidy(tree.op, *(_with_round_numbers(arg, earlier) for arg in tree.args))
    size = min(_ROUND_NUMBERS, key=lambda size: abs(math.log(size / abs(tree.value))))
    return number(math.copysign(size, tree.value))


def _factor(chance: Random) -> float:
    return float(chance.choice(_FACTORS) ** chance.choice((-1, 1)))


def _times(node: Node, factor: float) -> Node:
    offset, rest = offset_of(node)
    return shifted(scaled(rest, factor), offset * factor)


def _with_input(tree: Node, change: Callable[[Node], Node]) -> Node:
    """Change x wherever it stands, together with any factor that it has."""
    if factor_of(tree)[1] is X:
        return change(tree)
    if not tree.varies:
        return tree
    return tidy(tree.op, *(_with_input(arg, change) for arg in tree.args))


def _somewhere(change: Callable[[Node, Random], Node]) -> Callable[[Node, Random], Node]:
    def changed(tree: Node, chance: Random) -> Node:
        path, part = chance.choice(list(parts(tree)))
        return replaced(tree, path, change(part, chance))

    return changed


def _zoom(tree: Node, chance: Random) -> Node:
    """f(kx)/k: the same shape and slopes, over a narrower or wider range of inputs."""
    factor = _factor(chance)
    return _times(_with_input(tree, lambda x: _times(x, factor)), 1 / factor)


def _scale_input(tree: Node, chance: Random) -> Node:
    factor = _factor(chance)
    return _with_input(tree, lambda x: _times(x, factor))


def _scale(part: Node, chance: Random) -> Node:
    if part.op == "pow" and part.args[1].is_number and chance.random() < 0.5:
        return apply("pow", part.args[0], scaled(part.args[1], _factor(chance)))
    return _times(part, _factor(chance))


def _shift(part: Node, chance: Random) -> Node:
    offset, rest = offset_of(part)
    if offset:
        return shifted(rest, offset * _factor(chance))
    return shifted(rest, chance.choice(_OFFSETS) * chance.choice((-1, 1)))


def _swap_function(tree: Node, chance: Random) -> Node:
    calls = [(path, part) for path, part in parts(tree) if len(part.args) == 1 and part.op != "neg"]
    if not calls:
        return tree
    path, call = chance.choice(calls)
    return replaced(tree, path, apply(chance.choice(FUNCTIONS), *call.args))


def _wrap(part: Node, chance: Random) -> Node:
    return apply(chance.choice(FUNCTIONS), part)


def _join(tree: Node, chance: Random) -> Node:
    """Add a term, multiply by one, or take the greater or the lesser of the two."""
    inputs = [part.args[0] for _, part in parts(tree) if len(part.args) == 1]
    other = X
    if chance.random() < 0.75:
        argument = chance.choice([*inputs, X, _times(X, _factor(chance))])
        other = apply(chance.choice(FUNCTIONS), argument)
    op = chance.choice(("add", "add", "sub", "mul", "mul", "max", "min"))
    if op == "mul":
        return tidy(op, other, tree)
    return tidy(op, tree, scaled(other, chance.choice(_WEIGHTS)))


def _prune(tree: Node, chance: Random) -> Node:
    return chance.choice([*shorter(tree)] or [tree])


# Each change, with how often it is made. Scales and shifts matter as much as the shape does.
_CHANGES: dict[Callable[[Node, Random], Node], float] = {
    _zoom: 2,
    _scale_input: 1.5,
    _scale: 1.5,
    _somewhere(_scale): 2,
    _somewhere(_shift): 2,
    _swap_function: 2,
    _somewhere(_wrap): 0.7,
    _join: 2.5,
    _prune: 1,
}
