"""Is it better than the baseline? t intervals, corrected for the comparisons and the looks."""

import bisect
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from nonlin.errors import NonlinError
from nonlin.stats import differences
from nonlin.stats.differences import Difference
from nonlin.stats.intervals import CONFIDENCE
from nonlin.stats.metrics import Metric, exp
from nonlin.stats.sequential import LOOKS

_POWER = 0.8
_MOST_SEEDS = 2**30

Finding = Literal["better", "worse", "equivalent", "undecided"]


@dataclass(frozen=True)
class Verdict:
    """One activation against the baseline, in the units of the scores."""

    outcome: Finding
    difference: float
    """This activation's mean score minus the baseline's; for ratios, of geometric means."""
    interval: tuple[float, float]
    """Corrected for the comparisons and looks. Unbounded while the seeds are too few to tell.

    For ratios, it is `ratio_interval` applied to the baseline's geometric mean.
    """
    p_value: float
    """Corrected in the same way, so it is significant exactly when the interval excludes zero."""
    seeds: int
    """The pairs that the verdict rests on; if unpaired, the runs of the side that has fewer."""
    seeds_needed: int
    """An estimate of how many more seeds would decide; 0 once decided."""
    baseline: str
    margin: float
    ratio: float | None = None
    """This activation's geometric mean over the baseline's, where scores are judged as ratios."""
    ratio_interval: tuple[float, float] | None = None
    paired: bool = True
    next_look: int | None = None
    """How many seeds the next look needs in all. None if decided, or if no look is left."""

    @property
    def has_spread(self) -> bool:
        """False for a single seed, and for a few seeds that all gave the same difference."""
        return math.isfinite(self.interval[0])


def default_baseline(names: Iterable[str]) -> str:
    """Return ReLU, in any letter case, if it is among the names; else the first."""
    listed = list(names)
    return next((name for name in listed if str(name).casefold() == "relu"), listed[0])


def corrected(
    confidence: float,
    comparisons: int,
    looks: Sequence[int] | None = None,
    most_looks: int = len(LOOKS),
) -> float:
    """Return the confidence that each interval needs for all of them to hold at once."""
    # A look's share does not grow when a cap leaves fewer looks, since the study may go on later.
    shares = 1 if looks is None else max(len(looks), most_looks)
    # Bonferroni: unlike Holm's steps, it has intervals that agree with its p-values.
    return 1 - (1 - confidence) / (comparisons * shares)


def judge_pair(
    scores: Mapping[Any, float],
    baseline_scores: Mapping[Any, float],
    metric: Metric,
    *,
    baseline: str,
    comparisons: int,
    confidence: float = CONFIDENCE,
    looks: Sequence[int] | None = None,
    most_looks: int = len(LOOKS),
    failed: Collection[int] = (),
) -> Verdict:
    """Judge one activation's scores by seed against the baseline's. NaN is a diverged run.

    Without `looks`, the design is fixed: the seeds in common count, and if they are too few to
    pair, all runs are judged unpaired. With them, seeds count from 0, and the verdict is that of
    the first look that decides, or else of the last that is complete. A look is complete once each
    of its seeds has both scores or is in `failed`: any other seed may still be running.
    """
    if not scores or not baseline_scores:
        raise NonlinError(f"A verdict needs scores of both {baseline!r} and its rival.")
    alpha = 1 - corrected(confidence, comparisons, looks, most_looks)
    test = _Test(metric, baseline, confidence, alpha)

    def judge_seeds(seeds: list[Any]) -> Verdict:
        if not seeds:
            return test.verdict([*scores.values()], [*baseline_scores.values()], paired=False)
        own, base = ([side[seed] for seed in seeds] for side in (scores, baseline_scores))
        return test.verdict(own, base, paired=True)

    shared = [seed for seed in scores if seed in baseline_scores]
    if looks is None:
        too_few = len(shared) < 2 <= min(len(scores), len(baseline_scores))
        return judge_seeds([] if too_few else shared)
    verdict, next_look = None, None
    for look in looks:
        seeds = sorted(seed for seed in shared if seed < look)
        if not {*seeds, *failed}.issuperset(range(look)):
            next_look = look
            break
        if seeds and (verdict := judge_seeds(seeds)).outcome != "undecided":
            return verdict
    verdict = verdict or _withheld(judge_seeds(sorted(shared)))
    wanted = verdict.seeds + verdict.seeds_needed
    total = next((look for look in looks if look >= max(wanted, next_look or math.inf)), wanted)
    return replace(verdict, seeds_needed=total - verdict.seeds, next_look=next_look)


def _withheld(verdict: Verdict) -> Verdict:
    """Keep only the mean. An interval now would be a look that no correction allows for."""
    return replace(
        verdict,
        outcome="undecided",
        interval=(-math.inf, math.inf),
        ratio_interval=None if verdict.ratio is None else (0.0, math.inf),
        p_value=1.0,
        seeds_needed=1,
        paired=True,
    )


@dataclass(frozen=True)
class _Test:
    metric: Metric
    baseline: str
    confidence: float
    alpha: float
    """This test's share of the error."""

    def verdict(self, scores: list[float], baseline_scores: list[float], paired: bool) -> Verdict:
        metric = self.metric.fitted_to([*scores, *baseline_scores])
        if metric.diverged is None:  # Every run diverged, so any one number will do for them all.
            metric = replace(metric, diverged=1.0)
        own, base = metric.judged(scores), metric.judged(baseline_scores)
        test = differences.paired if paired else differences.unpaired
        found = test(own, base, logarithms=metric.scale == "log")
        width, margin = found.half_width(self.alpha), metric.known_margin
        low, high = found.mean - width, found.mean + width
        outcome = _outcome(low, high, metric)
        # A diverged run may count as the worst score seen, which can lie within the margin.
        if outcome == "equivalent" and _diverged(scores) != _diverged(baseline_scores):
            outcome = "undecided"
        p_value = found.p_value() * (1 - self.confidence) / self.alpha
        verdict = Verdict(
            outcome=outcome,
            difference=found.mean,
            interval=(low, high),
            p_value=1.0 if math.isinf(width) else min(1.0, p_value),
            seeds=found.count,
            seeds_needed=self._seeds_needed(found, margin) if outcome == "undecided" else 0,
            baseline=self.baseline,
            margin=margin,
            paired=paired,
        )
        return _as_ratio(verdict, exp(float(base.mean()))) if metric.scale == "log" else verdict

    def _seeds_needed(self, found: Difference, margin: float) -> int:
        """More seeds for an 80% chance to decide, if the mean and spread seen so far are true."""
        # The interval must clear zero or fit inside the margin, whichever is easier.
        room = max(abs(found.mean), margin - abs(found.mean))

        def decides(more: int) -> bool:
            return found.would_fit(found.count + more, room, self.alpha, _POWER)

        enough = next((2**power for power in range(30) if decides(2**power)), _MOST_SEEDS)
        return bisect.bisect_left(range(enough), True, lo=enough // 2 + 1, key=decides)


def _diverged(scores: list[float]) -> list[int]:
    return [at for at, score in enumerate(scores) if not math.isfinite(score)]


def _outcome(low: float, high: float, metric: Metric) -> Finding:
    if low > 0 or high < 0:
        return "better" if (low > 0) == (metric.better == "higher") else "worse"
    return "equivalent" if max(-low, high) <= metric.known_margin else "undecided"


def _as_ratio(logarithms: Verdict, baseline_mean: float) -> Verdict:
    ratio, low, high = map(exp, (logarithms.difference, *logarithms.interval))
    scaled = baseline_mean * (low - 1), baseline_mean * (high - 1)
    return replace(
        logarithms,
        difference=baseline_mean * (ratio - 1),
        interval=scaled if logarithms.has_spread else logarithms.interval,
        margin=baseline_mean * math.expm1(logarithms.margin),
        ratio=ratio,
        ratio_interval=(low, high),
    )
