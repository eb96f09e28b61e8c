"""From stored trials to ranked and judged activations. All other output is worded from these."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from nonlin import stats
from nonlin.catalogue import Activation, get
from nonlin.stats import Average, Estimate, Metric, Verdict
from nonlin.study.labels import label_of
from nonlin.study.plan import DataSummary
from nonlin.study.stored import StoredStudy
from nonlin.study.trial import Entry, Record, Trial


@dataclass(frozen=True, eq=False)
class Contender:
    """One activation's runs in one setting."""

    entry: Entry
    """Any one of its entries: they differ only in the seed."""
    runs: dict[int, Record]
    """By seed: those that ended or diverged."""
    failed_seeds: frozenset[int]
    pending: int
    metric: Metric

    @property
    def failed(self) -> int:
        return len(self.failed_seeds)

    @property
    def label(self) -> str:
        return self.entry.label

    @property
    def trial(self) -> Trial:
        return self.entry.trial

    @cached_property
    def function(self) -> Activation | None:
        """None for an activation that is the user's own code."""
        return None if self.trial.custom else get(self.trial.activation)

    @cached_property
    def scores(self) -> dict[int, float]:
        """The test score of each run, by seed."""
        found = {seed: score_of(run, "test", self.metric) for seed, run in self.runs.items()}
        return {seed: score for seed, score in found.items() if score is not None}

    @cached_property
    def score(self) -> Average:
        """The mean test score, which is geometric where scores are judged as ratios."""
        return self.metric.average(self.scores.values())

    def differences_from(self, other: "Contender") -> dict[int, float]:
        """Return this score minus the other's for each shared seed; for ratios, as logarithms."""
        shared = [seed for seed in self.scores if seed in other.scores]
        own, theirs = (self.metric.judged(c.scores[s] for s in shared) for c in (self, other))
        return dict(zip(shared, (own - theirs).tolist(), strict=True))

    def measured(self, measure: str) -> dict[int, float]:
        """Return a score or a field of the outcome by seed, for the runs that ended well."""
        ended = ((seed, run.outcome) for seed, run in self.runs.items())
        values = {seed: getattr(end, measure) for seed, end in ended if end.status == "ok"}
        return {seed: value for seed, value in values.items() if value is not None}

    def mean(self, measure: str) -> Estimate:
        return stats.estimate(list(self.measured(measure).values()))

    @cached_property
    def diverged(self) -> list[int]:
        return [seed for seed, run in self.runs.items() if run.outcome.status == "diverged"]


@dataclass(frozen=True, eq=False)
class Comparison:
    """All the activations of one setting."""

    setting: str
    data: DataSummary
    metric: Metric
    """The data's own, fitted to the scores and with the study's margin."""
    contenders: list[Contender]
    """In the order in which they were named, with or without results."""
    baselines: list[Contender]
    comparisons: int
    """How many the whole study makes: each interval is corrected for them all."""
    looks: tuple[int, ...] | None
    verdict_metric: Metric
    """Fitted to the first look alone, so that later seeds cannot change an earlier verdict."""
    confidence: float = stats.CONFIDENCE
    judging: int = 1
    """Above 1 if a search has judged finalists before, which makes these verdicts stricter."""

    @property
    def baseline(self) -> Contender:
        return self.baselines[0]

    @cached_property
    def ranked(self) -> list[Contender]:
        """Those that have a score, best first."""
        return sorted((c for c in self.contenders if c.scores), key=self._badness)

    def rank(self, contender: Contender) -> int:
        """Count from 1. Equal means share a rank."""
        own = self._badness(contender)
        return 1 + bisect_left(self.ranked, own - 1e-12 * abs(own), key=self._badness)

    @cached_property
    def verdicts(self) -> dict[str, dict[str, Verdict]]:
        """By baseline, then by activation, best first."""
        return {
            baseline.label: {
                rival.label: self._verdict(rival, baseline)
                for rival in self.ranked
                if rival is not baseline and baseline.scores
            }
            for baseline in self.baselines
        }

    @cached_property
    def next_looks(self) -> dict[str, int]:
        """How many seeds in all each activation needs for its next look. Empty when none does."""
        needed: dict[str, int] = {}
        for baseline, verdicts in self.verdicts.items():
            for rival, verdict in verdicts.items():
                for label in (baseline, rival):
                    needed[label] = max(needed.get(label, 0), verdict.next_look or 0)
        return {c.label: needed[c.label] for c in self.contenders if needed.get(c.label)}

    def _verdict(self, rival: Contender, baseline: Contender) -> Verdict:
        own, base = (c.scores | dict.fromkeys(c.diverged, math.nan) for c in (rival, baseline))
        unscored = (rival.runs.keys() - own.keys()) | (baseline.runs.keys() - base.keys())
        return stats.judge_pair(
            own,
            base,
            self.verdict_metric,
            baseline=baseline.label,
            comparisons=self.comparisons * stats.judging_divisor(self.judging),
            confidence=self.confidence,
            looks=self.looks,
            failed=rival.failed_seeds | baseline.failed_seeds | unscored,
        )

    def _badness(self, contender: Contender) -> float:
        return self.metric.badness(contender.score.mean)


def score_of(record: Record, split: str, metric: Metric) -> float | None:
    """Return a run's "val" or "test" score. A diverged run has the metric's; a failed one, none."""
    if record.outcome.status == "diverged":
        return metric.diverged
    return record.outcome.scores.get(f"{split}_{metric.name}")


def compare(study: StoredStudy) -> list[Comparison]:
    """Rank and judge the activations in each of the study's settings."""
    grouped: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    entries = (*study.records, *study.pending)
    for entry in entries:
        grouped[entry.setting][entry.label].append(entry)
    specs = {entry.label: entry.trial.spec for entry in entries}
    chosen = list(dict.fromkeys(label_of(name, specs, "baseline") for name in study.baselines))
    found = [_comparison(study, setting, by_label, chosen) for setting, by_label in grouped.items()]
    # Pending trials count too, so that the correction does not grow as results come in.
    total = sum(each.comparisons for each in found)
    return [replace(each, comparisons=total) for each in found]


def standings(comparisons: list[Comparison]) -> tuple[dict[str, stats.Standing], list[Comparison]]:
    """Return average ranks, and the settings behind them: those where every activation scored."""
    labels = list(dict.fromkeys(c.label for each in comparisons for c in each.ranked))
    complete = [each for each in comparisons if len(each.ranked) == len(labels) > 1]
    if len(complete) < 2:
        return {}, []
    merits = [{c.label: -each.rank(c) for c in each.ranked} for each in complete]
    return stats.standings({label: [one[label] for one in merits] for label in labels}), complete


def _comparison(
    study: StoredStudy, setting: str, by_label: dict[str, list[Entry]], chosen: Sequence[str]
) -> Comparison:
    entries = [entry for some in by_label.values() for entry in some]
    data = study.data[entries[0].trial.data_fingerprint]
    stated = data.metric if study.margin is None else data.metric.with_margin(study.margin)
    scores = _test_scores(entries, stated)
    early = [e for e in entries if study.looks is None or e.trial.seed < study.looks[0]]
    verdict_metric = stated.fitted_to(_test_scores(early, stated) or scores)
    metric = verdict_metric.fitted_to(scores)
    contenders = {
        label: _contender(by_label[label], metric) for label in study.labels if label in by_label
    }
    baselines = [contenders[label] for label in chosen if label in contenders]
    baselines = baselines or [_usual_baseline(contenders, data)]
    # Two baselines are compared with each other once, though both see the verdict.
    pairs = sum(len(contenders) - number for number in range(1, len(baselines) + 1))
    return Comparison(
        setting=setting,
        data=data,
        metric=metric,
        contenders=list(contenders.values()),
        baselines=baselines,
        comparisons=pairs,
        looks=study.looks,
        verdict_metric=verdict_metric,
        judging=study.search.judging if study.search else 1,
    )


def _test_scores(entries: list[Entry], metric: Metric) -> list[float]:
    """Return the scores that were measured, which a diverged run's is not."""
    name = f"test_{metric.name}"
    measured = (entry.outcome.scores for entry in entries if isinstance(entry, Record))
    return [scores[name] for scores in measured if name in scores]


def _contender(entries: list[Entry], metric: Metric) -> Contender:
    records = [entry for entry in entries if isinstance(entry, Record)]
    runs = {r.trial.seed: r for r in records if r.outcome.status != "failed"}
    failed = frozenset(r.trial.seed for r in records if r.outcome.status == "failed")
    return Contender(entries[0], runs, failed, len(entries) - len(records), metric)


def _usual_baseline(contenders: dict[str, Contender], data: DataSummary) -> Contender:
    usual = (c for c in contenders.values() if c.trial.spec == data.usual_baseline)
    return next(usual, None) or contenders[stats.default_baseline(contenders)]
