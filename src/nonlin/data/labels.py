"""Turn labels as people have them into class indices."""

from collections.abc import Iterable, Sequence

import numpy as np

from nonlin.data.dataset import Array
from nonlin.errors import NonlinError, listed, suggest


def class_indices(
    labels: dict[str, Array], names: Sequence[str] = ()
) -> tuple[tuple[str, ...], dict[str, Array]]:
    """Return the training labels' classes, sorted, and each split's labels as indices into them.

    `names` names the classes of labels that count from 0.
    """
    plain = {role: _one_per_example(values, role) for role, values in labels.items()}
    known = np.unique(plain["train"]).tolist()
    if len(known) < 2:
        raise NonlinError(f"Every training label is {known[0]!r}; two classes are the fewest.")
    widths = {role: values.shape[1] for role, values in labels.items() if _is_one_hot(values)}
    if len(set(widths.values())) > 1:
        raise NonlinError(
            f"The splits' one-hot labels differ in their number of columns: {widths}."
        )
    if _is_one_hot(labels["train"]):
        # The first column is empty when labels that count from 1 are made one-hot.
        empty = sorted(set(range(1, labels["train"].shape[1])) - set(known))
        if empty:
            raise NonlinError(f"No training example has the one-hot class {listed(empty)}.")
    index = {label: position for position, label in enumerate(known)}
    encoded = {}
    for role, values in plain.items():
        present, inverse = np.unique(values, return_inverse=True)
        require_known(present.tolist(), known, role)
        encoded[role] = np.array([index[label] for label in present.tolist()])[inverse]
    named = all(label in range(len(names)) for label in known)
    return tuple(str(names[label] if named else label) for label in known), encoded


def renumbered(labels: Array, names: Sequence[str], known: Sequence[str], role: str) -> Array:
    """Turn indices into `names` into indices into `known`.

    torchvision's ImageFolder numbers each split's folders anew, so a missing class shifts the rest.
    """
    if names == known or labels.ndim > 1 or not np.isin(labels, range(len(names))).all():
        return labels
    used = [names[label] for label in labels.astype(int)]
    require_known(used, known, role)
    index = {name: position for position, name in enumerate(known)}
    return np.array([index[name] for name in used])


def require_known(labels: Iterable[object], known: Sequence[object], role: str) -> None:
    if unknown := sorted(set(labels) - set(known), key=str):
        near = suggest(str(unknown[0]), (label for label in known if isinstance(label, str)))
        raise NonlinError(
            f"The {role} set has classes that the training set lacks: {listed(unknown)}.{near}"
        )


def _is_one_hot(labels: Array) -> bool:
    return labels.ndim == 2 and labels.shape[1] > 1


def _one_per_example(labels: Array, role: str) -> Array:
    """Return a flat array of integers or strings."""
    if labels.dtype == object:
        labels = _from_objects(labels, role)
    if _is_one_hot(labels):
        if not (((labels == 0) | (labels == 1)).all() and ((labels == 1).sum(axis=1) == 1).all()):
            raise NonlinError(
                f"The {role} labels have {labels.shape[1]} columns but are not one-hot. "
                "Each example must have exactly one class."
            )
        return np.asarray(labels.argmax(axis=1))
    if labels.size != len(labels):
        raise NonlinError(f"The {role} labels have the shape {labels.shape}, not one per example.")
    labels = labels.ravel()
    if labels.dtype.kind == "S":
        labels = np.asarray(np.strings.decode(labels, "utf-8", "backslashreplace"))
    if labels.dtype.kind in "UT":
        words = np.strings.strip(labels)
        require_present(words == "", role)
        return words
    if labels.dtype.kind == "f":
        require_present(~np.isfinite(labels), role)
    if labels.dtype.kind not in "biuf" or np.mod(labels, 1).any():
        raise NonlinError(
            f"Classes must be whole numbers, strings or one-hot rows, and the {role} labels are "
            "not. For quantities, the task is regression."
        )
    return labels.astype(np.int64)


def _from_objects(labels: Array, role: str) -> Array:
    """pandas keeps strings as objects, with None, NaN or NA where one is missing."""
    missing = [
        not isinstance(label, str | bytes) and str(label) in ("None", "nan", "<NA>")
        for label in labels.flat
    ]
    require_present(np.reshape(missing, labels.shape), role)
    return np.array(labels.tolist())


def require_present(missing: Array, role: str) -> None:
    if missing.any():
        rows = np.unique(missing.nonzero()[0]).tolist()
        raise NonlinError(f"The {role} set has no label in rows {listed(rows)}.")
