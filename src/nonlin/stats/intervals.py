"""A mean with its Student's t interval."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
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

    @property
    def p_value(self) -> float:
        """The two-sided p-value of a true mean of zero."""
        if math.isinf(self.error):
            return 1.0
        t = abs(self.mean) / self.deviation * math.sqrt(self.count)
        return float(2 * special.stdtr(self.count - 1, -t))


def t_quantile(probability: float, count: int) -> float:
    """Return a quantile of Student's t for the mean of `count` values."""
    return float(special.stdtrit(count - 1, probability))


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
    deviation = float(sample.std(ddof=1))
    error = t_quantile((1 + confidence) / 2, sample.size) * deviation / math.sqrt(sample.size)
    return Estimate(mean, error, deviation, sample.size)
