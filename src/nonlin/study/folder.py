"""A study's folder. docs/reports.md describes what is in it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from nonlin.errors import NonlinError
from nonlin.files import discard, patiently, user_path
from nonlin.study.envelopes import Envelopes
from nonlin.study.plan import DataSummary, Plan
from nonlin.study.trial import KEY_LENGTH, Entry, Record, Trial

_SUBFOLDERS = ("", "trials", "data", "checkpoints", "models", "spare", "spare/trials", "spare/data")
_RESERVE_BYTES = 2**20


def check_writable(path: Path) -> None:
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise NonlinError(f"{nearest} is a file; results need a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise NonlinError(f"Cannot write results in {nearest}. Choose another folder.")


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = user_path(path)
        self._files = Envelopes(self.path)
        self._reserve = self.path / ".reserve"

    @property
    def damage(self) -> list[str]:
        """A sentence for each damaged file that was met so far."""
        return list(self._files.damage.values())

    def check_usable(self) -> None:
        """Refuse a place that cannot take results, or holds files that they would replace."""
        check_writable(self.path)
        if self.plan() or (self.path / "spare" / "study.json").exists():
            return
        for name in ("study.json", "trials.csv", "curves.csv", "tuning.csv", "report.html"):
            if (self.path / name).exists():
                raise NonlinError(
                    f"{self.path} holds no study, but has a {name} that one would replace. "
                    "Choose another folder."
                )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the sole right to write here. The system frees it however the process ends."""
        self.check_usable()
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise NonlinError(
                f"Another command is running a study in {self.path}. "
                "Wait for it to end, or choose another folder."
            ) from None
        try:
            for name in _SUBFOLDERS:
                for leftover in (self.path / name).glob(".*.partial"):
                    discard(leftover)
            patiently(self._reserve.write_bytes, os.urandom(_RESERVE_BYTES))
            yield
        finally:
            discard(self._reserve)
            lock.release()

    def repair(self) -> list[str]:
        """Restore what was read from spare copies, and return the damage met since last time."""
        damage = self.damage
        self._files.repair()
        return damage

    def plan(self) -> Plan | None:
        return self._files.read("study.json", Plan)

    def store_plan(self, plan: Plan) -> None:
        self._files.write("study.json", plan)

    def data(self, fingerprint: str) -> DataSummary | None:
        return self._files.read(f"data/{fingerprint}.json", DataSummary)

    def store_data(self, fingerprint: str, summary: DataSummary) -> None:
        self._files.write(f"data/{fingerprint}.json", summary)

    def record(self, entry: Entry) -> Record | None:
        """Return the stored result of the entry's trial, under the entry's names."""
        stored = self._files.read(f"trials/{self._stored_key(entry.trial)}.json", Record)
        return stored and stored.model_copy(update=dict(entry))

    def records(self) -> list[Record]:
        """Return every stored result, whichever command asked for it."""
        found = (self._files.read(name, Record) for name in self._files.names("trials"))
        return [record for record in found if record]

    def store_record(self, record: Record) -> None:
        """Store a result. On a full disk it takes the reserve's room, and then raises."""
        name = f"trials/{self._stored_key(record.trial)}.json"
        try:
            self._files.write(name, record)
        except OSError:
            discard(self._reserve)
            self._files.write(name, record)
            raise
        if record.outcome.status != "failed":
            discard(self.checkpoint_path(record.trial))

    def set_aside(self, trial: Trial) -> None:
        """Make way for a new run of a trial. Its result and model go to `replaced`."""
        key = self._stored_key(trial)
        patiently(lambda: self.checkpoint_path(trial).unlink(missing_ok=True))
        result, spare = self._files.copies(f"trials/{key}.json")
        mark = uuid.uuid4().hex[:8]
        for path in (self.weights_path(trial), spare, result):
            if path.exists():
                (self.path / "replaced").mkdir(exist_ok=True)
                patiently(path.replace, self.path / "replaced" / f"{key}-{mark}{path.suffix}")

    def checkpoint_path(self, trial: Trial) -> Path:
        return self.path / "checkpoints" / f"{trial.key}.safetensors"

    def weights_path(self, trial: Trial) -> Path:
        return self.path / "models" / f"{self._stored_key(trial)}.safetensors"

    def _stored_key(self, trial: Trial) -> str:
        return self._earlier_keys.get(trial.key, trial.key)

    @cached_property
    def _earlier_keys(self) -> dict[str, str]:
        """The files of format 1 keep their names, which are shorter than today's keys."""
        stems = {Path(name).stem for name in self._files.names("trials")}
        earlier = {}
        for stem in sorted(stems):
            if len(stem) != KEY_LENGTH:
                record = self._files.read(f"trials/{stem}.json", Record)
                if record and record.trial.key not in stems:
                    earlier[record.trial.key] = stem
        return earlier
