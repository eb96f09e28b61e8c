"""Trying a tree on many inputs at once, to see where its arithmetic fails."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nonlin.formula.codegen import Writer, compile_source
from nonlin.formula.evaluation import evaluate
from nonlin.formula.parameters import Parameter
from nonlin.formula.tree import Node, apply, symbol, walk

Array: TypeAlias = NDArray[Any]


@cache
def numpy_operator(op: str, count: int) -> Callable[..., Any]:
    others = [f"u{index}" for index in range(1, count)]
    writer = Writer("numpy", "float64", others)
    source = writer.module(writer.function("operator", apply(op, *map(symbol, ["x", *others]))))
    function: Callable[..., Any] = compile_source(source)["operator"]
    return function


def sample(root: Node, symbols: Mapping[str, ArrayLike], dtype: str) -> dict[Node, Array]:
    """Every part's values."""
    known: dict[Node, Array] = {}
    with np.errstate(all="ignore"):
        for node in walk(root):
            if node.args:
                function = numpy_operator(node.op, len(node.args))
                known[node] = np.asarray(function(*(known[arg] for arg in node.args)))
            else:
                known[node] = np.asarray(
                    symbols[node.name] if node.name else evaluate(node, {}), dtype
                )
    return known


def likely_values(learned: Sequence[Parameter]) -> list[dict[str, float]]:
    """Sets of values that training might reach. None is round, so no two cancel by chance."""

    def moved(parameter: Parameter, factor: float) -> float:
        (low, high), start = parameter.bounds, parameter.initial
        value = start * factor if start else factor - 1
        if not low < value < high:
            value = start + ((low if value <= low else high) - start) * factor / (1 + factor)
        return value

    return [
        {one.name: moved(one, factor + 0.0371 * (i % 7)) for i, one in enumerate(learned)}
        for factor in ((1.2137, 0.3119) if learned else (1,))
    ]
