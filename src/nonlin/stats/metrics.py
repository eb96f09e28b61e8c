"""What a score measures: which way is better, how it is judged, and how it is printed."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from nonlin.errors import NonlinError
from nonlin.stats.intervals import estimate

Direction = Literal["higher", "lower"]

_SMALLEST_POINTS, POINTS_LIMIT = 0.05, 25
_DEFAULT_MARGIN = 0.01
"""As a share of a typical score."""
_DEFAULT_RATIO_MARGIN = math.log(1.05)
_SPAN_FOR_RATIOS = 10


@dataclass(frozen=True)
class Average:
    """A mean score with its 95% interval. Both are geometric where scores are judged as ratios."""

    mean: float
    interval: tuple[float, float]
    """Within the metric's range; unbounded if the scores show no spread."""
    count: int
    error: float
    """Half the interval's width before it is cut to the range, on the judged scale."""
    deviation: float
    """On the judged scale."""


@dataclass(frozen=True)
class Metric:
    """Results folders store these fields as JSON."""

    name: str
    """As in the columns `val_NAME` and `test_NAME`."""
    title: str
    better: Direction
    unit: str = ""
    scale: Literal["linear", "log"] = "linear"
    """Scores on a log scale are judged as ratios."""
    margin: float | None = None
    """Differences within it are equivalent. On a log scale, it is the logarithm of a ratio."""
    diverged: float | None = None
    """What a diverged run scores. None is the worst score among those compared."""
    factor: float = 1.0
    """Scores are multiplied by this for printing: 100 shows fractions as percentages."""
    decimals: int | None = None
    """None prints four significant digits."""
    lowest: float | None = None
    highest: float | None = None

    @property
    def in_points(self) -> bool:
        """Whether the scores are shares, whose differences are percentage points."""
        return self.unit == "%" and self.scale == "linear"

    @property
    def difference_unit(self) -> str:
        return "points" if self.in_points else self.unit

    def number(self, value: float, signed: bool = False) -> str:
        """Print a score, or a difference of scores, without its unit."""
        digits = "#.4g" if self.decimals is None else f".{self.decimals}f"
        return f"{value * self.factor:{'+' if signed else ''}z{digits}}".removesuffix(".")

    def format(self, score: float) -> str:
        return f"{self.number(score)}{'' if self.unit == '%' else ' '}{self.unit}".rstrip()

    def format_margin(self) -> str:
        """Print the margin as a user types it, with its unit: "0.5 points" or "5%"."""
        if self.scale == "log":
            return f"{100 * math.expm1(self.known_margin):.3g}%"
        return f"{self.known_margin * self.factor:.3g} {self.difference_unit}".rstrip()

    @property
    def known_margin(self) -> float:
        assert self.margin is not None, "The metric must first be fitted to its scores."
        return self.margin

    def badness(self, score: float) -> float:
        """Return a key that sorts the best score first, and NaN or an infinity last."""
        if not math.isfinite(score):
            return math.inf
        return score if self.better == "lower" else -score

    def counted(self, score: float) -> float:
        """Return what a run counts as. A score that is NaN or infinite is a diverged run's."""
        return score if math.isfinite(score) or self.diverged is None else self.diverged

    def judged(self, scores: Iterable[float]) -> NDArray[np.float64]:
        """Return the scores on the scale on which they are judged."""
        values = np.array([self.counted(score) for score in scores], dtype=np.float64)
        return np.log(values) if self.scale == "log" else values

    def average(self, scores: Iterable[float]) -> Average:
        found = estimate(self.judged(scores))
        mean, (low, high) = found.mean, found.interval
        if self.scale == "log":
            mean, low, high = map(exp, (mean, low, high))
        low = low if self.lowest is None else max(low, self.lowest)
        high = high if self.highest is None else min(high, self.highest)
        interval = (low, high) if math.isfinite(found.error) else found.interval
        return Average(mean, interval, found.count, found.error, found.deviation)

    def with_margin(self, typed: float) -> Self:
        """Take a margin in points for shares, in per cent for ratios, else in the metric's unit.

        Call this before `fitted_to`, so that what a margin means does not depend on the scores.
        """
        if self.in_points and not _SMALLEST_POINTS <= typed < POINTS_LIMIT:
            raise NonlinError(
                f"margin cannot be {typed:g}. It is in points of {self.name.replace('_', ' ')}, "
                f"from {_SMALLEST_POINTS} to below {POINTS_LIMIT}: half a point is 0.5."
            )
        if not 0 < typed < math.inf:
            unit = "per cent" if self.scale == "log" else self.unit or "the unit of the scores"
            raise NonlinError(f"margin cannot be {typed:g}. It is a positive number, in {unit}.")
        margin = math.log1p(typed / 100) if self.scale == "log" else typed / self.factor
        return replace(self, margin=margin)

    def fitted_to(self, scores: Iterable[float]) -> Self:
        """Settle what only scores can tell. The result has a margin, even if there are none."""
        seen = [float(score) for score in scores if math.isfinite(score)]
        if not seen:
            return self if self.margin else replace(self, margin=_DEFAULT_MARGIN)
        metric = self.as_percentages() if self._looks_like_percentages(seen) else self
        metric = metric._with_scale_for(seen)
        if metric.lowest is not None and min(seen) < metric.lowest:
            metric = replace(metric, lowest=None)
        if metric.highest is not None and max(seen) > metric.highest:
            metric = replace(metric, highest=None)
        if metric.diverged is None:
            metric = replace(metric, diverged=max(seen, key=metric.badness))
        return metric

    def as_percentages(self) -> Self:
        """Return a share's metric for scores that run to 100, where it expected fractions."""
        margin, highest = (x and x * self.factor for x in (self.margin, self.highest))
        return replace(self, factor=1.0, margin=margin, highest=highest)

    def _looks_like_percentages(self, seen: list[float]) -> bool:
        # A share with no ceiling, such as a word error rate, can pass 1 in a bad run.
        top = statistics.median(seen) if self.highest is None else max(seen)
        return self.in_points and top > 1

    def _with_scale_for(self, seen: list[float]) -> Self:
        positive = min(seen) > 0 and (self.diverged is None or self.diverged > 0)
        # From the better half, so that a few hopeless activations do not widen the margin.
        better_half = sorted(seen, key=self.badness)[: (len(seen) + 1) // 2]
        size = statistics.median(map(abs, better_half)) or max(map(abs, seen)) or 1.0
        if self.scale == "log" and not positive:
            share = math.expm1(self.margin or _DEFAULT_RATIO_MARGIN)
            return replace(self, scale="linear", margin=_one_digit(share * size))
        if self.margin is not None:
            return self
        spans_orders = positive and max(seen) >= _SPAN_FOR_RATIOS * min(seen)
        if self.scale == "log" or (self.better == "lower" and spans_orders):
            return replace(self, scale="log", margin=_DEFAULT_RATIO_MARGIN, decimals=None)
        return replace(self, margin=_one_digit(_DEFAULT_MARGIN * size))


def exp(logarithm: float) -> float:
    """Undo a logarithm. The wide interval of two seeds can reach past the largest float."""
    return math.inf if logarithm > 709 else math.exp(logarithm)


def _one_digit(value: float) -> float:
    return float(f"{value:.0e}")
