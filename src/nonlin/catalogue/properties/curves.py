"""Evaluate a tree together with a bound on its rounding error.

A typed formula may cancel or overflow far from 0. Moving each argument by its own error, and
seeing how the result moves, tells the function's shape from the noise of its arithmetic.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from nonlin.catalogue.properties.measured import EPSILON, Array, Curve, Samples
from nonlin.formula import Node, walk
from nonlin.formula.codegen import Writer, compile_source
from nonlin.formula.evaluation import expand
from nonlin.formula.operators import OPERATORS
from nonlin.formula.tree import apply, substitute, symbol

_UNDERFLOW = float(np.finfo(np.float64).smallest_normal)
_EXACT = np.zeros(())


def curve_of(tree: Node) -> Curve:
    """Return the function of a tree in which x is the only symbol."""
    tree = substitute(tree, {}, _spelled_out)
    nodes = list(walk(tree))
    last_user = {arg: node for node in nodes for arg in node.args}

    def curve(x: Array) -> Samples:
        known: dict[Node, Samples] = {}
        for node in nodes:
            if node.args:
                known[node] = _operate(node, [known[arg] for arg in node.args])
            else:
                known[node] = Samples(x if node.varies else np.array(node.value), _EXACT)
            for arg in set(node.args):
                if last_user[arg] is node:
                    del known[arg]
        return Samples(*(np.broadcast_to(part, x.shape) for part in known[tree]))

    return curve


def _spelled_out(op: str, *args: Node) -> Node:
    """A spline cancels inside, so its error must be followed step by step; π becomes a number."""
    is_compound = not args or callable(OPERATORS[op].definition)
    return expand(op, args) if is_compound else apply(op, *args)


def _operate(node: Node, args: Sequence[Samples]) -> Samples:
    """A condition's noise is whether it could go either way."""
    function = _operator(node.op, len(args))
    inputs = [arg.values for arg in args]
    values = function(*inputs)
    noise = np.False_ if node.is_condition else 2 * EPSILON * abs(values) + _UNDERFLOW
    for index, (value, doubt) in enumerate(args):
        if doubt is _EXACT:
            continue
        moves = [value ^ doubt] if node.args[index].is_condition else [value - doubt, value + doubt]
        results = [function(*inputs[:index], moved, *inputs[index + 1 :]) for moved in moves]
        if node.is_condition:
            noise = noise | (results[0] != values) | (results[-1] != values)
        else:
            noise = noise + np.fmax(abs(results[0] - values), abs(results[-1] - values))
    return Samples(values, noise)


@cache
def _operator(op: str, count: int) -> Callable[..., Any]:
    others = [f"u{index}" for index in range(1, count)]
    writer = Writer("numpy", "float64", others)
    source = writer.module(writer.function("operator", apply(op, *map(symbol, ["x", *others]))))
    function: Callable[..., Any] = compile_source(source)["operator"]
    return function
