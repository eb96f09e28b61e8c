"""How activations stand over several models or data sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Standing:
    average_rank: float
    """1 is best; tied activations share the mean of their ranks."""
    wins: int
    """The settings in which no other activation scored better."""


def standings(scores: Mapping[str, Sequence[float]]) -> dict[str, Standing]:
    """Rank names by a number for each setting, higher being better. The best comes first."""
    from scipy.stats import rankdata  # Slow to load, and most studies have a single setting.

    # Rounded, so that the order of a sum cannot break a tie.
    table = np.array(list(scores.values()), dtype=np.float64).round(12)
    ranks = rankdata(-table, axis=0).mean(axis=1)
    wins = (table == table.max(axis=0)).sum(axis=1)
    names = list(scores)
    order = np.lexsort((-wins, ranks))
    return {names[i]: Standing(float(ranks[i]), int(wins[i])) for i in order}
