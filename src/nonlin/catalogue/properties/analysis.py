"""From a survey of a formula to its `Properties`."""

import math
from itertools import pairwise
from typing import NamedTuple

from nonlin.catalogue.properties.breaks import find_breaks
from nonlin.catalogue.properties.gain import integrate_gain
from nonlin.catalogue.properties.measured import Approximation, agree, estimates
from nonlin.catalogue.properties.record import (
    Direction,
    Discontinuity,
    Interval,
    Kink,
    Properties,
    Saturation,
)
from nonlin.catalogue.properties.survey import Extreme, Pieces, Survey
from nonlin.formula import Node, walk

_HIGHEST_ORDER = 4
_LARGEST_TREE = 1500  # each derivative is a few times the size of the last
_SAMPLED = frozenset(["range", "limits", "monotonic", "largest_slope", "saturation", "gain"])
_STRUCTURAL = frozenset(["domain", "continuous", "kinks", "smoothness"])


class _Joint(NamedTuple):
    """The function at a break. `value` is None where rounding decides which piece holds it."""

    x: float
    left: Approximation | None
    value: Approximation | None
    right: Approximation | None
    defined: bool
    interior: bool

    @property
    def continuous(self) -> bool:
        # x is within rounding of the break, so its value may belong to either side.
        meets = self.value is None or agree(self.left, self.value) or agree(self.value, self.right)
        return self.defined and meets and agree(self.left, self.right)


def analyse(tree: Node) -> Properties:
    """Return the properties of a tree in which x is the only symbol."""
    breaks = find_breaks(tree)
    function = Survey(tree, Pieces(tree, breaks))
    joints = _joints(function)
    heights = function.extremes([joint.value for joint in joints])
    slopes = function.derivative.extremes([])
    discontinuities = tuple(
        Discontinuity(joint.x, _plain(joint.left), _plain(joint.right))
        for joint in joints
        if joint.interior and not joint.continuous
    )
    smoothness, is_lower_bound = (-1, False) if discontinuities else _smoothness(function, joints)
    left, right = (_plain(end.limit) for end in function.ends)
    return Properties(
        domain=_domain(function.pieces, joints),
        range=heights and _interval(*heights),
        limits=(left, right),
        direction=slopes and _direction(slopes[0].value, slopes[1].value, joints),
        discontinuities=discontinuities,
        kinks=_kinks(function, joints),
        smoothness=smoothness,
        smoothness_is_lower_bound=is_lower_bound,
        largest_slope=slopes and max(abs(slope.value) for slope in slopes),
        saturation=(_saturation(left, function.flat[0]), _saturation(right, function.flat[-1])),
        gain=integrate_gain(lambda z: function(z).values, breaks.landmarks),
        breaks=tuple(joint.x for joint in joints),
        endless=breaks.endless,
        estimates=_SAMPLED if breaks.certain else _SAMPLED | _STRUCTURAL,
    )


def _plain(estimate: Approximation | None) -> float | None:
    return None if estimate is None else estimate.plain


def _interval(low: Extreme, high: Extreme) -> Interval:
    return Interval(low.value, high.value, low.attained, high.attained)


def _joints(function: Survey) -> list[_Joint]:
    points, defined = function.pieces.breaks.points, function.pieces.defined
    samples = function(points)
    joints = []
    for index, value in enumerate(estimates(samples)):
        left, right = (side.limit for side in function.sides[index])
        # No float is π/2, so tan is finite at the pole that was found for it.
        is_defined = math.isfinite(samples.values[index]) and not _is_pole(left, right)
        interior = bool(defined[index] and defined[index + 1])
        x = float(points[index])
        joints.append(_Joint(x, left, value if is_defined else None, right, is_defined, interior))
    return joints


def _is_pole(*sides: Approximation | None) -> bool:
    limits = [side.value for side in sides if side]
    return bool(limits) and all(map(math.isinf, limits))


def _domain(pieces: Pieces, joints: list[_Joint]) -> tuple[Interval, ...]:
    edges = [(-math.inf, False), *((joint.x, joint.defined) for joint in joints), (math.inf, False)]
    parts: list[Interval] = []
    for ((low, has_low), (high, has_high)), defined in zip(
        pairwise(edges), pieces.defined, strict=True
    ):
        if not defined:
            continue
        if has_low and parts and parts[-1].high == low:
            parts[-1] = parts[-1]._replace(high=high, includes_high=has_high)
        else:
            parts.append(Interval(low, high, has_low, has_high))
    return tuple(parts)


def _direction(least: float, greatest: float, joints: list[_Joint]) -> Direction | None:
    """Combine the bounds of the slope with the steps from one break to the next."""
    levels = [level for j in joints for level in (j.left, j.value, j.right) if level]
    rises = greatest > 0 or any(before.is_below(after) for before, after in pairwise(levels))
    falls = least < 0 or any(after.is_below(before) for before, after in pairwise(levels))
    if rises:
        return None if falls else "increasing"
    return "decreasing" if falls else "constant"


def _kinks(function: Survey, joints: list[_Joint]) -> tuple[Kink, ...]:
    kinks = []
    for index, joint in enumerate(joints):
        # On a flat piece the slope's own formula may be 0/0, as that of sqrt(relu(x)) is.
        left, right = (
            side.limit or (Approximation(0.0) if function.flat[piece] else None)
            for piece, side in enumerate(function.derivative.sides[index], start=index)
        )
        if joint.interior and joint.continuous and not agree(left, right):
            kinks.append(Kink(joint.x, _plain(left), _plain(right)))
    return tuple(kinks)


def _smoothness(function: Survey, joints: list[_Joint]) -> tuple[float, bool]:
    """Return the class of a continuous function, and whether it may be higher."""
    interior = [index for index, joint in enumerate(joints) if joint.interior]
    if not interior:
        return math.inf, False
    survey = function
    for order in range(_HIGHEST_ORDER):
        if order and len(list(walk(survey.tree))) > _LARGEST_TREE:
            return order, True
        survey = survey.derivative
        if not all(agree(*(side.limit for side in survey.sides[index])) for index in interior):
            return order, False
    return _HIGHEST_ORDER, True


def _saturation(limit: float | None, flat: bool) -> Saturation | None:
    if limit is None or math.isinf(limit):
        return None
    return "hard" if flat else "soft"
