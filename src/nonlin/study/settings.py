"""Names for the groups of trials within which activations are compared."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from nonlin.study.trial import AnyEntry, Entry, Trial

_VERSIONS = ("model version", "data version")


def with_setting_names(entries: Sequence[AnyEntry]) -> list[AnyEntry]:
    """Name each entry's setting by its model, its data, and whatever else tells it from others."""
    conditions = [_conditions(entry) for entry in entries]
    groups: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for entry, values in zip(entries, conditions, strict=True):
        groups[entry.trial.model, entry.trial.data].append(values)
    differing = {group: _differing(members) for group, members in groups.items()}

    named = []
    for entry, values in zip(entries, conditions, strict=True):
        trial = entry.trial
        varied = {name: values.get(name) for name in differing[trial.model, trial.data]}
        # A model's arguments are in its title already.
        shown = [
            f"{name}={value}"
            for name, value in varied.items()
            if value is not None and not (trial.recipe and name in trial.arguments)
        ]
        setting = ", ".join([_title(trial), *shown])
        named.append(entry.model_copy(update={"setting": setting, "varied": varied}))
    return named


def _title(trial: Trial) -> str:
    return f"{trial.model_call} on {trial.data}" if trial.data else trial.model_call


def _conditions(entry: Entry) -> dict[str, Any]:
    trial = entry.trial
    return {
        **trial.settings,
        **dict.fromkeys(entry.tuned, "tuned"),
        "task": trial.task,
        "engine": trial.engine,
        "precision": trial.precision,
        "torch_threads": trial.torch_threads,
        "model version": trial.model_identity,
        "data version": trial.data_fingerprint,
    }


def _differing(members: list[dict[str, Any]]) -> list[str]:
    """Name the conditions that tell a group's members apart, and number any versions in place."""
    names = list(dict.fromkeys(name for values in members for name in values))
    differing: list[str] = []
    for name in sorted(names, key=_VERSIONS.__contains__):
        # Other arguments make another model, which needs no version to tell it apart.
        explained_by = differing if name in _VERSIONS else []
        seen: dict[str, dict[str, int]] = defaultdict(dict)
        for values in members:
            numbers = seen[repr([values.get(other) for other in explained_by])]
            number = numbers.setdefault(repr(values.get(name)), len(numbers) + 1)
            if name in _VERSIONS:
                values[name] = number
        if any(len(numbers) > 1 for numbers in seen.values()):
            differing.append(name)
    return differing
