"""Check that inputs and labels belong together, and that the inputs do not hold the labels."""

from typing import Any

import numpy as np

from nonlin.errors import NonlinError, listed

_BEYOND_CHANCE = 20


def require_same_rows(inputs: Any, labels: Any, role: str) -> list[str]:
    """Rows are paired by position, so refuse pandas indexes that would pair them otherwise.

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


def refuse_labels_among_features(inputs: Any, labels: Any) -> None:
    """Compare names, then values. Each argument is a pandas object or an array."""
    if inputs.ndim != 2 or inputs.shape[1] < 2:
        return
    label_names = list(getattr(labels, "columns", [getattr(labels, "name", None)]))
    found = [
        name
        for name in getattr(inputs, "columns", ())
        if isinstance(name, str) and name in label_names
    ]
    if labels.ndim <= 2 and not found:
        columns = np.asarray(labels).reshape(len(labels), -1)
        # One of several columns of 0 and 1 is a class, which a feature may well tell.
        if columns.shape[1] == 1 or (
            columns.dtype.kind == "f" and not np.isin(columns, (0, 1)).all()
        ):
            found = [name for column in columns.T for name in copies_of(column, inputs)]
    if found:
        raise NonlinError(
            f"The labels are still among the features, in column {listed(found)}. Drop it, or "
            "pass the whole table and name its target."
        )


def copies_of(target: Any, features: Any) -> list[Any]:
    """Return the names of the columns that hold the target's values, too many for chance."""
    if len(target) < _BEYOND_CHANCE:
        return []
    columns = features.items() if hasattr(features, "items") else enumerate(features.T)
    return [
        name
        for name, column in columns
        if _equal(column, target, _BEYOND_CHANCE) and _equal(column, target, len(target))
    ]


def _equal(one: Any, other: Any, rows: int) -> bool:
    first, second = (np.asarray(getattr(each, "iloc", each)[:rows]) for each in (one, other))
    try:
        return bool((first == second).all())
    except (TypeError, ValueError):  # pandas' NA is neither equal nor unequal.
        return False
