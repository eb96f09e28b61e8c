"""Accuracies as users hand them over, checked and keyed by seed."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from nonlin.errors import NonlinError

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
