"""A study's results, as read from its folder."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nonlin.errors import NonlinError
from nonlin.study.folder import Folder
from nonlin.study.plan import DataSummary
from nonlin.study.settings import with_setting_names
from nonlin.study.trial import Entry, Record


@dataclass(frozen=True, repr=False, kw_only=True)
class Results:
    folder: Path
    records: tuple[Record, ...]
    """The trials that are judged, in the order in which they were planned."""
    data: dict[str, DataSummary]
    """By `Trial.data_fingerprint`."""
    tuning: tuple[Record, ...] = ()
    """The trials of the search for learning rates. They have no test scores."""
    pending: tuple[Entry, ...] = ()
    """The judged trials that have no result yet."""
    labels: tuple[str, ...] = ()
    """The activations, in the order in which they were named."""
    command: str = ""
    baseline: str | None = None
    margin: float | None = None
    paper: bool = False
    notes: tuple[str, ...] = ()
    """What a reader should know about the folder, such as which files are damaged."""

    def settings(self) -> dict[str, list[Record]]:
        """Group the records by setting: activations are compared only within one."""
        groups = defaultdict(list)
        for record in self.records:
            groups[record.setting].append(record)
        return dict(groups)

    @property
    def failed(self) -> list[Record]:
        """The trials that ended in an error. Each has its traceback in `.outcome.error`."""
        return [r for r in (*self.tuning, *self.records) if r.outcome.status == "failed"]

    @property
    def verdicts(self) -> Any:
        from nonlin import report

        return report.verdicts(self)

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with one row a trial."""
        from nonlin import report

        return report.to_dataframe(self)

    def load_model(
        self,
        label: str,
        seed: int = 0,
        *,
        setting: str | None = None,
        model: Any = None,
        activation: Any = None,
    ) -> Any:
        """Return the `torch.nn.Module` that a trial trained, in a study with `keep_models`.

        The folder holds no code, so give your own `model` or `activation` again.
        """
        from nonlin.runner.kept import load_model

        return load_model(self, label, seed, setting, model, activation)

    def _repr_html_(self) -> str:
        from nonlin import report

        return report.notebook_html(self)

    def __repr__(self) -> str:
        total = len(self.records) + len(self.pending)
        return f"<Results: {len(self.records)} of {total} trials in {self.folder}>"


def load(path: str | os.PathLike[str], *, everything: bool = False) -> Results:
    """Read the study that was last run in a folder, finished or not.

    With `everything`, trials that earlier commands left in the folder are included too.
    """
    folder = Folder(path)
    plan = folder.plan()
    if plan is None and folder.damage:
        raise NonlinError(f"{folder.damage[0]} Run the study's command again to rebuild it.")
    if plan is None:
        raise NonlinError(f"There is no study in {folder.path}: it has no study.json.")

    found = [(entry, folder.record(entry)) for entry in plan.entries]
    records = [record for _, record in found if record]
    missing = [entry for entry, record in found if not record and not entry.trial.tuning]
    pending = [*missing, *plan.undecided]
    if everything:
        records, pending = _with_earlier(records, pending, folder.records())
    fingerprints = dict.fromkeys(entry.trial.data_fingerprint for entry in (*records, *pending))
    data = {key: summary for key in fingerprints if (summary := folder.data(key))}
    if len(data) < len(fingerprints):
        raise NonlinError(
            f"A file in {folder.path / 'data'} is damaged or missing. "
            "Run the study's command again to rebuild it; no finished trial is repeated."
        )
    return Results(
        folder=folder.path,
        records=tuple(record for record in records if not record.trial.tuning),
        tuning=tuple(record for record in records if record.trial.tuning),
        pending=tuple(pending),
        data=data,
        labels=tuple(dict.fromkeys(e.label for e in (*plan.entries, *plan.undecided, *records))),
        command=plan.command,
        baseline=plan.baseline,
        margin=plan.margin,
        paper=plan.paper and not everything,
        notes=tuple(folder.damage),
    )


def _with_earlier(
    records: Sequence[Record], pending: Sequence[Entry], stored: Sequence[Record]
) -> tuple[list[Record], list[Entry]]:
    """Add the stored records that the plan does not name, so that no two things share a name."""
    current = [*records, *pending]
    labels = {entry.trial.activation: entry.label for entry in reversed(current)}
    taken = {entry.label for entry in current}
    planned = {record.trial.key for record in records}
    earlier = []
    for record in sorted(stored, key=lambda record: (record.trial.seed, record.label)):
        text = record.trial.activation
        if text not in labels:
            labels[text] = f"{record.label} [{text}]" if record.label in taken else record.label
            taken.add(labels[text])
        if record.trial.key not in planned:
            earlier.append(record.model_copy(update={"label": labels[text]}))
    named = with_setting_names(_with_one_tuned_rate([*current, *earlier]))
    return (
        [entry for entry in named if isinstance(entry, Record)],
        [entry for entry in named if not isinstance(entry, Record)],
    )


def _with_one_tuned_rate(entries: Sequence[Entry]) -> list[Entry]:
    """Where searches chose different rates, the first counts as tuned and the rest as given."""
    chosen: dict[tuple[str, str], float] = {}
    kept = []
    for entry in with_setting_names(entries):
        if entry.tuned and not entry.trial.tuning:
            rate = entry.trial.recipe.lr
            if chosen.setdefault((entry.label, entry.setting), rate) != rate:
                entry = entry.model_copy(update={"tuned": False})
        kept.append(entry)
    return kept
