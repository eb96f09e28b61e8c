"""The trials that a study has asked for, and their results, whether stored earlier or new."""

from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from typing import TypeAlias

from nonlin.study import DataSummary, Entry, Folder, Plan, Record, StoredStudy
from nonlin.study.stored import study_so_far

Strategy: TypeAlias = Generator[None, Record, None]

Place: TypeAlias = tuple[str, str]
"""A label and a setting, which together name one activation's runs in a study."""


def place_of(entry: Entry) -> Place:
    return entry.label, entry.setting


class Ledger:
    def __init__(
        self,
        folder: Folder,
        plan: Plan,
        data: dict[str, DataSummary],
        reusable: Callable[[Record], bool],
    ) -> None:
        """`plan.entries` are all the judged trials that are known before any has run."""
        self.folder = folder
        self.reused = 0
        self.unfinished = 0
        """How many trials were asked for, and have no result yet."""
        self._plan, self._data, self._reusable = plan, data, reusable
        self._places = {
            place: n for n, place in enumerate(dict.fromkeys(map(place_of, plan.entries)))
        }
        self._seeds = {
            seed: n for n, seed in enumerate(dict.fromkeys(e.trial.seed for e in plan.entries))
        }
        self._awaiting = {(place_of(entry), entry.trial.seed): entry for entry in plan.entries}
        self._entries: dict[tuple[Place, str], Entry] = {}
        self._results: dict[str, Record | None] = {}
        self._unstarted: list[Entry] = []

    def ask(self, entries: Iterable[Entry]) -> None:
        """Have these trials run, unless a result is stored. Names for one function share a run."""
        for entry in entries:
            key = entry.trial.key
            self._entries[place_of(entry), key] = entry
            if not entry.trial.tuning:
                self._awaiting.pop((place_of(entry), entry.trial.seed), None)
                self._seeds.setdefault(entry.trial.seed, len(self._seeds))
            if key in self._results:
                continue
            stored = self.folder.record(entry)
            self._results[key] = stored if stored and self._reusable(stored) else None
            if self._results[key]:
                self.reused += 1
            else:
                self._unstarted.append(entry)
                self.unfinished += 1

    def take_unstarted(self) -> list[Entry]:
        """Return the trials that were asked for since the last call, and must be run."""
        taken, self._unstarted = self._unstarted, []
        return taken

    def add(self, record: Record) -> None:
        self.folder.store_record(record)
        self._results[record.trial.key] = record
        self.unfinished -= 1

    def result(self, entry: Entry) -> Record | None:
        record = self._results.get(entry.trial.key)
        return record and record.model_copy(update=dict(entry))

    def was_asked(self, entry: Entry) -> bool:
        return (place_of(entry), entry.trial.key) in self._entries

    def is_done(self, entry: Entry) -> bool:
        return self._results.get(entry.trial.key) is not None

    def wait_for(self, entries: Sequence[Entry]) -> Strategy:
        missing = {entry.trial.key for entry in entries if not self.is_done(entry)}
        while missing:
            missing.discard((yield).trial.key)

    @property
    def asked(self) -> int:
        return len(self._results)

    @property
    def awaiting_tuning(self) -> Collection[Entry]:
        return self._awaiting.values()

    def turn(self, entry: Entry) -> int:
        """Tuning first, then seed by seed, so that an unfinished study has whole comparisons."""
        return -1 if entry.trial.tuning else self._seeds[entry.trial.seed]

    def note(self, sentence: str) -> None:
        self._plan = self._plan.model_copy(update={"notes": (*self._plan.notes, sentence)})

    def plan(self) -> Plan:
        entries = sorted(
            self._entries.values(), key=lambda e: (self.turn(e), self._places[place_of(e)])
        )
        listing = {"entries": tuple(entries), "awaiting_tuning": tuple(self._awaiting.values())}
        return self._plan.model_copy(update=listing)

    def study(self) -> StoredStudy:
        return study_so_far(self.folder, self.plan(), self.result, self._data)
