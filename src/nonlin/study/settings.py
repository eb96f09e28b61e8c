"""Names for the groups of trials within which activations are compared."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeVar

from nonlin.study.trial import Entry

AnyEntry = TypeVar("AnyEntry", bound=Entry)


def with_setting_names(entries: Sequence[AnyEntry]) -> list[AnyEntry]:
    """Name each entry's setting by its model, its data, and whatever else tells it from others."""
    titles = [f"{entry.trial.model} on {entry.trial.data}" for entry in entries]
    conditions = [_conditions(entry) for entry in entries]
    seen: dict[tuple[str, str], set[Any]] = defaultdict(set)
    for title, values in zip(titles, conditions, strict=True):
        for name, value in values.items():
            seen[title, name].add(value)

    named = []
    for entry, title, values in zip(entries, titles, conditions, strict=True):
        varied = [f"{name}={value}" for name, value in values.items() if len(seen[title, name]) > 1]
        named.append(entry.model_copy(update={"setting": ", ".join([title, *varied])}))
    return named


def _conditions(entry: Entry) -> dict[str, Any]:
    trial = entry.trial
    return {
        **trial.recipe.model_dump(),
        **({"lr": "tuned"} if entry.tuned or trial.tuning else {}),
        "engine": trial.engine,
        "precision": trial.precision,
        "torch_threads": trial.torch_threads,
        "model source": trial.model_identity[-8:],
        "data content": trial.data_fingerprint[:8],
    }
