"""A mean with its Student's t interval."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special  # Has the t distribution, and loads in a fraction of scipy.stats' time.

CONFIDENCE = 0.95

# Equal differences of scores that were once float32 still disagree in the seventh digit.
ROUNDING = 2e-7


@dataclass(frozen=True)
class Estimate:
    """A sample's mean. `error` is infinite where the sample shows no spread to measure."""

    mean: float
    error: float
    """Half the width of the confidence interval."""
    deviation: float
    count: int

    @property
    def interval(self) -> tuple[float, float]:
        return self.mean - self.error, self.mean + self.error


def deviation_of(sample: NDArray[np.float64]) -> float:
    """Return the sample standard deviation, without squaring a run's huge loss past a float."""
    return math.hypot(*(sample - sample.mean()).tolist()) / math.sqrt(sample.size - 1)


def estimate(values: ArrayLike, confidence: float = CONFIDENCE, scale: float = 0.0) -> Estimate:
    """Estimate the mean of `values`, which is NaN if there are none.

    If they are differences, `scale` is the size of the numbers that were subtracted.
    """
    sample = np.asarray(values, dtype=np.float64)
    if sample.size == 0:
        return Estimate(math.nan, math.inf, 0.0, 0)
    mean = float(sample.mean())
    if np.ptp(sample) <= ROUNDING * max(scale, abs(mean)):
        return Estimate(mean, math.inf, 0.0, sample.size)
    deviation = deviation_of(sample)
    quantile = float(special.stdtrit(sample.size - 1, (1 + confidence) / 2))
    return Estimate(mean, quantile * deviation / math.sqrt(sample.size), deviation, sample.size)
