"""A study's trials, as read from its folder."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from nonlin.errors import NonlinError, listed
from nonlin.study.folder import Folder
from nonlin.study.plan import DataSummary, Plan
from nonlin.study.search_log import SearchLog
from nonlin.study.settings import with_setting_names
from nonlin.study.trial import Entry, Record


@dataclass(frozen=True, repr=False, kw_only=True)
class StoredStudy:
    folder: Path
    records: tuple[Record, ...]
    """The trials that are judged, in the order in which they were planned."""
    data: dict[str, DataSummary]
    """By `Trial.data_fingerprint`."""
    tuning: tuple[Record, ...] = ()
    """The trials that tuned the settings. They have no test scores."""
    pending: tuple[Entry, ...] = ()
    """The judged trials that have no result yet."""
    labels: tuple[str, ...] = ()
    """The activations, in the order in which they were named."""
    command: str = ""
    baselines: tuple[str, ...] = ()
    """Empty for the task's usual one."""
    margin: float | None = None
    """As the user typed it; `Metric.with_margin` gives it its meaning."""
    looks: tuple[int, ...] | None = None
    """The numbers of seeds at which verdicts are drawn. None for a fixed list of seeds."""
    notes: tuple[str, ...] = ()
    """What a reader should know about the study, such as which files are damaged."""
    search: SearchLog | None = None
    """Set if the study is the end of a search for formulas."""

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


def read_study(path: str | os.PathLike[str], *, everything: bool = False) -> StoredStudy:
    """Read the study that was last run in a folder, finished or not.

    With `everything`, trials that earlier commands left in the folder are included too.
    """
    folder = Folder(path)
    plan = folder.plan()
    if plan is None and folder.damage:
        raise NonlinError(f"{folder.damage[0]} Run the study's command again to rebuild it.")
    if plan is None:
        nearby = [*folder.path.glob("*/study.json"), *folder.path.parent.glob("study.json")]
        studies = sorted(str(file.parent) for file in nearby)
        advice = f" Try {listed(studies)}." if studies else ""
        raise NonlinError(f"There is no study in {folder.path}: it has no study.json.{advice}")

    records, pending = _with_results(plan, folder.record)
    if everything:
        records, pending = _with_earlier(records, pending, folder.records())
        if not _seeds_count_up(records):  # Earlier commands' seeds need not be those of any look.
            plan = plan.model_copy(update={"looks": None})
    fingerprints = dict.fromkeys(entry.trial.data_fingerprint for entry in (*records, *pending))
    data = {key: summary for key in fingerprints if (summary := folder.data(key))}
    if len(data) < len(fingerprints):
        raise NonlinError(
            f"A file in {folder.path / 'data'} is damaged or missing. "
            "Run the study's command again to rebuild it; no finished trial is repeated."
        )
    return _assembled(folder, plan, records, pending, data)


def study_so_far(
    folder: Folder,
    plan: Plan,
    result_of: Callable[[Entry], Record | None],
    data: dict[str, DataSummary],
) -> StoredStudy:
    """What `read_study` would give, from results that are in memory already."""
    return _assembled(folder, plan, *_with_results(plan, result_of), data)


def _with_results(
    plan: Plan, result_of: Callable[[Entry], Record | None]
) -> tuple[list[Record], list[Entry]]:
    found = [(entry, result_of(entry)) for entry in plan.entries]
    missing = [entry for entry, record in found if not record and not entry.trial.tuning]
    return [record for _, record in found if record], [*missing, *plan.awaiting_tuning]


def _assembled(
    folder: Folder,
    plan: Plan,
    records: list[Record],
    pending: list[Entry],
    data: dict[str, DataSummary],
) -> StoredStudy:
    planned = (*plan.entries, *plan.awaiting_tuning, *records)
    cautions = dict.fromkeys(filter(None, (record.outcome.caution for record in records)))
    return StoredStudy(
        folder=folder.path,
        records=tuple(record for record in records if not record.trial.tuning),
        tuning=tuple(record for record in records if record.trial.tuning),
        pending=tuple(pending),
        data=data,
        labels=tuple(dict.fromkeys(entry.label for entry in planned)),
        command=plan.command,
        baselines=plan.baselines,
        margin=plan.margin,
        looks=plan.looks,
        notes=(*plan.notes, *cautions, *folder.damage),
        search=plan.search,
    )


def _seeds_count_up(records: Sequence[Record]) -> bool:
    seeds = {record.trial.seed for record in records if not record.trial.tuning}
    return seeds == set(range(len(seeds)))


def _with_earlier(
    records: Sequence[Record], pending: Sequence[Entry], stored: Sequence[Record]
) -> tuple[list[Record], list[Entry]]:
    """Add the stored records that the plan does not name, so that no two things share a name."""
    current = [*records, *pending]
    labels = {_function(entry): entry.label for entry in reversed(current)}
    taken = {entry.label for entry in current}
    seen = {record.trial.key for record in records}
    earlier = []
    for record in sorted(stored, key=lambda record: (record.trial.seed, record.label)):
        if _function(record) not in labels:
            label = record.label
            while label in taken:
                label += f" [{record.trial.spec}]"
            labels[_function(record)] = label
            taken.add(label)
        if record.trial.key not in seen:
            seen.add(record.trial.key)
            earlier.append(record.model_copy(update={"label": labels[_function(record)]}))
    named = with_setting_names(_with_one_tuned_choice([*current, *earlier]))
    return (
        [entry for entry in named if isinstance(entry, Record)],
        [entry for entry in named if not isinstance(entry, Record)],
    )


def _function(entry: Entry) -> tuple[str, bool]:
    return entry.trial.formula, entry.trial.gated


def _with_one_tuned_choice(entries: Sequence[Entry]) -> list[Entry]:
    """If commands tuned an activation to different values, only the first counts as tuned."""
    chosen: dict[tuple[str, str], list[float]] = {}
    kept = []
    for entry in with_setting_names(entries):
        if entry.tuned and not entry.trial.tuning:
            values = [entry.trial.settings[name] for name in entry.tuned]
            if chosen.setdefault((entry.label, entry.setting), values) != values:
                entry = entry.model_copy(update={"tuned": ()})
        kept.append(entry)
    return kept
