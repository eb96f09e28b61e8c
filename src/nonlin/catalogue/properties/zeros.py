"""Where to sample the real line, and how to find a function's zeros on it."""

import numpy as np

from nonlin.catalogue.properties.measured import EPSILON, Approximation, Array, Curve

MOST_POINTS = 128
"""A periodic function has zeros without end; only this many, the nearest to 0, are followed."""

_SIZES = np.concatenate(
    [np.geomspace(1e-300, 1e-7, 100), np.geomspace(1e-7, 1e7, 400), np.geomspace(1e7, 1e300, 150)]
)
_GRID = np.unique(np.concatenate([-_SIZES, _SIZES, np.linspace(-32, 32, 2049)]))
_HALO = np.geomspace(1e-13, 1, 40)
_SECTIONS = np.linspace(0, 1, 33)
_ROUNDS = 13  # 32**13 sections split the grid's widest cell into single floats


def grid_around(landmarks: Array) -> Array:
    """Return sorted points that cover all floats, densely near 0 and beside each landmark."""
    offsets = np.maximum(abs(landmarks), 1)[:, None] * np.concatenate([-_HALO, [0], _HALO])
    return np.union1d(_GRID, landmarks[:, None] + offsets)


def zeros(curve: Curve, landmarks: Array) -> Array:
    """Return the landmarks at which the curve vanishes, and the points where its sign changes."""
    values, noise = curve(landmarks)
    vanishing = landmarks[abs(values) <= noise]
    return distinct(vanishing, crossings(curve, grid_around(landmarks), cuts=vanishing))


def crossings(curve: Curve, grid: Array, cuts: Array) -> Array:
    """Return the points where the curve's sign changes, other than across one of the cuts."""
    signs = curve(grid).signs
    x, signs = grid[signs != 0], signs[signs != 0]
    cells = np.flatnonzero((signs[:-1] != signs[1:]) & (np.diff(np.searchsorted(cuts, x)) == 0))
    # Those of ordinary size come first: zeros may crowd towards 0 as well as run to infinity.
    cells = cells[np.argsort(abs(np.log(abs(x[cells]))))[:MOST_POINTS]]
    return _narrow(curve, x[cells], x[cells + 1], signs[cells]) if len(cells) else np.empty(0)


def distinct(*groups: Array) -> Array:
    """Return the points in order, without those that differ from another only by rounding."""
    points = np.unique(np.concatenate(groups))
    points = points[np.diff(points, prepend=-np.inf) > 64 * EPSILON * abs(points)]
    return np.sort(points[np.argsort(abs(points))[:MOST_POINTS]])


def _narrow(curve: Curve, low: Array, high: Array, sign_at_low: Array) -> Array:
    rows, holds_zero = np.arange(len(low)), (low <= 0) & (high >= 0)
    for _ in range(_ROUNDS):
        x = low[:, None] + (high - low)[:, None] * _SECTIONS
        x[:, -1] = high
        first_changed = np.argmax(curve(x).values * sign_at_low[:, None] <= 0, axis=1)
        low, high = x[rows, first_changed - 1], x[rows, first_changed]
    high = np.where(holds_zero, 0.0, high)  # or the zero would be where the curve underflows
    return np.array([Approximation(float(zero), 2 * EPSILON * abs(zero)).plain for zero in high])
