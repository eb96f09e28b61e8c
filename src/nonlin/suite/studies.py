"""A part of the suite as a study, and its results in the form that is stored."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from nonlin.data.dataset import Dataset
from nonlin.driver.driver import Driver
from nonlin.driver.running import RunningStudy
from nonlin.leaderboard.parts import Part
from nonlin.leaderboard.stored import FunctionRuns, Run
from nonlin.strategies.grid import with_seeds
from nonlin.strategies.ledger import Strategy
from nonlin.study import Record, StoredStudy
from nonlin.tasks import TaskData

_SAMPLED_ROWS = 8


class PartStudy(RunningStudy):
    def __init__(
        self, part: Part, driver: Driver, command: str, settings: Mapping[str, Any]
    ) -> None:
        """`settings` are those of `compare`, and include the activations and the folder."""
        settings = {**part.settings, "tune_lr": True, **settings}
        super().__init__(settings, command, driver.runner, driver.say)
        self.part, self.rough_seconds = part, part.seconds
        (summary,) = self.planned.data.values()
        self.metric = summary.metric
        self.data: TaskData = next(iter(self.planned.shared.values()))["data"]

    def more_seeds(self, labels: Iterable[str], count: int) -> Strategy:
        """Bring these tuned activations up to `count` seeds."""
        tuned = {record.label: record for record in self.ledger.study().records}
        trials = with_seeds([tuned[label] for label in labels], range(count))
        self.ledger.ask(trials)
        yield from self.ledger.wait_for(trials)

    def runs_of(self, label: str, study: StoredStudy) -> FunctionRuns:
        """Trials that ended in an error are left out."""
        trial = next(entry.trial for entry in self.planned.entries if entry.label == label)
        return FunctionRuns(
            name=label,
            formula=trial.formula,
            gated=trial.gated,
            tuning=self._runs(label, study.tuning),
            runs=self._runs(label, study.records),
        )

    def _runs(self, label: str, records: Sequence[Record]) -> tuple[Run, ...]:
        runs = [
            Run(
                seed=record.trial.seed,
                settings={name: record.trial.settings[name] for name in record.tuned},
                val=record.outcome.scores.get(f"val_{self.metric.name}"),
                test=record.outcome.scores.get(f"test_{self.metric.name}"),
                key=record.trial.key,
            )
            for record in records
            if record.label == label and record.outcome.status != "failed"
        ]
        return tuple(sorted(runs, key=lambda run: (run.seed, *run.settings.values())))


Study = TypeVar("Study", bound=PartStudy)


def longest_first(studies: Iterable[Study]) -> list[Study]:
    return sorted(studies, key=lambda study: -study.part.seconds)


def data_sample(data: TaskData) -> tuple[float, ...]:
    """Each split's size, column means and a few rows. Data of whole numbers needs no sample."""
    if not isinstance(data, Dataset) or data.classes:
        return ()
    values: list[float] = []
    for split in (*data.training_splits(), data.test):
        table = np.column_stack([split.inputs, split.targets]).astype(np.float64)
        rows = np.linspace(0, len(table) - 1, _SAMPLED_ROWS).astype(int)
        values += [len(table), *table.mean(axis=0), *table[rows].ravel()]
    return tuple(float(f"{value:.6g}") for value in values)
