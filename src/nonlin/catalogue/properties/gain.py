"""The factor on initial weights that carries a unit variance through an activation."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from nonlin.catalogue.properties.measured import Array

_REACH = 37.0  # the normal density underflows soon after
_CLOSEST = 1e-11
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)


def integrate_gain(function: Callable[[Array], Array], landmarks: ArrayLike = (0,)) -> float | None:
    """Return 1 / sqrt(E[f(z)²]), or None if the expectation is zero, infinite or undefined.

    Gauss-Legendre panels shrink towards each landmark, so that kinks cost no accuracy.
    """
    marks = np.asarray(landmarks, float)
    marks = marks[abs(marks) < _REACH]
    steps = np.geomspace(_CLOSEST, 1, 26)
    graded = marks[:, None] + np.concatenate([-steps, [0], steps])
    edges = np.union1d(np.linspace(-_REACH, _REACH, 297), graded)
    centres, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    z = centres[:, None] + halves[:, None] * _NODES
    values = function(z.ravel()).reshape(z.shape)
    panels = halves * ((values * np.exp(-z * z / 4)) ** 2 @ _WEIGHTS)
    total = float(panels.sum())
    # A divergent integral has weight left in the very last panels, at a pole or in the tails.
    last = (abs(centres[:, None] - marks) < _CLOSEST).any(axis=1) | (abs(centres) > _REACH - 1)
    if not 0 < total < math.inf or panels[last].sum() > 1e-4 * total:
        return None
    return math.sqrt(math.sqrt(2 * math.pi) / total)
