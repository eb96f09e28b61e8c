"""Showing how a study is going: live bars on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Column

from nonlin.driver.estimate import Estimator
from nonlin.runner.runner import Watcher
from nonlin.study import DataSummary, Entry, Record
from nonlin.text import printable

_REMINDER_SECONDS = 60.0
_MOST_BARS = 16


class Meter(Watcher):
    def __init__(self, *, quiet: bool, estimates: bool = True) -> None:
        self._estimates = estimates
        # A notebook gets plain lines on stdout, since it paints stderr red.
        self._console = Console(
            stderr="ipykernel" not in sys.modules, force_jupyter=False, quiet=quiet
        )
        self._bars = Progress(
            TextColumn(
                "{task.description}",
                markup=False,
                table_column=Column(max_width=40, no_wrap=True),
            ),
            BarColumn(bar_width=24),
            TextColumn("{task.percentage:3.0f}%  {task.fields[note]}"),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            redirect_stderr=False,
            # Rich takes FORCE_COLOR, which notebooks and CI services set, for a terminal.
            disable=quiet or not (self._console.file.isatty() and self._console.is_interactive),
        )
        self._whole = self._bars.add_task("Study", total=1, note="")
        self._running: dict[str, TaskID] = {}
        self._entries: dict[str, Entry] = {}
        self._settings: set[str] = set()
        self._data: Mapping[str, DataSummary] = {}
        self._estimator = Estimator({})
        self._began = time.monotonic()
        self._reminded: float | None = None
        self._reused = self._finished = self._awaiting = 0

    @contextmanager
    def showing(
        self, data: Mapping[str, DataSummary], rough_seconds: Mapping[str, float]
    ) -> Iterator[None]:
        self._data = data
        examples = {key: summary.train_size for key, summary in data.items()}
        self._estimator = Estimator(examples, rough_seconds)
        self._bars.start()
        try:
            yield
        finally:
            self._bars.live.stop()

    def close(self) -> None:
        self._bars.live.stop()
        self.say(f"Trained {self._finished} trials, and reused {self._reused}.")

    @property
    def stored(self) -> int:
        return self._reused + self._finished

    @property
    def total(self) -> int:
        """The trials that are known so far. Tuning and further looks may add more."""
        return self._reused + len(self._entries) + self._awaiting

    def say(self, text: str) -> None:
        self._console.out(printable(text), highlight=False)

    def expect(self, entries: Sequence[Entry], later: Collection[Entry], reused: int) -> None:
        """Add `entries` to the trials that are to run. `later` are all that still await tuning."""
        for entry in entries:
            self._entries[entry.trial.key] = entry
            if entry.tuned or not entry.trial.tuning:
                self._settings.add(entry.setting)
            self._estimator.add(entry.trial)
        if len(later) != self._awaiting:
            self._estimator.expect_later([entry.trial for entry in later])
        self._awaiting, self._reused = len(later), reused

    def started(self, key: str) -> None:
        self._estimator.started(self._entries[key].trial)
        if not self._bars.disable and len(self._running) < _MOST_BARS:
            name = printable(self._name(key))
            self._running[key] = self._bars.add_task(f"  {name}", total=1, note="")

    def advanced(self, key: str, share: float) -> None:
        self._estimator.advanced(self._entries[key].trial, share, time.monotonic())
        if key in self._running:
            self._bars.update(self._running[key], completed=share)

    def retrying(self, key: str, cause: str) -> None:
        self._ended(key)
        self._estimator.add(self._entries[key].trial)
        self.say(f"Trying {self._name(key)} again. Its worker died: {cause}.")

    def announce(self, record: Record) -> None:
        key = record.trial.key
        if record.outcome.status == "ok":
            self.advanced(key, 1.0)
        self._ended(key)
        self._finished += 1
        count = f"{self.stored:{len(str(self.total))}}/{self.total}"
        result = _result(record, self._data[record.trial.data_fingerprint])
        self.say(f"[{count}] {self._name(key)}: {result}")

    def _ended(self, key: str) -> None:
        self._estimator.ended(self._entries[key].trial)
        if key in self._running:
            self._bars.remove_task(self._running.pop(key))

    def _name(self, key: str) -> str:
        return describe(self._entries[key], with_setting=len(self._settings) > 1)

    def refresh(self) -> None:
        now, left = time.monotonic(), self._estimator.seconds_left() if self._estimates else None
        share = self._estimator.share_done
        note = "" if left is None else f"about {duration(left)} left"
        self._bars.update(self._whole, completed=share, note=note)
        if left is None or self.stored == self.total:
            return
        if self._reminded is None:
            self.say(f"Estimated time: about {duration(now - self._began + left)} in all.")
            self._reminded = now
        elif self._bars.disable and now - self._reminded >= _REMINDER_SECONDS:
            self.say(f"{share:.0%} done, {note}.")
            self._reminded = now


def describe(entry: Entry, *, with_setting: bool) -> str:
    trial = entry.trial
    if trial.tuning and not entry.tuned:  # A search for formulas names the kind of run.
        return f"{entry.label}, {entry.setting}"
    variant = f"trying {tuned_values(entry)}" if trial.tuning else f"seed {trial.seed}"
    return ", ".join([entry.label, *[entry.setting] * with_setting, variant])


def tuned_values(entry: Entry) -> str:
    return ", ".join(f"{name}={entry.trial.settings[name]:g}" for name in entry.tuned)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _result(record: Record, data: DataSummary) -> str:
    outcome, metric = record.outcome, data.metric
    if outcome.status == "failed":
        return f"failed. {outcome.error_line}"
    if outcome.status == "diverged":
        return "diverged"
    score = outcome.scores.get(f"{'val' if record.trial.tuning else 'test'}_{metric.name}")
    if score is None:
        return "it gives no validation score, so nothing is tuned"
    shown = metric.fitted_to([score]).format(score)
    if record.trial.tuning:
        return f"{shown} on validation data"
    return f"{metric.name.replace('_', ' ')} {shown}, {outcome.train_seconds:.1f} s"
