"""Numbers that know how far rounding may have moved them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
EPSILON = float(np.finfo(np.float64).eps)


class Samples(NamedTuple):
    """A function's values, and a bound on the rounding error of each: NaN after an overflow."""

    values: Array
    noise: Array

    @property
    def reliable(self) -> NDArray[np.bool_]:
        return np.isfinite(self.values) & (self.noise <= 1e-7 * np.maximum(abs(self.values), 1))

    @property
    def signs(self) -> Array:
        """+1 or -1 where the sign is beyond doubt, otherwise 0."""
        return np.where(abs(self.values) > self.noise, np.sign(self.values), 0.0)


Curve = Callable[[Array], Samples]


class Approximation(NamedTuple):
    value: float
    error: float = 0.0

    @property
    def plain(self) -> float:
        """The number with the fewest digits within the error: 0.1 for 0.1000000003 ± 1e-9."""
        if abs(self.value) <= self.error:
            return 0.0
        rounded = (float(f"{self.value:.{digits}g}") for digits in range(1, 17))
        return next((near for near in rounded if abs(near - self.value) <= self.error), self.value)

    def is_below(self, other: "Approximation") -> bool:
        return self.value + self.error < other.value - other.error

    def __neg__(self) -> "Approximation":
        return Approximation(-self.value, self.error)


def agree(first: Approximation | None, second: Approximation | None) -> bool:
    """Return whether both exist, are finite, and may be the same number."""
    if first is None or second is None or math.isinf(first.value):
        return False
    return not first.is_below(second) and not second.is_below(first)


def estimates(samples: Samples) -> list[Approximation | None]:
    """Return each sample as an Approximation, or None where it is not a reliable number."""
    return [
        Approximation(float(value), float(noise)) if reliable else None
        for value, noise, reliable in zip(*samples, samples.reliable, strict=True)
    ]
