"""A formula's sampled values and slopes: is it new, can it train, and what is it like?"""

import math
from collections.abc import Mapping
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial.hermite_e import hermevander

from nonlin.catalogue import Activation, get
from nonlin.discovery.trees import is_call
from nonlin.formula import Node, Parameter
from nonlin.formula.sampling import Array, numpy_operator, sample

# A network's inputs to its activation may be of any of these spreads.
_SPREADS = np.array([0.25, 1.0, 3.0])
# Off centre, so that no point falls on a kink.
_STANDARD = np.linspace(-3.4, 3.4, 48) + 0.0123
_WEIGHTS = np.exp(-(_STANDARD**2) / 2) / np.exp(-(_STANDARD**2) / 2).sum()
_POINTS = np.outer(_SPREADS, _STANDARD)
_STEP = 1e-4
_FAR = np.array([-30.0, 0.0, 30.0])
_INPUTS = np.concatenate([(_POINTS - _STEP).ravel(), (_POINTS + _STEP).ravel(), _FAR])
_DEGREES = np.arange(1, 5)
# Multiplying a row of values by this gives its Hermite coefficients of degrees 1 to 4.
_HERMITE = (hermevander(_STANDARD, 4)[:, 1:] / np.sqrt(_DEGREES.cumprod())) * _WEIGHTS[:, None]

_LARGEST_VALUE = 1e5
_FLATTEST, _STEEPEST = 1e-3, 1e2
_LEAST_BEND = 0.02
_PARTS_KEPT = 4096


class Curve:
    """A formula at `_INPUTS`. Its values and slopes have a row for each of `_SPREADS`."""

    def __init__(self, sampled: Array) -> None:
        below, above = sampled[: -_FAR.size].reshape(2, *_POINTS.shape)
        self._sampled = sampled
        with np.errstate(all="ignore"):
            self.values, self.slopes = (above + below) / 2, (above - below) / (2 * _STEP)

    @property
    def identity(self) -> bytes:
        """The same for formulas that are the same function in value."""
        return bytes((np.arcsinh(self._sampled).round(6) + 0.0).tobytes())

    @property
    def can_train(self) -> bool:
        """False if it is not finite, or is huge, constant or a straight line."""
        if not np.abs(self._sampled).max() <= _LARGEST_VALUE:
            return False
        steepness = math.sqrt(self.slopes[1] ** 2 @ _WEIGHTS)
        bends = np.ptp(self.slopes[:2]) > _LEAST_BEND * steepness
        return _FLATTEST < steepness < _STEEPEST and bool(bends)


class Sampler:
    """Samples formulas. They share most of their parts, so recent parts' values are cached."""

    def __init__(self, learned: Mapping[str, Parameter]) -> None:
        self._symbols = {"x": _INPUTS} | {k: np.float64(_nudged(v)) for k, v in learned.items()}
        self._values = lru_cache(_PARTS_KEPT)(self._compute)

    def curve(self, tree: Node) -> Curve:
        with np.errstate(all="ignore"):
            return Curve(self._values(tree))

    def _compute(self, node: Node) -> Array:
        if not node.args:
            return sample(node, self._symbols, "float64")[node]
        args = [self._values(arg) for arg in node.args]
        if is_call(node):
            body = _body_of(node.op)
            return sample(body, {"x": args[0]}, "float64")[body]
        return np.asarray(numpy_operator(node.op, len(args))(*args))


def curve_of(activation: Activation) -> Curve:
    return Sampler({}).curve(_computed(activation))


def _nudged(parameter: Parameter) -> float:
    """Just off its initial value, so that `a*x; a=learn(1)` is not taken for `x`."""
    return parameter.initial + 1e-3


def _computed(activation: Activation) -> Node:
    formula = activation.formula
    return formula.frozen({one.name: _nudged(one) for one in formula.learned}).stable


@cache
def _body_of(name: str) -> Node:
    return _computed(get(name))


def features(curves: list[Curve]) -> Array:
    """Describe each curve by what it does to normal inputs of each spread, in a row of numbers.

    A mirror image, which trains alike from symmetric initial weights, has the same row.
    """
    values, slopes = np.array([c.values for c in curves]), np.array([c.slopes for c in curves])
    mean = values @ _WEIGHTS
    centred = values - mean[..., None]
    spread = np.sqrt(centred**2 @ _WEIGHTS) + 1e-4
    steepness = np.sqrt(slopes**2 @ _WEIGHTS) + 1e-4
    # How much of the output is a line, a parabola, and so on.
    shares = np.abs(centred @ _HERMITE) / spread[..., None]
    bend = np.sqrt(np.maximum(1 - shares[..., 0] ** 2, 0))
    columns = [
        np.log(steepness),
        np.log(steepness * _SPREADS / spread + 0.1),
        np.arcsinh(np.abs(mean) / spread),
        np.log(bend * spread / _SPREADS + 0.01),
        2 * (np.abs(slopes) < 0.1 * steepness[..., None]) @ _WEIGHTS,
        *np.moveaxis(2 * shares, -1, 0),
    ]
    return np.concatenate(columns, axis=1)
