"""A study's folder. docs/results-format.md describes what is in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from nonlin.errors import NonlinError
from nonlin.study.plan import DataSummary, Plan
from nonlin.study.sealed import SealedFiles
from nonlin.study.trial import Entry, Record, Trial


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._files = SealedFiles(self.path)

    @property
    def damage(self) -> list[str]:
        """A sentence for each damaged file that was met so far."""
        return list(self._files.damage.values())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the sole right to write here. The system frees it however the process ends."""
        if self.path.exists() and not self.path.is_dir():
            raise NonlinError(f"{self.path} is a file; results need a folder.")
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
            self.plan()  # Refuses a newer format before anything is touched.
            for name in ("trials", "data", "checkpoints", "models", "spare"):
                for leftover in (self.path / name).rglob(".*.partial"):
                    leftover.unlink(missing_ok=True)
            yield
        finally:
            lock.release()

    def repair(self) -> None:
        self._files.repair()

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
        stored = self._files.read(f"trials/{entry.trial.key}.json", Record)
        return stored and stored.model_copy(update=dict(entry))

    def records(self) -> list[Record]:
        """Return every stored result, whichever command asked for it."""
        found = (self._files.read(name, Record) for name in self._files.names("trials"))
        return [record for record in found if record]

    def store_record(self, record: Record) -> None:
        self._files.write(f"trials/{record.trial.key}.json", record)

    def checkpoint_path(self, trial: Trial) -> Path:
        return self.path / "checkpoints" / f"{trial.key}.safetensors"

    def weights_path(self, trial: Trial) -> Path:
        return self.path / "models" / f"{trial.key}.safetensors"
