"""Arrays under names such as x_train and y_test, in a dict or an .npz file."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nonlin.data.cache import require_space
from nonlin.data.dataset import Array
from nonlin.data.items import INPUT_WORDS, LABEL_WORDS, as_array
from nonlin.data.splits import ROLES
from nonlin.errors import NonlinError, listed

_NAME_KEYS = ("classes", "class_names", "label_names", "target_names")


def splits_of_mapping(source: Mapping[Any, Any]) -> tuple[dict[str, Any], list[str], list[str]]:
    """Return the split for each role, the classes' names if given, and notes."""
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
