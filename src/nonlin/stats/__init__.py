"""Pure functions from scores to verdicts."""

from nonlin.stats.chance import is_collapsed, sampling_error
from nonlin.stats.intervals import CONFIDENCE, Estimate, estimate
from nonlin.stats.ranks import Standing, standings
from nonlin.stats.verdicts import MARGIN, SEEDS, Verdict, corrected, default_baseline, judge

__all__ = [
    "CONFIDENCE",
    "MARGIN",
    "SEEDS",
    "Estimate",
    "Standing",
    "Verdict",
    "corrected",
    "default_baseline",
    "estimate",
    "is_collapsed",
    "judge",
    "sampling_error",
    "standings",
]
