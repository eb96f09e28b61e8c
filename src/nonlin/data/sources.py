"""Tell what a source is, and hand it to its reader. Readers are imported when they are needed."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from nonlin.data import named, texts
from nonlin.data.cache import cached, materialize, scratch_folder
from nonlin.data.corpus import Corpus
from nonlin.data.dataset import Dataset
from nonlin.data.draft import Draft
from nonlin.data.formats import is_archive
from nonlin.data.listing import innermost, is_image_name, list_images
from nonlin.data.official import OFFICIAL
from nonlin.data.options import DataOptions
from nonlin.data.walking import file_version, subfolders
from nonlin.errors import NonlinError, suggest
from nonlin.files import user_path

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods")
_IMAGE_OPTIONS = ("image_size", "layout", "skip_unreadable")


def load_source(source: Any, options: DataOptions) -> Dataset | Corpus:
    if source is None and options.task == "field":
        source = named.PHOTOS[0]
    if isinstance(source, Dataset | Corpus):
        options.refuse("data that is already loaded", "target")
        if source.task in ("text", "field"):
            options.refuse("a text or photo that is already loaded", *_IMAGE_OPTIONS)
        return source
    if isinstance(source, str) and (name := named.known_name(source)):
        has_images = name == "digits" or name in OFFICIAL
        if (
            has_images
            or options.task in ("regression", "text", "field")
            or not _is_image_folder(source)
        ):
            return _load_named(name, options)
    if not isinstance(source, str | os.PathLike):
        return _load_objects(source, options)
    path = _existing_path(os.fsdecode(source))
    return _load_folder(path, options) if path.is_dir() else _load_file(path, options)


def _is_image_folder(path: str) -> bool:
    """Whether it is an image folder, which a user may well have called "flower"."""
    with suppress(OSError, NonlinError):
        return bool(list_images(innermost(Path(path)), "outer"))
    return False


def _load_named(name: str, options: DataOptions) -> Dataset | Corpus:
    options.refuse(name, "target")
    if name in named.PHOTOS:
        return _load_photo(name, options)
    if name == "shakespeare":
        options.require_task(name, "text")
        options.refuse("text", *_IMAGE_OPTIONS)
        return named.load_shakespeare()
    if name == "housing":
        options.require_task(name, "regression")
        options.refuse("a table", *_IMAGE_OPTIONS)
        return named.load_housing()
    options.require_task(name, "classification")
    return named.load_images(name)


def _load_objects(source: Any, options: DataOptions) -> Dataset:
    from nonlin.data.arrays import draft_of_objects, tables_in

    with scratch_folder() as scratch:
        if (tables := tables_in(source, options.target is not None)) is not None:
            from nonlin.data.tables import table_draft

            _check_table_options("A table", options)
            draft = table_draft("table", tables, options.target, options.task)
        else:
            options.refuse("data that is not a table", "target")
            options.require_task(f"This {type(source).__name__}", "classification", "regression")
            draft = draft_of_objects(source, scratch, options.size, options.layout, options.task)
        return materialize(draft, draft.fingerprint())


def _load_file(path: Path, options: DataOptions) -> Dataset | Corpus:
    suffix = path.suffix.lower()
    if is_image_name(path.name):
        return _load_photo(path, options)
    if suffix == ".npz":
        options.refuse("an .npz file", "target")
        options.require_task(path.name, "classification", "regression")
        build = partial(_npz_draft, path, options)
        return cached(f"{path} {options.layout} {options.task}", file_version(path), build)
    if is_archive(path):
        return _load_packed(path, options)
    if suffix in _TABLE_SUFFIXES or (options.target is not None and options.task != "text"):
        _check_table_options(path.name, options)
        build = partial(_table_draft, path, options)
        return cached(f"{path} {options.target!r} {options.task}", file_version(path), build)
    if texts.is_text_name(path.name) or options.task == "text":
        return _load_text(path, options)
    raise NonlinError(
        f"Cannot tell what {path} holds. For a table, name its --target; for text, pass "
        "--task text. Other files are photos, .npz files and archives of CIFAR."
    )


def _load_folder(path: Path, options: DataOptions) -> Dataset | Corpus:
    options.refuse("a folder; give the table's own file", "target")
    options.require_task(f"The folder {path}", "classification", "text")
    if options.task == "text" or (options.task is None and texts.is_text_folder(path)):
        return _load_text(path, options)
    place = innermost(path)
    if not subfolders(place):
        return _load_packed(place, options)
    from nonlin.data.folders import load_folder

    data = load_folder(place, options.size, options.skip_unreadable, options.layout)
    return replace(data, name=path.name)


def _load_text(path: Path, options: DataOptions) -> Corpus:
    options.require_task(f"Without a --target, {path.name}", "text")
    options.refuse("text", "target", *_IMAGE_OPTIONS)
    return texts.load_text(path)


def _load_photo(photo: str | Path, options: DataOptions) -> Dataset:
    from nonlin.data.photos import bundled_photo, own_photo

    options.require_task(f"The photo {photo}", "field")
    options.refuse("a photo", "target", "layout", "skip_unreadable")
    size = options.image_size
    if isinstance(photo, str):
        return cached(f"photo {photo} {size}", "", lambda _: bundled_photo(photo, size))
    return cached(f"{photo} {size}", file_version(photo), lambda _: own_photo(photo, size))


def _load_packed(place: Path, options: DataOptions) -> Dataset:
    options.refuse("an archive", "target")
    options.require_task(place.name, "classification")
    files = sorted(place.iterdir()) if place.is_dir() else [place]
    return cached(str(place), repr([*map(file_version, files)]), partial(_packed_draft, place))


def _check_table_options(title: str, options: DataOptions) -> None:
    options.require_task(title, "classification", "regression")
    options.refuse("a table", *_IMAGE_OPTIONS)


def _existing_path(text: str) -> Path:
    path = user_path(text)
    if not text.strip() or not path.exists():
        near = suggest(text.lower(), named.NAMES) or suggest(
            path.name, (p.name for p in path.parent.glob("*"))
        )
        raise NonlinError(
            f"There is no data set or path {text!r}.{near} "
            f"The named data sets are {', '.join(named.NAMES)}."
        )
    if not path.is_file() and not path.is_dir():
        raise NonlinError(f"{path} is neither a file nor a folder.")
    return path.resolve()


def _table_draft(path: Path, options: DataOptions, scratch: Path) -> Draft:
    from nonlin.data.sheets import read_table
    from nonlin.data.tables import table_draft

    draft = table_draft(path.name, {"train": read_table(path)}, options.target, options.task)
    return replace(draft, name=path.stem)


def _npz_draft(path: Path, options: DataOptions, scratch: Path) -> Draft:
    from nonlin.data.arrays import draft_of_objects
    from nonlin.data.named_arrays import unpack_npz

    draft = draft_of_objects(unpack_npz(path, scratch), scratch, None, options.layout, options.task)
    return replace(draft, name=path.stem)


def _packed_draft(place: Path, scratch: Path) -> Draft:
    """Load files in the format of CIFAR or MNIST. Unofficial ones are the user's own arrays."""
    from nonlin.data.arrays import draft_of_objects

    copy = named.find_copy(place)
    if copy is None:
        raise NonlinError(
            f"{place} has no class folders, and no files of CIFAR or MNIST. Images go unpacked in "
            "a folder for each class, as in cat/1.jpg and dog/1.jpg. For a table or one photo, "
            "give the file itself; for texts, pass --task text."
        )
    if not copy.altered:
        return named.official_draft(copy)
    draft = draft_of_objects(copy.arrays(), scratch, None, "NHWC", "classification")
    note = f"These are not the official files of {copy.official.name}."
    return replace(draft, name=place.name, notes=[*draft.notes, note])
