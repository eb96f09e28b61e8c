"""Which of a study's trials have results, and which remain."""

from nonlin.runner import tuning
from nonlin.runner.design import Design
from nonlin.runner.messages import Job
from nonlin.runner.planning import Layout
from nonlin.study import Entry, Folder, Record


class Agenda:
    def __init__(self, design: Design, layout: Layout, folder: Folder) -> None:
        self._design = design
        self._layout = layout
        self._folder = folder
        self._results: dict[str, Record | None] = {}
        self.entries: list[Entry] = []
        """Every trial that is settled so far, the search for learning rates first."""
        self.undecided: list[Entry] = []
        """The trials that wait for that search."""
        self.review()

    def review(self) -> None:
        """Settle the learning rate wherever the search for it has finished."""
        self.entries, self.undecided = [], []
        rates: dict[tuple[str, str], float | None] = {}
        judged = []
        for entry in self._layout.entries:
            group = entry.label, entry.setting
            if not entry.tuned:
                judged.append(entry)
                continue
            if group not in rates:
                rates[group] = self._search(entry)
            if rate := rates[group]:
                judged.append(tuning.at_rate(entry, rate))
            else:
                self.undecided.append(entry)
        self.entries += judged

    def result(self, entry: Entry) -> Record | None:
        key = entry.trial.key
        if key not in self._results:
            record = self._folder.record(entry)
            self._results[key] = record if record and self._stands(record) else None
        return self._results[key]

    def add(self, record: Record) -> None:
        self._folder.store_record(record)
        self._results[record.trial.key] = record

    def remaining(self) -> dict[str, Entry]:
        """By trial key: two names for one function share a run."""
        return {entry.trial.key: entry for entry in self.entries if not self.result(entry)}

    def stored(self) -> int:
        return len({entry.trial.key for entry in self.entries if self.result(entry)})

    def job(self, entry: Entry) -> Job:
        weights = self._folder.weights_path(entry.trial).absolute()
        checkpoint = self._folder.checkpoint_path(entry.trial).absolute()
        return Job(entry.trial, checkpoint, weights if self._keeps_model(entry) else None)

    def _keeps_model(self, entry: Entry) -> bool:
        return self._design.keep_models and not entry.trial.tuning

    def _search(self, entry: Entry) -> float | None:
        candidates = tuning.candidates(entry, self._design.tune_budget)
        self.entries += candidates
        records = [record for candidate in candidates if (record := self.result(candidate))]
        return tuning.best_rate(records) if len(records) == len(candidates) else None

    def _stands(self, record: Record) -> bool:
        """A failure of an earlier command is tried again; so is a trial whose model is wanted."""
        if record.outcome.status == "ok" and self._keeps_model(record):
            return self._folder.weights_path(record.trial).exists()
        return record.outcome.status != "failed"
