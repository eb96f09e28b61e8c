"""Running a study to its end, storing each result as it comes."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from nonlin import report
from nonlin.driver.progress import Meter, describe, tuned_values
from nonlin.driver.results import ExtraTables, Results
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


def run_study(
    settings: Mapping[str, Any], command: str, extra_tables: ExtraTables, pool: Pool, quiet: bool
) -> Results:
    runner, meter = Runner(pool), Meter(quiet=quiet)
    study = RunningStudy(settings, command, runner, meter.say)
    folder, ledger = study.folder, study.ledger
    with _explaining(folder.path), folder.locked():
        for fingerprint, summary in study.planned.data.items():
            folder.store_data(fingerprint, summary)
        try:
            with meter.showing(study.planned.data):
                runner.watcher = meter
                study.run(runner, meter)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt | SystemExit):
                meter.say(
                    f"Stopped, with {meter.stored} of {meter.total} trials stored in "
                    f"{folder.path}. To go on, run the same again: {command}"
                )
            with suppress(OSError):
                folder.store_plan(ledger.plan())
            raise
        finally:
            pool.stop()  # While the folder is still locked.
        if note := _all_alike(ledger.study()):
            ledger.note(note)
        folder.store_plan(ledger.plan())
        meter.say(f"Trained {ledger.asked - ledger.reused} trials, and reused {ledger.reused}.")
        results = Results.of(ledger.study(), extra_tables, ledger.reused)
        _write_derived(report.write, results, meter.say)
    return results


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
    """Checks and plans a study. Nothing is written until `run`."""

    def __init__(
        self, settings: Mapping[str, Any], command: str, runner: Runner, say: Callable[[str], None]
    ) -> None:
        self.request = request = checked_request(settings)
        activations = study_activations(request.activations)
        for sentence in readings(activations):
            say(sentence)
        if request.out:
            with _explaining(request.out):
                Folder(request.out).check_usable()  # Before the data, which may take long to load.
        if isinstance(request, TaskRequest):
            self.planned = plan_tasks(request, activations, runner)
        else:
            self.planned = plan_experiment(request, activations, runner)
        for sentence in self.planned.notes:
            say(sentence)
        self.folder = Folder(request.out or RUNS / _folder_name(self.planned.entries[0]))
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

    def strategy(self) -> Strategy:
        """Tune each activation, run its seeds, then add seeds while verdicts are undecided."""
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
        if request.looks and len(request.looks) > 1:
            yield from until_decided(ledger)

    def run(self, runner: Runner, meter: Meter) -> None:
        ledger, strategy = self.ledger, self.strategy()
        running: dict[str, Entry] = {}

        def start_what_was_asked() -> None:
            entries = ledger.take_unstarted()
            for entry in entries:
                if self.request.fresh or entry.trial.key in self._stale:
                    self.folder.set_aside(entry.trial)
                running[entry.trial.key] = entry
                runner.submit(self._job(entry), ledger.turn(entry))
            meter.expect(entries, ledger.awaiting_tuning, ledger.reused)

        next(strategy, None)
        self.folder.store_plan(ledger.plan())
        start_what_was_asked()
        for sentence in self.folder.repair():
            meter.say(sentence)
        meter.say(
            f"{self.folder.path}: {meter.total - meter.stored} of {meter.total} trials to run."
        )
        due, complained = 0.0, False
        for result in runner.results():
            record = _record(running.pop(result.key), result)
            ledger.add(record)
            meter.announce(record)
            with suppress(StopIteration):
                strategy.send(record)
            start_what_was_asked()
            if (started := time.monotonic()) >= due:
                self.folder.store_plan(ledger.plan())
                say = (lambda _: None) if complained else meter.say
                complained = not _write_derived(report.write_csv, ledger.study(), say)
                seconds = (time.monotonic() - started) / _REWRITING_SHARE
                due = started + max(_REWRITING_SECONDS, seconds)
                import_module("nonlin.report.page")  # Now, beside the trials, and not after them.
        for sentence in self.folder.repair():
            meter.say(sentence)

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

    def _job(self, entry: Entry) -> Job:
        trial, shared = entry.trial, self.planned.shared[place_of(entry)]
        if trial.recipe is None:
            return Job(trial.key, run_experiment, {"trial": trial}, shared)
        files = {"checkpoint": self.folder.checkpoint_path(trial).absolute()}
        if self._keeps_model(entry):
            files["weights"] = self.folder.weights_path(trial).absolute()
        return Job(trial.key, run_trial, {"trial": trial}, shared, files)


def _record(entry: Entry, result: Result) -> Record:
    outcome = result.value or Outcome(status="failed", error=result.error)
    return Record(**dict(entry), outcome=outcome, environment=Environment(**result.environment))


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


def _write_derived(
    write: Callable[[Any], object], study: StoredStudy, say: Callable[[str], None]
) -> bool:
    """A file that is open in a spreadsheet must not stop a study."""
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
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NonlinError(
            f"Cannot write results in {path}: {error.strerror}. Any stored there are safe, and "
            "once that is mended the same command goes on from them."
        ) from None
