"""Check that inputs and labels belong together, and that the inputs do not hold the labels."""

from typing import Any

import numpy as np

from nonlin.data.dataset import Array
from nonlin.data.labels import listed
from nonlin.errors import NonlinError

_HEAD = 100


def require_same_rows(inputs: Any, labels: Any, role: str) -> list[str]:
    """Rows are paired by position, so two pandas indexes must not tell another story.

    Pairing by index would be as wrong when one side was shuffled and then numbered anew.
    """
    if not hasattr(inputs, "iloc") or not hasattr(labels, "iloc"):
        return []
    ours, theirs = inputs.index.to_flat_index(), labels.index.to_flat_index()
    if len(ours) != len(theirs) or ours.equals(theirs):
        return []
    shared = ours.isin(theirs)
    renumbered = any(np.array_equal(index, np.arange(len(ours))) for index in (ours, theirs))
    if shared.all() or (shared.any() and not renumbered):
        at = next(at for at, (a, b) in enumerate(zip(ours, theirs, strict=True)) if a != b)
        raise NonlinError(
            f"The {role} inputs and labels differ in their index: row {ours[at]} is beside row "
            f"{theirs[at]}. Pass labels.loc[inputs.index] to pair them by index, or "
            "labels.to_numpy() to pair them by position."
        )
    return [f"The {role} inputs and labels have different indexes, and are paired by position."]


def refuse_labels_among_features(inputs: Any, labels: Any, values: Array, targets: Array) -> None:
    """`values` and `targets` are the inputs and labels as arrays."""
    if values.ndim != 2 or values.shape[1] < 2 or targets.ndim > 2:
        return
    names = list(getattr(inputs, "columns", range(values.shape[1])))
    label_names = list(getattr(labels, "columns", [getattr(labels, "name", None)]))
    found = [name for name in names if isinstance(name, str) and name in label_names]
    if not found and targets.size == len(targets) > _HEAD // 10:
        column = targets.reshape(-1, 1)
        alike = np.flatnonzero(_equal(values[:_HEAD], column[:_HEAD]))
        found = [names[at] for at in alike if _equal(values[:, [at]], column).all()]
    if found:
        raise NonlinError(
            f"The labels are still among the features, in column {listed(found)}. Drop it, or "
            "pass the whole table and name its target."
        )


def _equal(values: Array, column: Array) -> Array:
    """Return, for each column of the values, whether it equals the given one."""
    try:
        return np.asarray((values == column).all(axis=0))
    except (TypeError, ValueError):  # pandas' NA is neither equal nor unequal.
        return np.zeros(values.shape[1], bool)
