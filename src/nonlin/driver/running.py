"""One study as it runs: its plan, its strategy, and the storing of each result as it comes."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from nonlin import report
from nonlin.driver.failures import FailureWatch
from nonlin.driver.progress import describe, tuned_values
from nonlin.errors import NonlinError
from nonlin.planning.activations import readings, study_activations
from nonlin.planning.for_experiments import plan_experiment
from nonlin.planning.for_tasks import plan_tasks
from nonlin.planning.request import TaskRequest, checked_request
from nonlin.runner import Job, Result, Runner
from nonlin.runner.pool import WORKER_ENVIRONMENT, Pool
from nonlin.stats import Metric
from nonlin.strategies.grid import with_seeds
from nonlin.strategies.ledger import Ledger, Strategy, place_of
from nonlin.strategies.sequential import until_decided
from nonlin.strategies.tuning import tune
from nonlin.study import Entry, Environment, Folder, Outcome, Plan, Record, StoredStudy
from nonlin.text import printable
from nonlin.training.jobs import run_experiment, run_trial
from nonlin.usercode.inputs import changed

RUNS = Path("runs")

# study.json and trials.csv are rewritten as results come, but never for more of the time than this.
_REWRITING_SHARE = 0.01
_REWRITING_SECONDS = 1.0


def preview(settings: Mapping[str, Any], pool: Pool) -> Iterator[str]:
    said: list[str] = []
    study = RunningStudy(settings, "", Runner(pool), said.append)
    next(study.strategy(), None)
    ledger, plan = study.ledger, study.ledger.plan()
    rows = [(entry, ledger.is_done(entry)) for entry in plan.entries]
    for entry, stored in rows + [(entry, False) for entry in plan.awaiting_tuning]:
        said.append(f"{'stored' if stored else 'to run'}  {describe(entry, with_setting=True)}")
    total = ledger.asked + len(plan.awaiting_tuning)
    said.append(f"{study.folder.path}: {total - ledger.reused} of {total} trials to run.")
    return map(printable, said)


class RunningStudy:
    """Checks and plans a study. Nothing is written until a `Driver` runs it."""

    rough_seconds = 0.0
    """What a trial takes, if that is known beforehand."""
    is_open_ended = False
    """Whether the clock decides how many trials there will be."""

    def __init__(
        self, settings: Mapping[str, Any], command: str, runner: Runner, say: Callable[[str], None]
    ) -> None:
        self.request = request = checked_request(settings)
        activations = study_activations(request.activations)
        for sentence in readings(activations):
            say(sentence)
        if request.out:
            with explaining_write_errors(request.out):
                Folder(request.out).check_usable()  # Before the data, which may take long to load.
        if isinstance(request, TaskRequest):
            self.planned = plan_tasks(request, activations, runner)
        else:
            self.planned = plan_experiment(request, activations, runner)
        for sentence in self.planned.notes:
            say(sentence)
        self.folder = Folder(request.out or RUNS / _folder_name(self.planned.entries[0]))
        self.command = command
        plan = Plan(
            command=command.encode(errors="replace").decode(),
            entries=tuple(with_seeds(self.planned.entries, request.seeds)),
            baselines=self.planned.baselines,
            margin=request.margin,
            looks=request.looks,
            notes=self.planned.notes,
        )
        self.ledger = Ledger(self.folder, plan, self.planned.data, self._reusable)
        self._say = say
        self._stale: set[str] = set()
        self._failures = FailureWatch(self.planned.entries)
        self._rewriting_due, self._complained = 0.0, False

    def strategy(self) -> Strategy:
        """Tune each activation, run its seeds, then add seeds while verdicts are undecided."""
        yield from self.first_look()
        if self.request.looks and len(self.request.looks) > 1:
            yield from until_decided(self.ledger)

    def first_look(self) -> Strategy:
        request, ledger = self.request, self.ledger
        first_look: list[Entry] = []

        def run_seeds(entry: Entry) -> None:
            trials = with_seeds([entry], request.seeds)
            first_look.extend(trials)
            ledger.ask(trials)
            if entry.tuned:
                self._say(f"{entry.label}, {entry.setting}: chose {tuned_values(entry)}.")

        yield from tune(ledger, self.planned.entries, self._metric, request.tune_budget, run_seeds)
        yield from ledger.wait_for(first_look)

    def take_jobs(self) -> list[tuple[Entry, Job]]:
        """Return the trials that the strategy has asked for since the last call, to be run."""
        entries = self.ledger.take_unstarted()
        for entry in entries:
            if self.request.fresh or entry.trial.key in self._stale:
                self.folder.set_aside(entry.trial)
        return [(entry, self._job(entry)) for entry in entries]

    def store(self, entry: Entry, result: Result) -> Record:
        outcome = result.value or Outcome(status="failed", error=result.error)
        environment = Environment(**result.environment)
        record = Record(**dict(entry), outcome=outcome, environment=environment)
        self.ledger.add(record)
        if not self.ledger.reused:  # A stored result shows that the code can run to its end.
            self._failures.check(record)
        return record

    def rewrite_if_due(self) -> None:
        if (started := time.monotonic()) < self._rewriting_due:
            return
        self.folder.store_plan(self.ledger.plan())
        say = (lambda _: None) if self._complained else self._say
        self._complained = not write_derived(report.write_csv, self.ledger.study(), say)
        seconds = (time.monotonic() - started) / _REWRITING_SHARE
        self._rewriting_due = started + max(_REWRITING_SECONDS, seconds)

    def repair(self) -> None:
        for sentence in self.folder.repair():
            self._say(sentence)

    def finish(self) -> StoredStudy:
        self.repair()
        study = self.ledger.study()
        if note := _all_alike(study):
            self.ledger.note(note)
            study = replace(study, notes=(*study.notes, note))
        self.folder.store_plan(self.ledger.plan())
        return study

    def _metric(self, entry: Entry) -> Metric:
        return self.planned.data[entry.trial.data_fingerprint].metric

    def _keeps_model(self, entry: Entry) -> bool:
        request = self.request
        return isinstance(request, TaskRequest) and request.keep_models and not entry.trial.tuning

    def _reusable(self, record: Record) -> bool:
        """A failure of an earlier command is tried again; so is a trial whose model is wanted."""
        if self.request.fresh or record.outcome.status == "failed":
            return False
        if record.outcome.inputs and changed(
            record.outcome.inputs, os.environ | WORKER_ENVIRONMENT
        ):
            self._stale.add(record.trial.key)
            return False
        wants_model = record.outcome.status == "ok" and self._keeps_model(record)
        return not wants_model or self.folder.weights_path(record.trial).exists()

    def _shared(self, entry: Entry) -> dict[str, Any]:
        return self.planned.shared[place_of(entry)]

    def _job(self, entry: Entry) -> Job:
        trial, shared = entry.trial, self._shared(entry)
        if trial.recipe is None:
            return Job(trial.key, run_experiment, {"trial": trial}, shared)
        files = {"checkpoint": self.folder.checkpoint_path(trial).absolute()}
        if self._keeps_model(entry):
            files["weights"] = self.folder.weights_path(trial).absolute()
        return Job(trial.key, run_trial, {"trial": trial}, shared, files)


def _all_alike(study: StoredStudy) -> str | None:
    """Notice an experiment that makes the activation's modules, and then leaves them out."""
    runs = [r for r in study.records if r.trial.recipe is None and r.outcome.status == "ok"]
    seeds = {(run.setting, run.trial.seed) for run in runs}
    scores = {(run.setting, run.trial.seed, *run.outcome.scores.values()) for run in runs}
    if len({run.trial.formula for run in runs}) < 2 or len(scores) > len(seeds):
        return None
    return (
        f"Every activation scored exactly the same. Check that {runs[0].trial.model} uses the "
        "modules that activation() makes."
    )


def write_derived(
    write: Callable[[Any], object], study: StoredStudy, say: Callable[[str], None]
) -> bool:
    """Write a report or CSV file, and tell whether that worked. A locked file stops no study."""
    try:
        write(study)
    except NonlinError as error:
        say(f"{error} The results are safe, and `nonlin report` writes it from them.")
        return False
    return True


def _folder_name(entry: Entry) -> str:
    """By model and data alone, so that adding an activation or a seed finds the earlier trials."""
    trial = entry.trial
    return "-".join(re.findall(r"\w+", f"{trial.model} {trial.data}"))[-60:].lstrip("-")


@contextmanager
def explaining_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NonlinError(
            f"Cannot write results in {path}: {error.strerror}. Any stored there are safe, and "
            "once that is mended the same command goes on from them."
        ) from None
