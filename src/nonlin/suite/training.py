"""Training what a scorecard lacks: all the parts at once, on the same workers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from nonlin.driver.driver import Driver
from nonlin.errors import NonlinError
from nonlin.leaderboard.board import Board, Placing, judged_together
from nonlin.leaderboard.parts import BASELINE_SEEDS, PARTS
from nonlin.models import resolve
from nonlin.planning.activations import StudyActivation
from nonlin.planning.for_tasks import why_unfit
from nonlin.strategies.ledger import Strategy
from nonlin.study import StoredStudy
from nonlin.suite.seeds import Seeds
from nonlin.suite.studies import PartStudy, data_sample, longest_first
from nonlin.tasks import TASKS, TaskData, load_task_data

# JPEG decoders differ by a level or two in 255, which moves a PSNR by a fraction of its margin.
_SAME_VALUE = 0.01


@dataclass(frozen=True)
class Training:
    driver: Driver
    command: str
    folder: Path
    seeds: Seeds
    fresh: bool

    def run(
        self, functions: Mapping[str, StudyActivation], placings: Sequence[Placing]
    ) -> tuple[list[Placing], list[str]]:
        """Return the placings with their new runs, and what a reader should know about them."""
        checked = [_with_fitness(placing, functions[placing.label]) for placing in placings]
        placings = judged_together(checked, self.seeds.looks)
        groups: dict[tuple[str, str | None], list[Placing]] = {}
        for placing in filter(self.seeds.missing, placings):
            groups.setdefault((placing.part, placing.known_as), []).append(placing)
        studies = longest_first(self._study(group, functions) for group in groups.values())
        notes = [note for study in studies for note in data_notes(study.data, study.board)]
        if not studies:
            return placings, notes

        trained: dict[Placing, Placing] = {}
        ended = self.driver.run(studies, meanwhile=lambda: import_module("nonlin.suite.figure"))
        for running, study in zip(studies, ended, strict=True):
            trained |= {placing: running.trained(placing, study) for placing in running.placings}
            notes += study.notes
        return [trained.get(placing, placing) for placing in placings], list(dict.fromkeys(notes))

    def _study(self, group: list[Placing], functions: Mapping[str, StudyActivation]) -> "_Scoring":
        """New functions are tuned. A known one only gets more seeds, with its stored settings."""
        first = group[0]
        if name := first.known_as:
            own = {"activations": name, "seeds": self.seeds.missing(first), **first.settings}
            own |= {"tune_lr": False, "out": self.folder / f"{first.part}-{name}"}
        else:
            own = {"activations": [functions[one.label] for one in group], **self.seeds.settings()}
            own |= {"out": self.folder / first.part}
        return _Scoring(group, self, own | {"fresh": self.fresh})


class _Scoring(PartStudy):
    def __init__(self, placings: list[Placing], training: Training, own: dict[str, Any]) -> None:
        self.placings, self.board, self._seeds = placings, placings[0].board, training.seeds
        super().__init__(self.board.part, training.driver, training.command, own)

    def strategy(self) -> Strategy:
        yield from self.first_look()
        study = self.ledger.study()
        undecided = [p.label for p in self.placings if self._seeds.missing(self.trained(p, study))]
        yield from self.more_seeds(undecided, BASELINE_SEEDS)

    def trained(self, placing: Placing, study: StoredStudy) -> Placing:
        label = placing.known_as or placing.label
        trials = self.runs_of(label, study)
        if placing.known_as:
            trials = placing.trials.model_copy(update={"runs": placing.trials.runs + trials.runs})
        failed = [record for record in study.failed if record.label == label]
        return replace(
            placing,
            trials=trials,
            failed_seeds=frozenset(r.trial.seed for r in failed if not r.trial.tuning),
            error=failed[0].outcome.error_line if failed else None,
        )


def _with_fitness(placing: Placing, function: StudyActivation) -> Placing:
    if placing.known_as:
        return placing
    trial = placing.board.stored.trial
    model = resolve(trial.model)
    if function.gated and not model.takes_gates:
        reason: str | None = f"a gate needs layers with two branches, and {model.name} has none"
    else:
        data = load_task_data(placing.board.part.settings["data"], trial.task)
        reason = why_unfit(TASKS[trial.task](data, model), function)
    return replace(placing, trials=placing.trials.model_copy(update={"unfit": reason}))


def data_notes(data: TaskData, board: Board) -> list[str]:
    """Refuse data that is not what the stored results were trained on."""
    if data.fingerprint == board.stored.trial.data_fingerprint:
        return []
    here, stored = data_sample(data), board.stored.data_sample
    if stored and len(here) == len(stored) and np.allclose(here, stored, atol=_SAME_VALUE):
        return [
            f"The data {data.name} differs from that of the stored results by rounding, as "
            f"between versions of a library: the values sampled agree within {_SAME_VALUE}."
        ]
    others = ",".join(name for name in PARTS if name != board.part.name)
    raise NonlinError(
        f"The data {data.name} here is not what the stored results of {board.part.name} were "
        "trained on, so the scores cannot be compared. Leave the part out, with "
        f"--tasks {others}, or train both sides with compare."
    )
