"""Accuracies as users hand them over, checked and keyed by seed."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from nonlin.errors import NonlinError, suggest
from nonlin.stats.intervals import CONFIDENCE
from nonlin.stats.known_metrics import metric_named
from nonlin.stats.verdicts import Verdict, default_baseline, judge_pair

MARGIN = 0.005

Scores = Mapping[str, Iterable[float] | Mapping[Any, float]]
BySeed = dict[str, dict[Hashable, float]]


def by_seed(scores: Scores, chance: float | None) -> BySeed:
    """Key each activation's accuracies by seed. NaN, a diverged run, becomes `chance`."""
    if not hasattr(scores, "items"):
        raise NonlinError(
            "Give the scores as a mapping from each name to its accuracy per seed, "
            'such as {"relu": [0.671, 0.668], "mine": [0.679, 0.674]}.'
        )
    keyed = {name: _one_activation(name, runs, chance) for name, runs in scores.items()}
    lengths = {name: len(keyed[name]) for name, runs in scores.items() if not hasattr(runs, "keys")}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
        raise NonlinError(
            f"Scores are paired by position, so the lists must be equally long, but {counts}. "
            "To pair on the seeds in common, give {seed: accuracy} for each."
        )
    return keyed


def are_percentages(scores: BySeed) -> bool:
    """Tell percentages from fractions, and refuse what looks like a mixture."""
    highest = {name: max(runs.values()) for name, runs in scores.items() if runs}
    above = [name for name, score in highest.items() if score > 1]
    below = [name for name, score in highest.items() if score <= 1]
    if above and below:
        raise NonlinError(
            f"The scores of {above[0]!r} look like percentages and those of {below[0]!r} like "
            "fractions. Use one unit, or pass percent=True if all are percentages."
        )
    return bool(above)


def _one_activation(name: str, runs: Any, chance: float | None) -> dict[Hashable, float]:
    try:
        if isinstance(runs, str):
            raise TypeError
        pairs = runs.items() if hasattr(runs, "keys") else enumerate(runs)
        numbers = {seed: float(score) for seed, score in pairs}
    except (TypeError, ValueError):
        raise NonlinError(f"The scores of {name!r} must be numbers, one for each seed.") from None
    for seed, score in numbers.items():
        if math.isnan(score):
            if chance is None:
                raise NonlinError(
                    f"{name!r} has a score of NaN. A diverged run is not dropped but scores "
                    "chance: for ten classes, pass chance=0.1, or chance=10 with percentages."
                )
            numbers[seed] = score = chance
        if not 0 <= score <= 100:
            raise NonlinError(
                f"{name!r} has a score of {score:g}. Scores are accuracies: "
                "fractions from 0 to 1, or percentages from 0 to 100."
            )
    return numbers


def judge(
    scores: Scores,
    baseline: str | None = None,
    *,
    metric: str = "accuracy",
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

    measure = metric_named(metric)
    measure = replace(measure.as_percentages() if full_marks > 1 else measure, margin=margin)
    reference = runs.pop(baseline)
    for name, own in runs.items():
        if not own.keys() & reference.keys():
            raise NonlinError(f"{name!r} and the baseline {baseline!r} have no seed in common.")
    return {
        name: judge_pair(
            own,
            reference,
            measure,
            baseline=baseline,
            comparisons=comparisons,
            confidence=confidence,
        )
        for name, own in runs.items()
    }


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
