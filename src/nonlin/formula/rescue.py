"""Finding out whether overflow or underflow can spoil a tree's result, and how to notice it."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from nonlin.formula.codegen import Rescue
from nonlin.formula.grammar import filled
from nonlin.formula.sampling import Array, sample
from nonlin.formula.tree import ZERO, Node, apply
from nonlin.formula.wide import widened

USUAL = 1e4  # a network whose activations are larger has diverged

# Dense where an exponential, or the exponential of one, leaves the range of float32.
_SIZES = np.concatenate(
    [np.geomspace(1e-30, 1e-2, 15), np.geomspace(0.013, 1013, 64), np.geomspace(3e3, 1e30, 28)]
)
_INPUTS = np.array([0, *_SIZES, *-_SIZES], np.float32)
_LARGEST, _SMALLEST = 1e37, 1e-37


def inputs(trials: Sequence[Mapping[str, float]]) -> dict[str, Array]:
    """Values of x from tiny to huge, with each set of values for the learned parameters."""
    learned = {name: [values[name] for values in trials] for name in trials[0]}
    columns = {name: np.repeat(row, _INPUTS.size).astype("f") for name, row in learned.items()}
    return {**columns, "x": np.tile(_INPUTS, len(trials))}


def is_wrong(result: Array, right: Array) -> Array:
    """Where the right result fits float32, and the other is nowhere near it."""
    with np.errstate(all="ignore"):
        return (abs(right) < _LARGEST) & ~(abs(result - right) <= 1e-3 * abs(right) + 1e-6)


def _loses_phase(single: Mapping[Node, Array], double: Mapping[Node, Array]) -> Array:
    """Where an angle is so large that rounding decides its sine. No range brings that back."""
    lost = np.asarray(False)
    for node in single:
        if node.op in ("sin", "cos", "tan"):
            angle = node.args[0]
            is_rounded = (single[angle] != double[angle]) & ~is_wrong(single[angle], double[angle])
            lost = lost | (is_rounded & (abs(double[angle]) > USUAL))
    return lost


def find_rescue(
    tree: Node, holes: Sequence[Node], trials: Sequence[Mapping[str, float]], is_derivative: bool
) -> Rescue | None:
    """None if the tree needs none. What fails in float64 fails sooner in float32."""
    symbols = inputs(trials)
    single, double = (sample(tree, symbols, dtype) for dtype in ("float32", "float64"))
    tried = ~(_loses_phase(single, double) & np.isfinite(single[tree]))
    tried = tried & (symbols["x"] != 0 if ZERO in holes else True)
    if not (tried & (is_wrong(single[tree], double[tree]) | np.isnan(double[tree]))).any():
        return None
    wide = widened(tree, is_derivative=is_derivative)
    wrong = tried & is_wrong(single[tree], sample(wide, symbols, "float64")[wide])
    # A result that is finite yet wrong, such as 1e30/∞, shows only in the part that overflowed.
    unnoticed = wrong & np.isfinite(single[tree])
    signs = [filled("u != u or abs(u) == inf", u=tree)]
    for node, values in single.items():
        overflows = np.isinf(values) & np.isfinite(double[node])
        underflows = (
            (abs(values) < _SMALLEST) & (abs(double[node]) > 0) & (abs(double[node]) < _SMALLEST)
        )
        for fails, test in (overflows, "abs(u) == inf"), (underflows, f"abs(u) < {_SMALLEST}"):
            if node.varies and (fails & unnoticed).any():
                signs.append(filled(test, u=node))
                unnoticed &= ~fails
    wrong &= ~unnoticed  # those are lost to rounding, which no range brings back
    if not wrong.any():
        return None
    needed = apply("and", reduce(lambda a, b: apply("or", a, b), signs), filled("abs(x) < inf"))
    better = filled("v if u != u else u", u=wide, v=tree)
    return Rescue(needed, better, is_rare=bool(abs(symbols["x"][wrong]).min() > USUAL))
