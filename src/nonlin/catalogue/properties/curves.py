"""Evaluate a tree together with a bound on its rounding error.

A typed formula may cancel or overflow far from 0. Moving each argument by its own error, and
seeing how the result moves, tells the function's shape from the noise of its arithmetic.
"""

from collections.abc import Sequence

import numpy as np

from nonlin.catalogue.properties.measured import EPSILON, Array, Curve, Samples
from nonlin.formula import Node, walk
from nonlin.formula.evaluation import evaluate
from nonlin.formula.sampling import numpy_operator
from nonlin.formula.splines import SPLINES

_UNDERFLOW = float(np.finfo(np.float64).smallest_normal)
_EXACT = np.zeros(())
_SPLINES = {spline.name for spline in SPLINES}


def curve_of(tree: Node) -> Curve:
    """Return the function of a tree in which x is the only symbol."""
    nodes = list(walk(tree))
    last_user = {arg: node for node in nodes for arg in node.args}

    def curve(x: Array) -> Samples:
        known: dict[Node, Samples] = {}
        for node in nodes:
            if node.args:
                known[node] = _operate(node, [known[arg] for arg in node.args])
            else:
                known[node] = Samples(x if node.varies else np.array(evaluate(node, {})), _EXACT)
            for arg in set(node.args):
                if last_user[arg] is node:
                    del known[arg]
        return Samples(*(np.broadcast_to(part, x.shape) for part in known[tree]))

    return curve


def _operate(node: Node, args: Sequence[Samples]) -> Samples:
    function = numpy_operator(node.op, len(args))
    inputs = [arg.values for arg in args]
    values = function(*inputs)
    if node.is_condition or node.op == "sign":
        return Samples(values, _EXACT)
    noise = 2 * EPSILON * abs(values) + _UNDERFLOW
    if node.op in _SPLINES:  # its coefficients cancel inside it
        noise += 32 * EPSILON * max(map(abs, inputs[1:]))
    for index, (value, doubt) in enumerate(args):
        if doubt is not _EXACT and node.op not in ("floor", "ceil"):
            below, above = (
                function(*inputs[:index], moved, *inputs[index + 1 :])
                for moved in (value - doubt, value + doubt)
            )
            noise += np.fmax(abs(below - values), abs(above - values))
    return Samples(values, noise)
