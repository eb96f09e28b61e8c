"""Running studies to their end, any number at once, on workers that stay warm between them."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, TypeVar

from nonlin import report
from nonlin.driver.progress import Meter
from nonlin.driver.results import ExtraTables, Results
from nonlin.driver.running import RunningStudy, explaining_write_errors, write_derived
from nonlin.planning.grids import MOST_TRIALS
from nonlin.runner import Result, Runner
from nonlin.runner.pool import Pool
from nonlin.runner.runner import Watcher
from nonlin.study import Entry, StoredStudy

Study = TypeVar("Study", bound=RunningStudy)
Reported = TypeVar("Reported", bound=Results)
OnFinished = Callable[[Study, StoredStudy], object]


class Driver:
    def __init__(self, pool: Pool, *, quiet: bool) -> None:
        self.runner = Runner(pool)
        self._meter = Meter(quiet=quiet)
        self._said: set[str] = set()
        self._pool, self._quiet = pool, quiet

    @property
    def workers(self) -> int:
        return self._pool.capacity(None)

    def say(self, sentence: str) -> None:
        """Show a sentence once, though several studies may have it to say."""
        if sentence not in self._said:
            self._said.add(sentence)
            self._meter.say(sentence)

    def plan(self, settings: Mapping[str, Any], command: str) -> RunningStudy:
        return RunningStudy(settings, command, self.runner, self.say)

    def run(
        self,
        studies: Sequence[Study],
        on_finished: OnFinished[Study] = lambda running, study: None,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> list[StoredStudy]:
        """Run studies side by side, each in its own folder. An earlier one's trials start first.

        `on_finished` is called as each ends, with its folder still locked. `meanwhile` is called
        after each result, for work that is better done beside the trials than after them.
        """
        estimates = not any(study.is_open_ended for study in studies)
        meter = self._meter = Meter(quiet=self._quiet, estimates=estimates)
        data = {key: summary for study in studies for key, summary in study.planned.data.items()}
        seconds = {key: study.rough_seconds for study in studies for key in study.planned.data}
        batch = _Batch(studies, self.runner, meter, on_finished)
        with explaining_write_errors(batch.place), ExitStack() as locks:
            for study in studies:
                locks.enter_context(study.folder.locked())
                for fingerprint, summary in study.planned.data.items():
                    study.folder.store_data(fingerprint, summary)
            try:
                with meter.showing(data, seconds):
                    self.runner.watcher = meter
                    batch.start()
                    for result in self.runner.results():
                        batch.accept(result)
                        meanwhile()
            except BaseException as error:
                self._pool.stop()  # While the folders are still locked.
                batch.abandon(error)
                raise
            finally:
                self.runner.watcher = Watcher()
        return [batch.finished[study] for study in studies]

    def run_and_report(
        self, planned: RunningStudy, kind: type[Reported], extra_tables: ExtraTables
    ) -> Reported:
        """Run one study, stop the workers, and write its report."""
        results = []

        def write_report(running: RunningStudy, study: StoredStudy) -> None:
            self._pool.stop()
            results.append(kind.of(study, extra_tables, running.ledger.reused))
            write_derived(report.write, results[0], self.say)

        self.run([planned], write_report, lambda: import_module("nonlin.report.page"))
        return results[0]


class _Batch(Generic[Study]):
    """The studies of one `Driver.run`. A trial that several of them ask for runs once."""

    def __init__(
        self, studies: Sequence[Study], runner: Runner, meter: Meter, on_finished: OnFinished[Study]
    ) -> None:
        self.finished: dict[Study, StoredStudy] = {}
        paths = [study.folder.path for study in studies]
        if len({path.anchor for path in paths}) > 1:
            paths = paths[:1]
        self.place = Path(os.path.commonpath(paths))
        self._studies, self._runner, self._meter = studies, runner, meter
        self._on_finished = on_finished
        self._strategies = {study: study.strategy() for study in studies}
        self._askers: dict[str, list[tuple[Study, Entry]]] = {}

    def start(self) -> None:
        for study, strategy in self._strategies.items():
            next(strategy, None)
            study.folder.store_plan(study.ledger.plan())
            self._submit(study)
            study.repair()
        meter = self._meter
        meter.say(f"{self.place}: {meter.total - meter.stored} of {meter.total} trials to run.")
        for study in self._studies:
            self._finish_if_done(study)

    def accept(self, result: Result) -> None:
        askers = self._askers.pop(result.key)
        records = {study: study.store(entry, result) for study, entry in askers}
        self._meter.announce(records[askers[0][0]])
        for study, record in records.items():
            with suppress(StopIteration):
                self._strategies[study].send(record)
            self._submit(study)
            study.rewrite_if_due()
            self._finish_if_done(study)

    def abandon(self, error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt | SystemExit):
            self._meter.say(
                f"Stopped, with {self._meter.stored} of {self._meter.total} trials stored in "
                f"{self.place}. To go on, run the same again: {self._studies[0].command}"
            )
        for study in self._studies:
            with suppress(OSError):
                study.folder.store_plan(study.ledger.plan())

    def _submit(self, study: Study) -> None:
        new, lead = [], self._studies.index(study) * MOST_TRIALS
        for entry, job in study.take_jobs():
            if job.key not in self._askers:
                new.append(entry)
                self._runner.submit(job, lead + study.ledger.turn(entry))
            self._askers.setdefault(job.key, []).append((study, entry))
        ledgers = [each.ledger for each in self._studies]
        later = [entry for ledger in ledgers for entry in ledger.awaiting_tuning]
        self._meter.expect(new, later, sum(ledger.reused for ledger in ledgers))

    def _finish_if_done(self, study: Study) -> None:
        if study.ledger.unfinished:
            return
        self.finished[study] = study.finish()
        if len(self.finished) == len(self._studies):
            self._meter.close()
        self._on_finished(study, self.finished[study])
