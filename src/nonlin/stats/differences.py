"""The mean difference between two activations' scores, with its interval and p-value."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from nonlin.stats.intervals import ROUNDING
from nonlin.stats.sequential import SEEDS

Sample = NDArray[np.float64]


@dataclass(frozen=True)
class Difference:
    mean: float
    count: int
    """Pairs, or the runs of the side that has fewer."""
    standard_error: float
    """0 where the runs show no spread; the sign test then takes the place of Student's t."""
    freedom: float
    is_identity: bool = False
    """The scores vary from seed to seed, yet both sides got the same in each."""

    def p_value(self) -> float:
        """Two-sided, for a true difference of zero."""
        if self.standard_error:
            return float(2 * special.stdtr(self.freedom, -abs(self.mean) / self.standard_error))
        return min(1.0, 0.5 ** (self.count - 1)) if self.mean else 1.0

    def half_width(self, alpha: float) -> float:
        """Of the interval that misses the true difference with a chance of `alpha`."""
        if self.standard_error:
            return self._quantile(alpha / 2) * self.standard_error
        return 0.0 if self.count >= self._unanimous_runs(alpha) else math.inf

    def would_fit(self, count: int, room: float, alpha: float, power: float) -> bool:
        """Tell whether `count` runs would likely bring the half-width below `room`."""
        if not self.standard_error:
            return count >= (SEEDS if self.count < 2 else self._unanimous_runs(alpha))
        then = replace(self, freedom=self.freedom * (count - 1) / (self.count - 1))
        quantiles = then._quantile(alpha / 2) + then._quantile(1 - power)
        return quantiles * self.standard_error * math.sqrt(self.count / count) <= room

    def _quantile(self, tail: float) -> float:
        return -float(special.stdtrit(self.freedom, tail))

    def _unanimous_runs(self, alpha: float) -> int:
        """How many runs must agree exactly before that is no accident."""
        return SEEDS if self.is_identity else math.floor(2 - math.log2(alpha))


def paired(own: Sample, base: Sample, rounding: float) -> Difference:
    """Student's t on the differences, seed by seed. Gaps below `rounding` count as none."""
    differences = own - base
    count, mean = differences.size, float(differences.mean())
    if np.ptp(differences) > rounding:
        return Difference(mean, count, _standard_error(differences), count - 1)
    varies = bool(np.ptp(base) > rounding)
    if abs(mean) <= rounding:
        return Difference(0.0, count, 0.0, count - 1, is_identity=varies)
    if not varies or count < SEEDS:
        return Difference(mean, count, 0.0, count - 1)
    # Scores from a small test set move in steps, which can hide a spread. Assume that they did:
    # this is the standard error if one seed's difference were off by the smallest step seen.
    steps = np.diff(np.sort(np.concatenate([own, base])))
    step = float(steps[steps > rounding].min(initial=abs(mean)))
    return Difference(mean, count, step / count, count - 1)


def unpaired(own: Sample, base: Sample, rounding: float) -> Difference:
    """Welch's t, which does not assume that both sides have the same spread."""
    count, mean = min(own.size, base.size), float(own.mean() - base.mean())
    if count < 2 or max(np.ptp(own), np.ptp(base)) <= rounding:
        return Difference(mean if abs(mean) > rounding else 0.0, count, 0.0, count - 1)
    error = math.hypot(_standard_error(own), _standard_error(base))
    freedom = 1 / sum((_standard_error(x) / error) ** 4 / (x.size - 1) for x in (own, base))
    return Difference(mean, count, error, freedom)


def rounding_of(own: Sample, base: Sample, logarithms: bool) -> float:
    """Return the largest gap that rounding alone could have left between these scores."""
    return ROUNDING * (1.0 if logarithms else float(np.abs(np.concatenate([own, base])).max()))


def _standard_error(sample: Sample) -> float:
    return float(sample.std(ddof=1)) / math.sqrt(sample.size)
