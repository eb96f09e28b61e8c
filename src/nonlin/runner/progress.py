"""Showing how a study is going: live bars on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Column

from nonlin.report.rows import error_line
from nonlin.runner.estimate import Estimator
from nonlin.study import Entry, Record, Trial
from nonlin.text import printable

_REMINDER_SECONDS = 60.0
_MOST_BARS = 16


class Meter:
    """A context manager. `examples` counts the training examples by data fingerprint."""

    def __init__(self, examples: Mapping[str, int], *, quiet: bool) -> None:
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
        self._names: dict[str, str] = {}
        self._estimator = Estimator(examples)
        self._began = time.monotonic()
        self._reminded: float | None = None
        self.stored = self.total = 0

    def __enter__(self) -> "Meter":
        self._bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bars.live.stop()

    def say(self, text: str) -> None:
        self._console.out(printable(text), highlight=False)

    def expect(self, entries: Sequence[Entry], *, stored: int) -> None:
        """These are all the trials that remain, after `stored` others."""
        several = len({entry.setting for entry in entries}) > 1
        self._names = {entry.trial.key: describe(entry, with_setting=several) for entry in entries}
        self._estimator.expect([entry.trial for entry in entries])
        self.stored, self.total = stored, stored + len(entries)

    def started(self, trial: Trial) -> None:
        self._estimator.started(trial)
        if not self._bars.disable and len(self._running) < _MOST_BARS:
            name = printable(self._names[trial.key])
            self._running[trial.key] = self._bars.add_task(f"  {name}", total=1, note="")

    def advanced(self, trial: Trial, share: float) -> None:
        self._estimator.advanced(trial, share, time.monotonic())
        if trial.key in self._running:
            self._bars.update(self._running[trial.key], completed=share)

    def ended(self, trial: Trial, *, complete: bool) -> None:
        if complete:
            self.advanced(trial, 1.0)
        self._estimator.ended(trial)
        if trial.key in self._running:
            self._bars.remove_task(self._running.pop(trial.key))

    def retrying(self, trial: Trial, cause: str) -> None:
        self._estimator.add(trial)
        self.say(f"Trying {self._names[trial.key]} again. Its worker died: {cause}.")

    def announce(self, record: Record) -> None:
        self.stored += 1
        count = f"{self.stored:{len(str(self.total))}}/{self.total}"
        self.say(f"[{count}] {self._names[record.trial.key]}: {_result(record)}")

    def refresh(self) -> None:
        now, left = time.monotonic(), self._estimator.seconds_left()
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
    variant = f"trying lr={trial.recipe.lr:g}" if trial.tuning else f"seed {trial.seed}"
    return ", ".join([entry.label, *[entry.setting] * with_setting, variant])


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _result(record: Record) -> str:
    outcome = record.outcome
    if outcome.status == "failed":
        return f"failed. {error_line(record)}"
    if outcome.status == "diverged":
        return "diverged"
    if record.trial.tuning:
        return f"{outcome.val_accuracy:.2%} on validation data"
    return f"{outcome.test_accuracy:.2%} accuracy, {outcome.train_seconds:.1f} s"
