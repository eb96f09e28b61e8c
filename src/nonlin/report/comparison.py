"""From stored trials to ranked and judged activations. All other output is worded from these."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nonlin import stats
from nonlin.catalogue import Activation, get
from nonlin.report.rows import scored
from nonlin.stats import Estimate, Verdict
from nonlin.study import DataSummary, Entry, Record, Results, Trial
from nonlin.study.judging import label_of


@dataclass(frozen=True, eq=False)
class Contender:
    """One activation's runs in one setting."""

    label: str
    trial: Trial
    """Any one of its trials: they differ only in the seed."""
    tuned: bool
    runs: dict[int, Record]
    """By seed: those that ended or diverged."""
    failed: int
    pending: int
    data: DataSummary
    test_labels: NDArray[np.int64]
    verdict: Verdict | None = None

    @cached_property
    def function(self) -> Activation | None:
        """None for an activation that is the user's own code."""
        return None if self.trial.custom else get(self.trial.activation)

    @cached_property
    def scores(self) -> dict[int, float]:
        return {
            seed: scored(run, "test_accuracy", self.data) or 0.0 for seed, run in self.runs.items()
        }

    @cached_property
    def accuracy(self) -> Estimate:
        return stats.estimate(list(self.scores.values()))

    def measured(self, measure: str) -> dict[int, float]:
        """Return a field of the outcome by seed, for the runs that trained to the end."""
        ended = ((seed, run.outcome) for seed, run in self.runs.items())
        values = {seed: getattr(end, measure) for seed, end in ended if end.status == "ok"}
        return {seed: value for seed, value in values.items() if value is not None}

    def mean(self, measure: str) -> Estimate:
        return stats.estimate(list(self.measured(measure).values()))

    @cached_property
    def diverged(self) -> list[int]:
        return [seed for seed, run in self.runs.items() if run.outcome.status == "diverged"]

    @cached_property
    def collapsed(self) -> list[int]:
        """The seeds that trained to the end and are no better than guessing."""
        answers = ((seed, run.outcome.predictions) for seed, run in self.runs.items())
        return [
            seed
            for seed, given in answers
            if given is not None and stats.is_collapsed(given, self.test_labels)
        ]

    def correct(self, seeds: Collection[int]) -> NDArray[np.float64]:
        """Return, for each test example, the share of these seeds that got it right."""
        total = np.zeros(self.test_labels.size)
        for seed in seeds:
            given = self.runs[seed].outcome.predictions
            total += self.scores[seed] if given is None else given == self.test_labels
        return total / len(seeds)

    @cached_property
    def sampling_error(self) -> float:
        return stats.sampling_error(self.correct(self.runs))

    @cached_property
    def class_accuracy(self) -> NDArray[np.float64]:
        """NaN for a class that has no test example."""
        classes = len(self.data.classes)
        sizes = np.bincount(self.test_labels, minlength=classes)
        right = np.bincount(self.test_labels, self.correct(self.runs), minlength=classes)
        return right / np.where(sizes, sizes, np.nan)

    def gains_over(self, other: "Contender") -> dict[int, float]:
        """Return the difference in accuracy for each seed that both have run."""
        shared = (seed for seed in self.runs if seed in other.runs)
        return {seed: self.scores[seed] - other.scores[seed] for seed in shared}

    def sampling_error_over(self, other: "Contender") -> float:
        """Return the sampling error of the difference: small where both miss the same examples."""
        shared = self.gains_over(other)
        return stats.sampling_error(self.correct(shared) - other.correct(shared))


@dataclass(frozen=True, eq=False)
class Comparison:
    """All the activations of one setting."""

    setting: str
    contenders: list[Contender]
    """In the order in which they were named, with or without results."""
    baseline: Contender
    margin: float
    comparisons: int
    """How many the whole study makes: each interval is corrected for them all."""

    @cached_property
    def ranked(self) -> list[Contender]:
        """Those that have a score, best first."""
        return sorted((c for c in self.contenders if c.runs), key=_shortfall)

    @cached_property
    def judged(self) -> list[tuple[Contender, Verdict]]:
        return [(c, c.verdict) for c in self.ranked if c.verdict]

    @property
    def data(self) -> DataSummary:
        return self.baseline.data

    def rank(self, contender: Contender) -> int:
        """Count from 1. Equal means share a rank."""
        return 1 + bisect_left(self.ranked, _shortfall(contender) - 1e-12, key=_shortfall)


def compare(results: Results) -> list[Comparison]:
    """Rank and judge the activations in each of the study's settings."""
    grouped: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    entries = (*results.records, *results.pending)
    for entry in entries:
        grouped[entry.setting][entry.label].append(entry)
    identities = {entry.label: entry.trial.activation for entry in entries}
    chosen = label_of(results.baseline, identities, "baseline") if results.baseline else ""

    # Pending trials count too, so that the correction does not grow as results come in.
    comparisons = sum(len(by_label) - 1 for by_label in grouped.values())
    margin = stats.MARGIN if results.margin is None else results.margin
    test_labels = {key: np.array(data.test_labels) for key, data in results.data.items()}
    found = []
    for setting, by_label in grouped.items():
        contenders = {
            label: _contender(by_label[label], results, test_labels)
            for label in results.labels
            if label in by_label
        }
        baseline = contenders.get(chosen) or _default_baseline(contenders)
        verdicts = _judge(contenders.values(), baseline, margin, comparisons)
        judged = [
            replace(c, verdict=verdicts[label]) if label in verdicts else c
            for label, c in contenders.items()
        ]
        found.append(Comparison(setting, judged, baseline, margin, comparisons))
    return found


def standings(comparisons: list[Comparison]) -> tuple[dict[str, stats.Standing], list[Comparison]]:
    """Return average ranks, and the settings behind them: those where every activation scored."""
    labels = list(dict.fromkeys(c.label for each in comparisons for c in each.ranked))
    complete = [each for each in comparisons if len(each.ranked) == len(labels) > 1]
    if len(complete) < 2:
        return {}, []
    means = [{c.label: c.accuracy.mean for c in each.ranked} for each in complete]
    return stats.standings({label: [mean[label] for mean in means] for label in labels}), complete


def _shortfall(contender: Contender) -> float:
    return 1 - contender.accuracy.mean


def _contender(
    entries: list[Entry], results: Results, test_labels: dict[str, NDArray[np.int64]]
) -> Contender:
    records = [entry for entry in entries if isinstance(entry, Record)]
    runs = [record for record in records if record.outcome.status != "failed"]
    first = entries[0]
    return Contender(
        label=first.label,
        trial=first.trial,
        tuned=first.tuned,
        runs={run.trial.seed: run for run in runs},
        failed=len(records) - len(runs),
        pending=len(entries) - len(records),
        data=results.data[first.trial.data_fingerprint],
        test_labels=test_labels[first.trial.data_fingerprint],
    )


def _default_baseline(contenders: dict[str, Contender]) -> Contender:
    relu = next((c for c in contenders.values() if c.trial.activation == "relu"), None)
    return relu or contenders[stats.default_baseline(contenders)]


def _judge(
    contenders: Iterable[Contender], baseline: Contender, margin: float, comparisons: int
) -> dict[str, Verdict]:
    paired = {c.label: c.scores for c in contenders if c.gains_over(baseline)}
    if len(paired) < 2:
        return {}
    return stats.judge(
        paired,
        baseline.label,
        metric="accuracy",
        margin=margin,
        percent=False,
        comparisons=comparisons,
    )
