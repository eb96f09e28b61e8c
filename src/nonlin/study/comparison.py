"""From stored trials to ranked and judged activations. All other output is worded from these."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from nonlin import stats
from nonlin.catalogue import Activation, get
from nonlin.stats import Estimate, Metric, Verdict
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
    failed: int
    pending: int
    metric: Metric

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
    def score(self) -> Estimate:
        return stats.estimate(list(self.scores.values()))

    def measured(self, measure: str) -> dict[int, float]:
        """Return a score or a field of the outcome by seed, for the runs that trained to the end."""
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
        return 1 + sum(own - self._badness(other) > 1e-12 * abs(own) for other in self.ranked)

    @cached_property
    def verdicts(self) -> dict[str, dict[str, Verdict]]:
        """By baseline, then by activation, best first."""
        return {baseline.label: self._against(baseline) for baseline in self.baselines}

    def _against(self, baseline: Contender) -> dict[str, Verdict]:
        return {
            rival.label: stats.judge_pair(
                rival.scores,
                baseline.scores,
                self.metric,
                baseline=baseline.label,
                comparisons=self.comparisons,
                looks=self.looks,
            )
            for rival in self.ranked
            if rival is not baseline and rival.scores.keys() & baseline.scores.keys()
        }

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
    return [replace(each, comparisons=sum(one.comparisons for one in found)) for each in found]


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
    name = f"test_{data.metric.name}"
    records = (entry for entry in entries if isinstance(entry, Record))
    metric = data.metric if study.margin is None else data.metric.with_margin(study.margin)
    metric = metric.fitted_to(r.outcome.scores[name] for r in records if name in r.outcome.scores)
    contenders = {
        label: _contender(by_label[label], metric) for label in study.labels if label in by_label
    }
    baselines = [contenders[label] for label in chosen if label in contenders]
    baselines = baselines or [_usual_baseline(contenders, data)]
    # Two baselines are compared with each other once, though both see the verdict.
    pairs = sum(len(contenders) - number for number in range(1, len(baselines) + 1))
    return Comparison(
        setting, data, metric, list(contenders.values()), baselines, pairs, study.looks
    )


def _contender(entries: list[Entry], metric: Metric) -> Contender:
    records = [entry for entry in entries if isinstance(entry, Record)]
    runs = {r.trial.seed: r for r in records if r.outcome.status != "failed"}
    return Contender(
        entries[0], runs, len(records) - len(runs), len(entries) - len(records), metric
    )


def _usual_baseline(contenders: dict[str, Contender], data: DataSummary) -> Contender:
    usual = (c for c in contenders.values() if c.trial.spec == data.usual_baseline)
    return next(usual, None) or contenders[stats.default_baseline(contenders)]
