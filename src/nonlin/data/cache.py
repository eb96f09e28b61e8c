"""Data sets on disk, as arrays that every worker maps into memory."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from filelock import FileLock

from nonlin.data.dataset import Array, Dataset, MappedSplit
from nonlin.data.draft import Draft
from nonlin.errors import NonlinError
from nonlin.files import cache_folder, replacing

T = TypeVar("T")

# Raise one when a change to decoding or splitting makes old entries wrong. Named sets have their
# own, since they would have to be downloaded again.
_OWN_FORMAT, _NAMED_FORMAT = 2, 1
_UNUSED_SECONDS = 30 * 24 * 3600
_SMALL_BYTES = 16 << 20


def cached(
    source: str, version: str, build: Callable[[Path], Draft], *, expires: bool = True
) -> Dataset:
    """Return this version of a data set from the cache. If it is not there, `build` drafts it."""
    return stored(
        source,
        version,
        lambda entry, scratch: _write(build(scratch), entry),
        _read,
        expires=expires,
    )


def stored(
    source: str,
    version: str,
    write: Callable[[Path, Path], None],
    read: Callable[[Path], T],
    *,
    expires: bool = True,
) -> T:
    """Read this version of the source from the cache, first writing it in place of any other.

    `write` gets the entry's folder and a work folder, and ends with `write_facts`.
    """
    home = cache_folder("data/own" if expires else "data/named") / _short_hash(source)
    entry = home / _short_hash(f"{_OWN_FORMAT if expires else _NAMED_FORMAT} {version}")
    if data := _open(entry, read):
        return data
    with FileLock(home.with_suffix(".lock")):
        if not _open(entry, read):  # Another process may have built it while this one waited.
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir(mode=0o700, exist_ok=True)  # It may hold a copy of private data.
            with scratch_folder(home) as scratch:
                write(entry, scratch)
        return read(entry)


def materialize(draft: Draft, content: str) -> Dataset:
    """Return a small data set in memory, and a large one from the cache. `content` is its key."""
    if sum(part.nbytes for part in draft.parts.values()) <= _SMALL_BYTES:
        return draft.read()
    identity = (
        content,
        draft.name,
        draft.classes,
        draft.flips,
        draft.notes,
        draft.task,
        draft.encodings,
    )
    return cached(repr(identity), "", lambda _: draft)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a temporary folder in the cache: the system's own may be held in memory."""
    _remove_unused()
    parent = parent or cache_folder("data/own")
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def require_space(folder: Path, size: int) -> None:
    free = shutil.disk_usage(folder).free
    if size > free:
        raise NonlinError(
            f"The data needs {size / 1e9:,.1f} GB in the cache, and {free / 1e9:,.1f} GB are free. "
            "Choose less data or smaller images, or set NONLIN_CACHE to a folder on a larger disk."
        )


def write_array(
    path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], chunks: Iterable[Array]
) -> None:
    """Write an .npy file a piece at a time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(np.ascontiguousarray(chunk).data for chunk in chunks)


def write_facts(entry: Path, facts: dict[str, Any]) -> None:
    """Write what is not an array. This marks the entry as finished."""
    with replacing(entry / "facts.json") as path:
        path.write_text(json.dumps(facts))


def read_facts(entry: Path) -> dict[str, Any]:
    facts = json.loads((entry / "facts.json").read_text())
    return {key: tuple(fact) if isinstance(fact, list) else fact for key, fact in facts.items()}


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]


def _open(entry: Path, read: Callable[[Path], T]) -> T | None:
    """Return None for an entry that is missing, unfinished or damaged."""
    try:
        data = read(entry)
    except (OSError, ValueError, EOFError):
        return None
    with suppress(OSError):  # The cache may be read-only.
        os.utime(entry.parent)
    return data


def _read(entry: Path) -> Dataset:
    facts = read_facts(entry)
    splits = {role: MappedSplit(entry / role) for role in facts.pop("parts")}
    facts["encodings"] = entry / "encodings.json" if facts.get("encodings") else None
    return Dataset(
        train=splits["train"], test=splits["test"], validation=splits.get("validation"), **facts
    )


def _write(draft: Draft, entry: Path) -> None:
    require_space(entry.parent, sum(part.nbytes for part in draft.parts.values()))
    for role, part in draft.parts.items():
        targets, blank = part.targets, part.blank
        write_array(entry / role / "labels.npy", targets.shape, targets.dtype, [targets])
        shape = (len(part), *blank.shape[1:])
        write_array(entry / role / "images.npy", shape, blank.dtype, part.chunks())
    written = draft.holding({role: MappedSplit(entry / role) for role in draft.parts})
    if draft.encodings:
        (entry / "encodings.json").write_text(draft.encodings)
    facts = {"parts": list(draft.parts), "encodings": bool(draft.encodings)}
    write_facts(entry, vars(draft) | facts | {"fingerprint": written.fingerprint()})


def _remove_unused() -> None:
    for folder in cache_folder("data/own").glob("*/"):
        with suppress(FileNotFoundError):  # Another process removed it first.
            if folder.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
