"""Recognising a known function under any spelling, so that it is not trained again."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from nonlin.catalogue import Activation
from nonlin.leaderboard.board import Board
from nonlin.planning.activations import StudyActivation, study_activations

# Dense where networks work, and sparse far beyond. None is a round number, where kinks lie.
_SIZES = np.concatenate([np.linspace(1e-3, 8, 4000), np.geomspace(1e-8, 1e6, 300)]) * np.pi / 3
_POINTS = np.concatenate([-_SIZES, _SIZES])


def known_name(function: StudyActivation, board: Board) -> str | None:
    """Return the stored function that has the same values and slopes, far past float32's digits."""
    if len(function.layers) != 1:
        return None
    (own,) = function.layers
    for name in board.known:
        known = _known(name)
        if known.gated == function.gated and _are_same(own, known.layers[0]):
            return name
    return None


@cache
def _known(name: str) -> StudyActivation:
    return study_activations(name)[0]


def _are_same(one: Activation, other: Activation) -> bool:
    if one.fingerprint == other.fingerprint:
        return True
    if any(f.formula.learned or f.random_slopes for f in (one, other)):
        return False
    return bool(np.allclose(_curves(one), _curves(other), rtol=1e-9, atol=1e-12))


@cache
def _curves(f: Activation) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        return np.stack([f(_POINTS), f.derivative(_POINTS)])
