"""Data sets known by name: from the cache, from `$NONLIN_DATA`, or from their publishers."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from nonlin.data.cache import cached, stored
from nonlin.data.corpus import Corpus
from nonlin.data.dataset import Dataset
from nonlin.data.draft import Draft, Selection
from nonlin.data.formats import MAX_FILE_BYTES, Copy, is_archive, read_copy
from nonlin.data.official import (
    HOUSING,
    HOUSING_SHA256,
    OFFICIAL,
    SHAKESPEARE,
    SHAKESPEARE_SHA256,
    Official,
)
from nonlin.data.splits import VALIDATION_SHARE, with_missing_splits
from nonlin.data.texts import read_corpus, write_corpus
from nonlin.errors import NonlinError
from nonlin.files import user_path

T = TypeVar("T")

PHOTOS = ("china", "flower")
NAMES = ("digits", *OFFICIAL, "housing", "shakespeare", *PHOTOS)


def known_name(text: str) -> str | None:
    """Return the name that the text spells, whatever its case, spaces, hyphens and underscores."""
    return next((name for name in NAMES if _plain(name) == _plain(text)), None)


def load_images(name: str) -> Dataset:
    if name == "digits":
        return cached(name, "", lambda _: _digits(), expires=False)
    official = OFFICIAL[name]

    def build(scratch: Path) -> Draft:
        read = partial(_downloaded_copy, official)
        return official_draft(_local_copy(official) or _download(name, official.mirrors, read))

    return cached(name, repr(official.sha256), build, expires=False)


def load_housing() -> Dataset:
    def build(scratch: Path) -> Draft:
        from nonlin.data.housing import housing_draft, read_rows

        return housing_draft(_read_single_file("housing", HOUSING, ["cal_housing.data"], read_rows))

    return cached("housing", HOUSING_SHA256, build, expires=False)


def load_shakespeare() -> Corpus:
    def read(path: Path) -> bytes | None:
        content = path.read_bytes().replace(b"\r\n", b"\n")  # As git checks it out on Windows.
        return content if hashlib.sha256(content).hexdigest() == SHAKESPEARE_SHA256 else None

    def write(entry: Path, scratch: Path) -> None:
        (scratch / "text").write_bytes(_read_single_file("shakespeare", SHAKESPEARE, [], read))
        write_corpus("shakespeare", [scratch / "text"], [], entry)

    return stored("shakespeare", "", write, read_corpus, expires=False)


def official_draft(copy: Copy) -> Draft:
    """Keep the official split. As in Keras, the end of the training set is for validation."""
    train, test = (Selection.whole(*pair) for pair in copy.arrays())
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
    parts = {"train": Selection.whole(images, digits.target)}
    return with_missing_splits(Draft("digits", tuple("0123456789"), parts))


def _download(
    name: str, mirrors: Sequence[dict[str, str]], read: Callable[[list[Path]], T | None]
) -> T:
    from nonlin.data.download import download  # Most runs need not wait for `requests`.

    return download(name, mirrors, read)


def _downloaded_copy(official: Official, files: list[Path]) -> Copy | None:
    copy = read_copy(files[0] if is_archive(files[0]) else files[0].parent, official)
    return None if copy is None or copy.altered else copy


def _read_single_file(
    name: str, mirror: dict[str, str], other_names: list[str], read: Callable[[Path], T | None]
) -> T:
    """Read a data set that is a single file. `read` gives None if its checksum is wrong."""
    root = os.environ.get("NONLIN_DATA")
    folders = [user_path(root), user_path(root) / name] if root else []
    places = [folder / file for folder in folders for file in (*other_names, *mirror)]
    copies = [path for path in places if path.is_file()]
    for path in copies:
        if path.stat().st_size <= MAX_FILE_BYTES and (content := read(path)) is not None:
            return content
    if copies:
        raise NonlinError(
            f"The checksum of {copies[0]} is wrong. Replace that copy of {name}, or remove it."
        )
    return _download(name, [mirror], lambda files: read(files[0]))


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
