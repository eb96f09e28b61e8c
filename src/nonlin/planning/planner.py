"""A study's entries, and what workers need to run each."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from nonlin.errors import NonlinError
from nonlin.planning.activations import StudyActivation
from nonlin.planning.request import Request
from nonlin.study import DataSummary, Entry, Trial
from nonlin.study.labels import label_of
from nonlin.study.settings import with_setting_names


class Draft(NamedTuple):
    """One activation in one setting, before the settings have their names."""

    activation: StudyActivation
    trial: Trial
    tuned: tuple[str, ...]
    shared: dict[str, Any]


@dataclass(frozen=True)
class Planned:
    entries: list[Entry]
    """One for each activation in each setting, with any seed and before any tuning."""
    shared: dict[tuple[str, str], dict[str, Any]]
    """By label and setting: the data and code that its trials run on."""
    data: dict[str, DataSummary]
    """By fingerprint."""
    baselines: tuple[str, ...]
    notes: tuple[str, ...]


def planned(
    request: Request,
    drafts: list[Draft],
    data: dict[str, DataSummary],
    notes: tuple[str, ...] = (),
) -> Planned:
    if request.margin is not None:
        for summary in data.values():
            summary.metric.with_margin(request.margin)  # which refuses a bad one
    # Whatever was listed twice counts once.
    distinct = {(draft.activation.label, draft.trial.key): draft for draft in drafts}.values()
    entries = with_setting_names(
        [
            Entry(label=one.label, family=one.family, swept=one.swept, tuned=tuned, trial=trial)
            for one, trial, tuned, _ in distinct
        ]
    )
    specs = {entry.label: entry.trial.spec for entry in entries}
    return Planned(
        entries=entries,
        shared={(e.label, e.setting): d.shared for e, d in zip(entries, distinct, strict=True)},
        data=data,
        baselines=tuple(label_of(name, specs, "baseline") for name in request.baseline),
        notes=notes,
    )


def rate_is_tuned(request: Request, rates: list[Any], by_default: bool = True) -> bool:
    """`rates` are those that the user gave."""
    if request.tune_lr and len(rates) > 1:
        raise NonlinError("tune_lr searches around one lr, so lr cannot also be a list.")
    if request.tune_lr is not None:
        return request.tune_lr
    return request.tune and by_default and not rates


def as_json(arguments: Mapping[str, Any], owner: str) -> dict[str, Any]:
    """Arguments are stored with each trial, so they are plain values."""
    stored = {}
    for name, value in arguments.items():
        try:
            stored[name] = json.loads(json.dumps(value, allow_nan=False))
        except (TypeError, ValueError):
            raise NonlinError(
                f"The {name} of {owner} must be a finite number, a word or a list of those, not "
                f"{repr(value)[:60]}. Bind anything else with functools.partial."
            ) from None
    return stored
