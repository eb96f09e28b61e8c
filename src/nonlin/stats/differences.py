"""The mean difference between two activations' scores, with its interval and p-value."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from nonlin.stats.intervals import ROUNDING, deviation_of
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


def paired(own: Sample, base: Sample, logarithms: bool) -> Difference:
    """Student's t on the differences, seed by seed."""
    differences = own - base
    count, mean = differences.size, float(differences.mean())
    rounding = np.maximum(_rounding(own, logarithms), _rounding(base, logarithms))
    if _varies(differences, rounding):
        return Difference(mean, count, _standard_error(differences), count - 1)
    scores_vary = _varies(base, rounding)
    if np.all(abs(differences) <= rounding):
        return Difference(0.0, count, 0.0, count - 1, is_identity=scores_vary)
    if not scores_vary or count < SEEDS:
        return Difference(mean, count, 0.0, count - 1)
    # Scores from a small test set move in steps, which can hide a spread. Assume that they did:
    # this is the standard error if one seed's difference were off by the smallest step seen.
    steps = np.diff(np.sort(np.concatenate([own, base])))
    step = float(steps[steps > np.median(rounding)].min(initial=abs(mean)))
    return Difference(mean, count, step / count, count - 1)


def unpaired(own: Sample, base: Sample, logarithms: bool) -> Difference:
    """Welch's t, which does not assume that both sides have the same spread."""
    count, mean = min(own.size, base.size), float(own.mean() - base.mean())
    both = np.concatenate([own, base])
    if count < 2 or not any(_varies(side, _rounding(side, logarithms)) for side in (own, base)):
        differs = _varies(both, _rounding(both, logarithms))
        return Difference(mean if differs else 0.0, count, 0.0, count - 1)
    error = math.hypot(_standard_error(own), _standard_error(base))
    freedom = 1 / sum((_standard_error(x) / error) ** 4 / (x.size - 1) for x in (own, base))
    return Difference(mean, count, error, freedom)


def _rounding(scores: Sample, logarithms: bool) -> Sample:
    """Return how far rounding alone could have moved each score."""
    return np.full_like(scores, ROUNDING) if logarithms else ROUNDING * abs(scores)


def _varies(values: Sample, rounding: Sample) -> bool:
    return bool((values - rounding).max() > (values + rounding).min())


def _standard_error(sample: Sample) -> float:
    return deviation_of(sample) / math.sqrt(sample.size)
