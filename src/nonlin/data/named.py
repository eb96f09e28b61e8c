"""Data sets known by name: from the cache, from `$NONLIN_DATA`, or from their publishers."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from nonlin.data.cache import cached
from nonlin.data.dataset import Dataset
from nonlin.data.draft import Draft, Examples
from nonlin.data.formats import Copy, is_archive, read_copy
from nonlin.data.official import OFFICIAL, Official
from nonlin.data.splits import VALIDATION_SHARE, complete
from nonlin.errors import NonlinError
from nonlin.files import user_path

NAMES = ("digits", *OFFICIAL)


def known_name(text: str) -> str | None:
    """Return the name that the text spells, whatever its case, spaces, hyphens and underscores."""
    return next((name for name in NAMES if _plain(name) == _plain(text)), None)


def load_named(name: str) -> Dataset:
    if name == "digits":
        return cached(name, "", lambda _: _digits(), expires=False)
    official = OFFICIAL[name]
    return cached(
        name,
        repr(official.sha256),
        lambda scratch: official_draft(_local_copy(official) or _download(official, scratch)),
        expires=False,
    )


def official_draft(copy: Copy) -> Draft:
    """Keep the official split. As in Keras, the end of the training set is for validation."""
    train, test = (Examples.whole(*pair) for pair in copy.arrays())
    return Draft(
        name=copy.official.name,
        classes=copy.official.classes,
        parts={"train": train, "test": test},
        held_out=round(VALIDATION_SHARE * len(train)),
        flips=copy.official.flips,
    )


def find_copy(place: Path) -> Copy | None:
    """Return the files of a known format in this folder or archive, official ones by choice."""
    altered = None
    for official in OFFICIAL.values():
        copy = read_copy(place, official)
        if copy and not copy.altered:
            return copy
        altered = altered or copy
    return altered


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


def _digits() -> Draft:
    from sklearn.datasets import load_digits

    digits = load_digits()
    images = np.rint(digits.images * (255 / 16)).astype(np.uint8)[..., None]
    parts = {"train": Examples.whole(images, digits.target)}
    return complete(Draft("digits", tuple("0123456789"), parts))


def _download(official: Official, scratch: Path) -> Copy:
    from nonlin.data.download import download

    return download(official, scratch)


def _local_copy(official: Official) -> Copy | None:
    """Return a sound copy under `$NONLIN_DATA`. If there are only damaged ones, say so."""
    root = os.environ.get("NONLIN_DATA")
    if not root or not user_path(root).exists():
        return None
    faults = []
    for place in _places(user_path(root), official.name):
        try:
            copy = read_copy(place, official)
        except NonlinError as error:
            faults.append(str(error))
            continue
        if copy and not copy.altered:
            return copy
        # MNIST and Fashion-MNIST give their files the same names.
        if copy and (find_copy(place) or copy).altered:
            faults.append(f"In {place}, the checksum of {', '.join(copy.altered)} is wrong.")
    if faults:
        raise NonlinError(f"{faults[0]} Replace that copy of {official.name}, or remove it.")
    return None


def _places(place: Path, name: str, depth: int = 3) -> Iterator[Path]:
    """Yield the place, then the folders and archives in it that are named after the data set."""
    yield place
    if not depth or not place.is_dir():
        return
    for child in sorted(place.iterdir(), key=lambda path: (path.is_file(), path)):
        named = child.name == "raw" or re.match(rf"{_plain(name)}(?!\d)", _plain(child.name))
        if named and (child.is_dir() or is_archive(child)):
            yield from _places(child, name, depth - 1)
