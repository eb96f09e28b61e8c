"""Where a function is heading, judged from samples that close in on a point or on infinity."""

import math
from typing import NamedTuple

import numpy as np

from nonlin.catalogue.properties.measured import EPSILON, Approximation, Array, Curve, Samples

_OUTWARD = np.geomspace(1, 1e300, 4000)
_STEPS_INWARD = 200
_FEWEST_SAMPLES = 4


class Approach(NamedTuple):
    """What a function does on the way to a point. An oscillation has no limit, but may grow."""

    limit: Approximation | None
    unbounded_below: bool = False
    unbounded_above: bool = False


def at_infinity(curve: Curve) -> tuple[Approach, Approach]:
    return _approach(curve(-_OUTWARD)), _approach(curve(_OUTWARD))


def paths_to(points: Array) -> Array:
    """Return x[point, side, step], closing in on each sorted point from the left and the right."""
    gaps = np.diff(points, prepend=-np.inf, append=np.inf)
    farthest = np.minimum(np.minimum(gaps[:-1], gaps[1:]), np.maximum(abs(points), 1)) / 2
    nearest = np.maximum(8 * EPSILON * abs(points), 1e-60 * farthest)
    distances = np.exp(np.linspace(np.log(farthest), np.log(nearest), _STEPS_INWARD, axis=1))
    paths: Array = points[:, None, None] + np.stack([-distances, distances], axis=1)
    return paths


def along(curve: Curve, paths: Array) -> list[tuple[Approach, Approach]]:
    """Return each point's approach from the left and from the right. A NaN step is skipped."""
    values, noise = curve(paths)
    return [
        (_approach(Samples(near[0], doubt[0])), _approach(Samples(near[1], doubt[1])))
        for near, doubt in zip(np.where(np.isnan(paths), np.nan, values), noise, strict=True)
    ]


def _approach(samples: Samples) -> Approach:
    reliable = samples.reliable
    values, noise = samples.values[reliable], samples.noise[reliable]
    if len(values) < _FEWEST_SAMPLES:
        return Approach(None)
    width = max(2, len(values) // 8)
    late, earlier = values[-width:], values[-2 * width : -width]
    spread, rounding = float(np.ptp(late)), float(noise[-width:].max())
    if spread <= 4 * rounding or spread < np.ptp(earlier) / 2:
        return Approach(Approximation(float(late[-1]), spread + 2 * rounding))
    for sign in (1, -1):
        if limit := _slow_rise(sign * values, width):
            return Approach(Approximation(sign * limit.value, limit.error))
    first_half = values[: len(values) // 2]
    margin = np.ptp(first_half) / 4
    return Approach(
        None,
        unbounded_below=bool(values.min() < first_half.min() - margin),
        unbounded_above=bool(values.max() > first_half.max() + margin),
    )


def _slow_rise(values: Array, width: int) -> Approximation | None:
    """Return the limit of samples that rise without settling, or None if they do not rise."""
    early, middle, late = (values[: len(values) // part][-width:] for part in (4, 2, 1))
    if not (early.max() <= middle.min() and middle.max() < late.min()):
        return None
    first, second = float(middle[-1] - early[-1]), float(late[-1] - middle[-1])
    # The distance is squared from stretch to stretch, so even log(log(x)) gains as much again.
    if second >= 0.9 * first:
        return Approximation(math.inf)
    remaining = second * second / (first - second)  # Aitken's extrapolation
    return Approximation(float(late[-1]) + remaining, remaining)
