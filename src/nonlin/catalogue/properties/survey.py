"""A formula and its derivatives, each examined over the pieces between the formula's breaks."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nonlin.catalogue.properties import limits
from nonlin.catalogue.properties.breaks import Breaks
from nonlin.catalogue.properties.curves import curve_of
from nonlin.catalogue.properties.limits import Approach
from nonlin.catalogue.properties.measured import Approximation, Array, Samples, estimates
from nonlin.catalogue.properties.zeros import crossings, grid_around
from nonlin.formula import Node
from nonlin.formula.calculus import differentiate


class Extreme(NamedTuple):
    value: float
    attained: bool


class Pieces:
    """The open intervals that the breaks cut the real line into, with samples from each."""

    def __init__(self, tree: Node, breaks: Breaks) -> None:
        self.breaks = breaks
        points = breaks.points
        grid = np.union1d(grid_around(breaks.landmarks), (points[:-1] + points[1:]) / 2)
        self.grid = np.setdiff1d(grid, points)
        self.defined = np.isfinite(curve_of(tree)(_typical(points)).values)
        self.paths = limits.paths_to(points)
        for guard in breaks.guards:
            # Very near a break, rounding may choose the wrong piece: stop short of that.
            unsure = curve_of(guard)(self.paths).signs == 0
            self.paths[unsure & ~unsure[..., :1]] = np.nan

    def index(self, x: Array) -> np.ndarray:
        return np.searchsorted(self.breaks.points, x)

    def any_within(self, holds: np.ndarray) -> np.ndarray:
        """Return, for each piece, whether something holds at any of its points of the grid."""
        return np.isin(np.arange(len(self.breaks.points) + 1), self.index(self.grid[holds]))


def _typical(points: Array) -> Array:
    """Return a point in each piece: near 0, where nothing overflows, and not a whole number."""
    lows, highs = np.append(-np.inf, points), np.append(points, np.inf)
    nearest = np.clip(0, lows, highs)
    reach = np.maximum(1, 1e-6 * abs(nearest))
    room = np.where(highs > -lows, highs, lows) - nearest
    return np.asarray(nearest + 0.4142 * np.clip(room, -reach, reach))


class Survey:
    """One tree: the function itself or a derivative. Each finding is made when first asked for."""

    def __init__(self, tree: Node, pieces: Pieces) -> None:
        self.tree, self.pieces = tree, pieces
        self._curve = curve_of(tree)

    def __call__(self, x: Array) -> Samples:
        # The slope of log(x) is a number for x < 0 too, where there is no function.
        values, noise = self._curve(x)
        inside = self.pieces.defined[self.pieces.index(x)] | np.isin(x, self.pieces.breaks.points)
        return Samples(np.where(inside, values, np.nan), noise)

    @cached_property
    def derivative(self) -> "Survey":
        return Survey(differentiate(self.tree), self.pieces)

    @cached_property
    def sampled(self) -> Samples:
        return self(self.pieces.grid)

    @cached_property
    def ends(self) -> tuple[Approach, Approach]:
        return limits.at_infinity(self)

    @cached_property
    def sides(self) -> list[tuple[Approach, Approach]]:
        """How the tree approaches each break, from the left and from the right."""
        return limits.along(self, self.pieces.paths)

    @cached_property
    def flat(self) -> np.ndarray:
        """For each piece, whether the tree is constant on it."""
        sloping = self.pieces.any_within(self.derivative.sampled.signs != 0)
        return np.where(sloping, False, self.pieces.defined)

    def extremes(self, also_attained: list[Approximation | None]) -> tuple[Extreme, Extreme] | None:
        """Return the infimum and the supremum over the pieces and some further values."""
        approaches = [*self.ends, *(side for pair in self.sides for side in pair)]
        approached = [approach.limit for approach in approaches if approach.limit]
        approached += [Approximation(-math.inf) for near in approaches if near.unbounded_below]
        approached += [Approximation(math.inf) for near in approaches if near.unbounded_above]
        attained = [value for value in (*self._levels(), *also_attained) if value]
        values, noise = (part[self.sampled.reliable] for part in self.sampled)
        if not len(values):
            return None
        low, high = np.argmin(values + noise), np.argmax(values - noise)
        lowest, highest = (Approximation(float(values[i]), float(noise[i])) for i in (low, high))
        floor = _supremum([-v for v in attained], [-v for v in approached], -lowest)
        return Extreme(0.0 - floor.value, floor.attained), _supremum(attained, approached, highest)

    def _levels(self) -> list[Approximation | None]:
        """The values at turning points and on flat pieces."""
        pieces = self.pieces
        turning = crossings(self.derivative, pieces.grid, cuts=pieces.breaks.points)
        usable = pieces.grid[self.sampled.reliable & self.flat[pieces.index(pieces.grid)]]
        _, one_a_piece = np.unique(pieces.index(usable), return_index=True)
        return estimates(self(np.concatenate([turning, usable[one_a_piece]])))


def _supremum(
    attained: list[Approximation], approached: list[Approximation], sample: Approximation
) -> Extreme:
    """A mere sample counts only if it is clearly highest: rounding takes sigmoid right to 1."""
    best = max([*attained, *approached, sample], key=lambda each: each.value - each.error)
    for candidates, reached in (attained, True), (approached, False):
        for candidate in candidates:
            if not candidate.is_below(best):
                return Extreme(candidate.plain, reached)
    return Extreme(sample.plain, attained=True)
