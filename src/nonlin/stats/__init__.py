"""Pure functions from scores to verdicts."""

from nonlin.stats.accuracy import is_collapsed, sampling_error
from nonlin.stats.intervals import CONFIDENCE, Estimate, estimate
from nonlin.stats.known_metrics import known_metric, metric_named
from nonlin.stats.metrics import Average, Metric
from nonlin.stats.ranks import Standing, standings
from nonlin.stats.sequential import SEEDS, judging_divisor, looks
from nonlin.stats.verdicts import Verdict, corrected, default_baseline, judge_pair

__all__ = [
    "CONFIDENCE",
    "SEEDS",
    "Average",
    "Estimate",
    "Metric",
    "Standing",
    "Verdict",
    "corrected",
    "default_baseline",
    "estimate",
    "is_collapsed",
    "judge_pair",
    "judging_divisor",
    "known_metric",
    "looks",
    "metric_named",
    "sampling_error",
    "standings",
]
