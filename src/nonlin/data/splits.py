"""Stratified, seeded splits and subsets."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from nonlin.data.dataset import Array
from nonlin.data.draft import Draft, Selection
from nonlin.errors import NonlinError

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.1
ROLES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def role_in(name: str) -> str | None:
    """Return the split that a name such as "Testing", "seg_train" or "valSet" speaks of."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    stems = (word.lower().removesuffix("set").removesuffix("data") for word in words)
    return next((ROLES[stem] for stem in stems if stem in ROLES), None)


def with_missing_splits(draft: Draft) -> Draft:
    """Make the splits that the draft lacks, from its training examples alone."""
    parts, notes = dict(draft.parts), list(draft.notes)
    train = parts["train"]
    keys = _shuffling_keys(train)
    if train.blank.ndim == 4:
        notes += _overlaps(parts, keys)
    if "test" not in parts and "validation" in parts:
        parts["test"] = parts.pop("validation")
        notes.append("With no labelled test set, the validation set serves as the test set.")
    if "test" not in parts:
        aside = _set_aside(train.strata, keys, TEST_SHARE)
        parts["test"], train, keys = train[aside], train[~aside], keys[~aside]
    held_out = 0
    if "validation" not in parts:
        aside = _set_aside(train.strata, keys, VALIDATION_SHARE)
        train, held_out = train[np.argsort(aside, kind="stable")], int(aside.sum())
    return replace(draft, parts=parts | {"train": train}, held_out=held_out, notes=notes)


def split_in_order(everything: Selection, order: Array) -> tuple[dict[str, Selection], int]:
    """Split 72/8/20 in this order, whatever the examples hold. Also return how many validate."""
    fit, test = int(0.72 * len(order)), int(0.8 * len(order))
    return {"train": everything[order[:test]], "test": everything[order[test:]]}, test - fit


def take_subset(draft: Draft, count: int) -> Draft:
    """Keep `count` training examples and a like share of validation. The test set stays whole."""
    parts, train = dict(draft.parts), draft.parts["train"]
    share = count / len(train)
    held_out = int(np.ceil(share * draft.held_out))
    if count - held_out < (len(draft.classes) or 2):
        classes = f" on all {len(draft.classes)} classes" if draft.classes else ""
        raise NonlinError(f"A subset of {count} is too small to train{classes} and to validate.")
    end = len(train) - draft.held_out
    fit = _sample(train.strata[:end], count - held_out)
    validation = end + _sample(train.strata[end:], held_out)
    parts["train"] = train[np.concatenate([fit, validation])]
    if given := parts.get("validation"):
        parts["validation"] = given[_sample(given.strata, int(np.ceil(share * len(given))))]
    return replace(draft, parts=parts, held_out=held_out)


def _overlaps(parts: dict[str, Selection], train_keys: Array) -> Iterator[str]:
    keys = {"train": train_keys}
    keys |= {role: _shuffling_keys(parts[role]) for role in ("validation", "test") if role in parts}
    for earlier, later in combinations(keys, 2):
        if shared := np.isin(keys[later], keys[earlier]).sum():
            yield f"{shared:,} of the {later} images are in the {earlier} set too."


def _shuffling_keys(examples: Selection) -> Array:
    """Return keys that sort the examples into a fixed random order, with equal images together.

    A repeated image is a copy, and must not be both trained on and tested. A repeated feature
    vector may well be a second observation.
    """
    if examples.blank.ndim != 4:
        return permutation(len(examples))
    digests = (
        int.from_bytes(hashlib.sha256(image).digest()[:8])
        for chunk in examples.chunks()
        for image in chunk
    )
    return np.fromiter(digests, np.uint64, len(examples))


def permutation(count: int) -> Array:
    # Unlike NumPy's newer generators, this one gives the same numbers in every release.
    return np.random.RandomState(0).permutation(count)


def _by_class(labels: Array, keys: Array) -> list[Array]:
    """Return the rows of each class, in the order of their keys."""
    order = np.lexsort((keys, labels))
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _set_aside(labels: Array, keys: Array, share: float) -> Array:
    """Mark that share of each class: at least one example, and never all of them."""
    aside = np.zeros(len(labels), bool)
    for rows in _by_class(labels, keys):
        count = min(max(1, round(share * len(rows))), len(rows) - 1)
        between_copies = np.flatnonzero(np.diff(keys[rows])) + 1
        if len(between_copies):
            count = between_copies[np.abs(between_copies - count).argmin()]
        aside[rows[:count]] = True
    return aside


def _sample(labels: Array, count: int) -> Array:
    """Choose rows from the classes in proportion. A larger sample holds every smaller one."""
    keys = permutation(len(labels))
    turn = np.empty(len(labels))
    for rows in _by_class(labels, keys):
        turn[rows] = np.linspace(0, 1, len(rows), endpoint=False)
    return np.sort(np.lexsort((keys, turn))[:count])
