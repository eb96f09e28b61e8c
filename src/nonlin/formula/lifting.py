"""Numbers lifted out of trees, so that formulas which differ only in them share their code."""

import math
from collections import Counter
from collections.abc import Sequence

from nonlin.formula.tree import Node, apply, number, symbol, walk


def with_signs_in_numbers(roots: Sequence[Node]) -> list[Node]:
    """Write u − 2 as u + (−2), and u − 2v as u + (−2)v, so that a sign does not change the form.

    A product with other uses is left alone. Fused into the sum, it would skip a rounding that
    they have, and no longer cancel with them.
    """
    uses = Counter(arg for node in walk(*roots) for arg in node.args)
    new: dict[Node, Node] = {}
    for node in walk(*roots):
        op, args = node.op, [new[arg] for arg in node.args]
        if op == "sub" and args[1].is_number:
            op, args[1] = "add", number(-args[1].value)
        elif op == "sub" and uses[node.args[1]] == 1:
            opposite = _opposite(args[1])
            if opposite and not uses[opposite]:
                op, args[1] = "add", opposite
        if op == "add" and args[0].is_number:
            args.reverse()
        new[node] = apply(op, *args) if args else node
    return [new[root] for root in roots]


class Lifter:
    """Puts the symbols #0, #1... in place of numbers. Zero and NaN stay.

    Each use has a symbol of its own, so numbers that are equal by chance give the same tree.
    """

    def __init__(self) -> None:
        self.numbers: list[float] = []
        self._lifted: dict[Node, Node] = {}

    def __call__(self, roots: Sequence[Node]) -> list[Node]:
        """Parts that were seen before keep their symbols, so a compiler computes them once."""
        lifted = self._lifted
        for node in walk(*roots):
            if node in lifted or node.is_number:
                continue
            if (opposite := _opposite(node)) and opposite in lifted:
                lifted[node] = apply("neg", lifted[opposite])  # σ(2x) and σ(−2x) share their work
            else:
                lifted[node] = apply(node.op, *map(self._use, node.args)) if node.args else node
        return [*map(self._use, roots)]

    def _use(self, node: Node) -> Node:
        if not node.is_number:
            return self._lifted[node]
        if node.value == 0 or math.isnan(node.value):
            return node
        self.numbers.append(node.value)
        return symbol(f"#{len(self.numbers) - 1}")


def _opposite(node: Node) -> Node | None:
    """For a number times something, the same product with the other sign."""
    if node.op != "mul" or not node.args[0].is_number:
        return None
    return apply("mul", number(-node.args[0].value), node.args[1])
