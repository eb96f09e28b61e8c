"""Data that is already in Python, or in an .npz file: pairs, splits of pairs, and mappings."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nonlin.data.cache import require_space
from nonlin.data.dataset import Array
from nonlin.data.draft import Draft, Selection
from nonlin.data.images import Size
from nonlin.data.items import INPUT_WORDS, LABEL_WORDS, ItemReader, as_array
from nonlin.data.labels import encode, listed, renumbered
from nonlin.data.pairing import refuse_labels_among_features, require_same_rows
from nonlin.data.pixels import channels_last, with_common_type
from nonlin.data.splits import ROLES, complete
from nonlin.data.targets import quantities, require_spread, task_of_labels
from nonlin.errors import NonlinError

_NAME_KEYS = ("classes", "class_names", "label_names", "target_names")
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
        classes, labels = encode(labels, names or declared["train"])
    draft = Draft("arrays", classes, {}, notes=notes + reader.notes, task=task or "classification")
    if not are_images and (task == "regression" or not all(map(_is_plain, inputs.values()))):
        return _with_features(draft, splits, inputs, labels)
    parts, changes = with_common_type(
        {
            role: Selection.whole(channels_last(inputs[role], layout), labels[role])
            for role in splits
        }
    )
    return complete(replace(draft, parts=parts, notes=draft.notes + changes))


def _with_features(
    draft: Draft, splits: dict[str, Any], inputs: dict[str, Array], labels: dict[str, Array]
) -> Draft:
    """Read the inputs as a table's columns are read."""
    import pandas as pd

    from nonlin.data.features import encoded
    from nonlin.data.tables import joined

    tables = {
        role: pd.DataFrame(
            split[0] if _is_pair(split) and hasattr(split[0], "iloc") else inputs[role]
        )
        for role, split in splits.items()
    }
    if len({_is_pair(split) and hasattr(split[0], "iloc") for split in splits.values()}) > 1:
        tables = {role: t.set_axis(range(t.shape[1]), axis=1) for role, t in tables.items()}
    table, parts, start = joined("The data", tables), {}, 0
    for role, values in labels.items():
        parts[role] = Selection(np.arange(len(table)), start + np.arange(len(values)), values)
        start += len(values)
    draft = complete(replace(draft, parts=parts))
    return encoded(draft, table, keep_plain=draft.task == "classification")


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


def unpack_npz(path: Path, scratch: Path) -> dict[str, Array | None]:
    """Map the arrays from disk, so that they need not fit in memory. Unused ones are None."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            used = {key for pair in _keys_by_role(members).values() for key in pair}
            used |= set(_NAME_KEYS) & set(members)
            require_space(scratch, sum(members[key].file_size for key in used))
            arrays: dict[str, Array | None] = dict.fromkeys(members)
            for number, key in enumerate(used):
                unpacked = scratch / f"{number}.npy"
                with archive.open(members[key]) as packed, unpacked.open("wb") as file:
                    shutil.copyfileobj(packed, file)
                arrays[key] = _map_array(unpacked, f"{key!r} in {path}")
            return arrays
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise NonlinError(f"{path} is not a whole .npz file: {error}.") from None


def _map_array(path: Path, title: str) -> Array:
    try:
        return np.lib.format.open_memmap(path, "r")
    except ValueError:
        raise NonlinError(
            f"{title} is not a plain array. Python objects are not loaded, since unpickling can "
            "run code: save text as array.astype(str)."
        ) from None


def _splits_of(source: Any) -> tuple[dict[str, Any], Sequence[str], list[str]]:
    """Return a pair or a collection for each role, the classes' names if given, and notes."""
    if isinstance(source, Mapping):
        return _splits_of_mapping(source)
    roles = _ROLES_BY_COUNT.get(len(source)) if isinstance(source, tuple | list) else None
    if roles and all(_is_pair(split) or _is_collection(split) for split in source):
        return dict(zip(roles, source, strict=True)), (), []
    if not _is_pair(source) and not _is_collection(source):
        raise NonlinError(f"Cannot load data from this {type(source).__name__}. Give {_FORMS}.")
    return {"train": source}, (), []


def _splits_of_mapping(source: Mapping[Any, Any]) -> tuple[dict[str, Any], list[str], list[str]]:
    keys = _keys_by_role(source)
    splits = {
        role: source[found[0]] if len(found) == 1 else (source[found[0]], source[found[1]])
        for role, found in keys.items()
    }
    name_keys = [key for key in _NAME_KEYS if key in source]
    names = as_array(source[name_keys[0]]).astype(str).ravel().tolist() if name_keys else []
    used = {*name_keys, *(key for found in keys.values() for key in found)}
    unused = [key for key in source if key not in used]
    return splits, names, [f"Not used: {listed(unused)}."] if unused else []


def _keys_by_role(keys: Iterable[Any]) -> dict[str, list[Any]]:
    """Return for each role the key of its whole split, or those of its inputs and its labels."""
    words: dict[str, dict[str, Any]] = {}
    all_keys = list(keys)
    for key in all_keys:
        plain = re.sub("[^a-z0-9]", "", str(key).lower())
        role = re.search("|".join(sorted(ROLES, key=len, reverse=True)), plain)
        word = plain.replace(role[0], "") if role else {"arr0": "x", "arr1": "y"}.get(plain, plain)
        if word in (*INPUT_WORDS, *LABEL_WORDS) or (role and not word):
            words.setdefault(ROLES[role[0]] if role else "", {})[word] = key
    if "train" not in words and "" in words and "arr_2" not in all_keys:
        words["train"] = words[""]
    words.pop("", None)
    found = {role: _keys_of_split(by_word) for role, by_word in words.items()}
    if "train" not in found or not all(found.values()):
        raise NonlinError(
            f"Cannot tell the inputs and labels of each split among {listed(all_keys)}. Name them "
            "x and y, or x_train, y_train, x_test and y_test."
        )
    return found


def _keys_of_split(by_word: dict[str, Any]) -> list[Any]:
    labels = [by_word[word] for word in LABEL_WORDS if word in by_word]
    if not labels:
        return [by_word[""]] if "" in by_word else []
    inputs = [by_word[word] for word in (*INPUT_WORDS, "") if word in by_word]
    return [inputs[0], labels[0]] if inputs else []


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
