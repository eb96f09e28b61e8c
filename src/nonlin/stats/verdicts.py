"""Is it better than the baseline? Paired t intervals, corrected for the number of comparisons."""

import bisect
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from nonlin.errors import NonlinError, suggest
from nonlin.stats.intervals import CONFIDENCE, Estimate, estimate, t_quantile
from nonlin.stats.scores import Scores, are_percentages, by_seed

MARGIN = 0.005
"""Half a point of accuracy, as a fraction."""
SEEDS = 5

_POWER = 0.8
_MOST_SEEDS = 10**9

Finding = Literal["better", "worse", "equivalent", "undecided"]


@dataclass(frozen=True)
class Verdict:
    """One activation against the baseline, in the units of the scores."""

    outcome: Finding
    difference: float
    """The mean over seeds of this activation's score minus the baseline's."""
    interval: tuple[float, float]
    """Corrected for the number of comparisons. Unbounded if the differences show no spread."""
    p_value: float
    """Corrected in the same way, so it is significant exactly when the interval excludes zero."""
    seeds: int
    seeds_needed: int
    """An estimate of how many more seeds would decide; 0 once decided."""
    baseline: str
    margin: float

    @property
    def has_spread(self) -> bool:
        """False for a single seed, and where every seed gave the same difference."""
        return math.isfinite(self.interval[0])


def default_baseline(names: Iterable[str]) -> str:
    """Return ReLU, in any letter case, if it is among the names; else the first."""
    listed = list(names)
    return next((name for name in listed if str(name).casefold() == "relu"), listed[0])


def corrected(confidence: float, comparisons: int) -> float:
    """Return the confidence that each interval needs for all of them to hold at once."""
    # Bonferroni: unlike Holm's steps, it has intervals that agree with its p-values.
    return 1 - (1 - confidence) / comparisons


def judge(
    scores: Scores,
    baseline: str | None = None,
    *,
    margin: float | None = None,
    confidence: float = CONFIDENCE,
    chance: float | None = None,
    percent: bool | None = None,
    comparisons: int | None = None,
) -> dict[str, Verdict]:
    """Judge each activation against the baseline, paired by seed.

    Args:
        scores: Accuracy per seed for each name: equally long lists, or `{seed: accuracy}`.
        baseline: By default ReLU, else the first name. It gets no verdict of its own.
        margin: Differences within this are equivalent; in the scores' units. Half a point
            by default.
        confidence: The chance that all the intervals hold at once.
        chance: What a diverged run, given as NaN, scores.
        percent: Whether the scores are percentages. By default, whether they exceed 1.
        comparisons: How many comparisons to correct for, if these are only some of them.

    >>> verdicts = judge({"relu": [67.0, 65.9, 68.6, 67.3], "mine": [69.1, 68.4, 70.5, 69.6]})
    >>> verdicts["mine"].outcome, round(verdicts["mine"].difference, 1)
    ('better', 2.2)
    """
    runs = by_seed(scores, chance)
    if len(runs) < 2:
        raise NonlinError("Judging needs the scores of a baseline and at least one other name.")
    baseline = default_baseline(runs) if baseline is None else baseline
    if baseline not in runs:
        hint = suggest(str(baseline), map(str, runs))
        raise NonlinError(f"The baseline {baseline!r} is not among the scores.{hint}")
    full_marks = 100 if (are_percentages(runs) if percent is None else percent) else 1
    margin = MARGIN * full_marks if margin is None else margin
    comparisons = len(runs) - 1 if comparisons is None else comparisons
    _check_settings(margin, full_marks, confidence, comparisons, len(runs) - 1)

    each_confidence = corrected(confidence, comparisons)
    reference = runs.pop(baseline)
    verdicts = {}
    for name, own in runs.items():
        differences = [score - reference[seed] for seed, score in own.items() if seed in reference]
        if not differences:
            raise NonlinError(f"{name!r} and the baseline {baseline!r} have no seed in common.")
        gain = estimate(differences, each_confidence, scale=full_marks)
        outcome = _outcome(gain, margin)
        undecided = outcome == "undecided"
        verdicts[name] = Verdict(
            outcome=outcome,
            difference=gain.mean,
            interval=gain.interval,
            p_value=min(1.0, gain.p_value * comparisons),
            seeds=gain.count,
            seeds_needed=_seeds_needed(gain, margin, each_confidence) if undecided else 0,
            baseline=baseline,
            margin=margin,
        )
    return verdicts


def _check_settings(
    margin: float, full_marks: int, confidence: float, comparisons: int, made: int
) -> None:
    # Half a point typed as 0.5 beside fractions would call nearly everything equivalent.
    if not 0 < margin < 0.25 * full_marks:
        raise NonlinError(
            f"The margin must lie between 0 and {0.25 * full_marks:g}, not {margin:g}. It is in "
            f"the units of the scores, where half a point is {MARGIN * full_marks:g}."
        )
    if not 0.5 <= confidence < 1:
        raise NonlinError(f"The confidence must be from 0.5 to below 1, not {confidence:g}.")
    if comparisons < made:
        raise NonlinError(f"These scores make {made} comparisons, more than {comparisons}.")


def _outcome(gain: Estimate, margin: float) -> Finding:
    low, high = gain.interval
    if low > 0:
        return "better"
    if high < 0:
        return "worse"
    return "equivalent" if -margin <= low and high <= margin else "undecided"


def _seeds_needed(gain: Estimate, margin: float, confidence: float) -> int:
    """More seeds for an 80% chance to decide, if the mean and spread seen so far are true."""
    if math.isinf(gain.error):
        return max(SEEDS - gain.count, 1)
    # The interval must clear zero or fit inside the margin, whichever is easier.
    room = max(abs(gain.mean), margin - abs(gain.mean))

    def decides(count: int) -> bool:
        quantiles = t_quantile((1 + confidence) / 2, count) + t_quantile(_POWER, count)
        return quantiles * gain.deviation / math.sqrt(count) <= room

    return 1 + bisect.bisect_left(range(gain.count + 1, _MOST_SEEDS), True, key=decides)
