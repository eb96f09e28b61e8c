"""Data that is already in Python: pairs of inputs and labels, and splits of them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nonlin.data.dataset import Array
from nonlin.data.draft import Draft, Selection
from nonlin.data.images import Size
from nonlin.data.items import ItemReader, as_array
from nonlin.data.labels import class_indices, renumbered
from nonlin.data.named_arrays import splits_of_mapping
from nonlin.data.pairing import refuse_labels_among_features, require_same_rows
from nonlin.data.pixels import channels_last, with_common_type
from nonlin.data.splits import ROLES, with_missing_splits
from nonlin.data.targets import quantities, require_spread, task_of_labels
from nonlin.errors import NonlinError, listed

_ROLES_BY_COUNT = {2: ("train", "test"), 3: ("train", "validation", "test")}
_FORMS = (
    "a name, a path, a DataFrame, (x, y), ((x_train, y_train), (x_test, y_test)), "
    "a PyTorch Dataset, or a dict of splits"
)


def tables_in(source: Any, has_target: bool) -> dict[str, Any] | None:
    """Return the DataFrame of each split, if the source is made of whole tables."""
    if _is_table(source):
        return {"train": source}
    if isinstance(source, Mapping) and source and all(map(_is_table, source.values())):
        roles = [ROLES.get(str(key).lower(), "") for key in source]
        if "train" in roles and all(roles) and len(set(roles)) == len(roles):
            return dict(zip(roles, source.values(), strict=True))
    # Without a target, two tables are the inputs and the labels.
    if has_target and isinstance(source, tuple | list) and len(source) in _ROLES_BY_COUNT:
        tables = dict(zip(_ROLES_BY_COUNT[len(source)], source, strict=True))
        return tables if all(map(_is_table, source)) else None
    return None


def draft_of_objects(
    source: Any, scratch: Path, size: Size | None, layout: str | None, task: str | None
) -> Draft:
    splits, names, notes = _splits_of(source)
    _require_same_columns(splits)
    reader = ItemReader(scratch, size)
    inputs, labels = {}, {}
    for role, split in splits.items():
        inputs[role], labels[role] = _inputs_and_labels(split, role, reader)
        if _is_pair(split):
            notes += require_same_rows(split[0], split[1], role)
    given = splits["train"] if _is_pair(splits["train"]) else (None, None)
    refuse_labels_among_features(
        given[0] if _is_table(given[0]) else inputs["train"],
        given[1] if hasattr(given[1], "iloc") else labels["train"],
    )
    declared = {role: _declared_classes(split) for role, split in splits.items()}
    are_images = inputs["train"].ndim > 2
    if task is None and not declared["train"] and not hasattr(given[1], "cat"):
        task, guessed = task_of_labels(labels["train"], are_images)
        notes += guessed
    if task == "regression":
        classes = tuple[str, ...]()
        labels = {role: quantities(values, role) for role, values in labels.items()}
        _require_same_outputs(labels)
    else:
        for role, own in declared.items():
            if own and declared["train"]:
                labels[role] = renumbered(labels[role], own, declared["train"], role)
        classes, labels = class_indices(labels, names or declared["train"])
    draft = Draft("arrays", classes, {}, notes=notes + reader.notes, task=task or "classification")
    if not are_images and (task == "regression" or not all(map(_is_plain, inputs.values()))):
        return _with_features(draft, splits, inputs, labels)
    parts, changes = with_common_type(
        {
            role: Selection.whole(channels_last(inputs[role], layout), labels[role])
            for role in splits
        }
    )
    return with_missing_splits(replace(draft, parts=parts, notes=draft.notes + changes))


def _with_features(
    draft: Draft, splits: dict[str, Any], inputs: dict[str, Array], labels: dict[str, Array]
) -> Draft:
    """Read the inputs as a table's columns are read."""
    import pandas as pd

    from nonlin.data.features import with_inputs_from
    from nonlin.data.tables import joined

    from_pandas = {
        role: split[0]
        for role, split in splits.items()
        if _is_pair(split) and hasattr(split[0], "iloc")
    }
    tables = {role: pd.DataFrame(from_pandas.get(role, inputs[role])) for role in splits}
    if 0 < len(from_pandas) < len(splits):  # Arrays have no headers, so all go by position.
        tables = {role: t.set_axis(range(t.shape[1]), axis=1) for role, t in tables.items()}
    table, parts, start = joined("The data", tables), {}, 0
    for role, values in labels.items():
        parts[role] = Selection(np.arange(len(table)), start + np.arange(len(values)), values)
        start += len(values)
    draft = with_missing_splits(replace(draft, parts=parts))
    return with_inputs_from(draft, table, keep_plain=draft.task == "classification")


def _require_same_outputs(targets: dict[str, Array]) -> None:
    require_spread(targets["train"], "The labels are")
    widths = {role: values.shape[1] for role, values in targets.items()}
    if len(set(widths.values())) > 1:
        raise NonlinError(f"The splits' labels differ in their number of columns: {widths}.")


def _is_plain(inputs: Any) -> bool:
    """Whether they are an array of numbers, with none missing."""
    is_numeric = isinstance(inputs, np.ndarray) and inputs.dtype.kind in "biuf"
    return is_numeric and not (inputs.size and np.isnan(inputs.min()))


def _is_mixed_table(value: Any) -> bool:
    """Whether it would be an array of Python objects, several times its size."""
    return _is_table(value) and np.asarray(value.iloc[:1]).dtype == object


def _is_table(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "columns")


def _splits_of(source: Any) -> tuple[dict[str, Any], Sequence[str], list[str]]:
    """Return a pair or a collection for each role, the classes' names if given, and notes."""
    if isinstance(source, Mapping):
        return splits_of_mapping(source)
    roles = _ROLES_BY_COUNT.get(len(source)) if isinstance(source, tuple | list) else None
    if roles and all(_is_pair(split) or _is_collection(split) for split in source):
        return dict(zip(roles, source, strict=True)), (), []
    if not _is_pair(source) and not _is_collection(source):
        raise NonlinError(f"Cannot load data from this {type(source).__name__}. Give {_FORMS}.")
    return {"train": source}, (), []


def _declared_classes(collection: Any) -> Sequence[str]:
    classes = getattr(collection, "classes", None)
    if classes is None and hasattr(collection, "indices"):  # PyTorch's Subset.
        return _declared_classes(getattr(collection, "dataset", None))
    return classes if isinstance(classes, list | tuple) else ()


def _require_same_columns(splits: dict[str, Any]) -> None:
    """Tables are read by position, which would mix up their features or one-hot classes."""
    expected: dict[int, list[Any]] = {}
    for role, split in splits.items():
        for side, table in enumerate(split if _is_pair(split) else ()):
            columns = list(getattr(table, "columns", ()))
            if len(columns) > 1 and columns != expected.setdefault(side, columns):
                raise NonlinError(
                    f"The splits' columns differ in name or order: the {role} set has "
                    f"{listed(columns)}, not {listed(expected[side])}."
                )


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


def _is_collection(value: Any) -> bool:
    """Whether it yields (input, label) items, and is not itself the inputs or the labels."""
    if isinstance(value, tuple | list):
        return len(value) > 3 and isinstance(value[0], tuple) and not np.isscalar(value[0][0])
    iterable = hasattr(value, "__getitem__") or hasattr(value, "__iter__")
    plain = hasattr(value, "__array__") or isinstance(value, str | bytes | range | Mapping)
    return iterable and not plain


def _inputs_and_labels(split: Any, role: str, reader: ItemReader) -> tuple[Array, Array]:
    if _is_collection(split):
        return reader.read(split, role)
    if not _is_pair(split):
        raise NonlinError(f"The {role} set must be a pair (inputs, labels) or a PyTorch Dataset.")
    inputs, labels = split[0], as_array(split[1])
    are_pictures = isinstance(inputs, list) and inputs and isinstance(inputs[0], Image.Image)
    if not are_pictures and not _is_mixed_table(inputs):
        inputs = _numbers(as_array(inputs), role)
    if not labels.ndim or len(inputs) != len(labels) or not len(inputs):
        raise NonlinError(
            f"The {role} set has {len(inputs):,} inputs, and labels of shape {labels.shape}."
        )
    if are_pictures:
        return reader.read(list(zip(inputs, labels, strict=True)), role)
    return inputs, labels


def _numbers(inputs: Array, role: str) -> Array:
    """Features may hold text and gaps too, which stay as they are."""
    if inputs.dtype == object:
        with suppress(TypeError, ValueError):
            inputs = inputs.astype(np.float64)
    if not inputs.ndim or inputs.dtype.kind not in ("biuf" if inputs.ndim > 2 else "biufOUTM"):
        raise NonlinError(
            f"The {role} inputs must be a dense array of real numbers, one example to a row."
        )
    return inputs
