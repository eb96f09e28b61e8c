"""The times that can be compared: those of trials that ran on one device with as many threads."""

from collections import defaultdict
from typing import Literal

from nonlin.study.comparison import Comparison, Contender

Measure = Literal["train_seconds", "latency_ms"]
MEASURES: tuple[Measure, ...] = ("train_seconds", "latency_ms")


class Times:
    """Keeps the runs under the conditions that cover the most activations, then the most runs."""

    def __init__(self, comparison: Comparison) -> None:
        groups: dict[object, dict[Contender, list[int]]] = defaultdict(lambda: defaultdict(list))
        for contender in comparison.contenders:
            for seed, run in contender.runs.items():
                if run.outcome.status == "ok" and run.outcome.train_seconds is not None:
                    groups[run.environment.device, run.environment.threads][contender].append(seed)
        sizes = {key: (len(group), sum(map(len, group.values()))) for key, group in groups.items()}
        kept = max(sizes, key=sizes.__getitem__, default=None)
        self._seeds = groups[kept]
        self.left_out = sum(runs for key, (_, runs) in sizes.items() if key != kept)

    def of(self, contender: Contender, measure: Measure) -> dict[int, float]:
        """Return the times by seed."""
        seeds = self._seeds.get(contender, ())
        found = {seed: getattr(contender.runs[seed].outcome, measure) for seed in seeds}
        return {seed: time for seed, time in found.items() if time}

    def ratios(self, contender: Contender, other: Contender, measure: Measure) -> list[float]:
        own, usual = self.of(contender, measure), self.of(other, measure)
        return [time / usual[seed] for seed, time in own.items() if seed in usual]
