"""Data sets on disk, as arrays that every worker maps into memory."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from nonlin.data.dataset import Dataset, MappedSplit
from nonlin.data.draft import Draft, Examples
from nonlin.errors import NonlinError
from nonlin.files import cache_folder, replacing

_FORMAT = 1  # Raise it when a change to decoding or splitting makes old entries wrong.
_UNUSED_SECONDS = 30 * 24 * 3600
_SMALL_BYTES = 16 << 20


def cached(
    source: str, version: str, build: Callable[[Path], Draft], *, expires: bool = True
) -> Dataset:
    """Return this version of the source, which replaces any other. `build` gets a work folder."""
    home = cache_folder("data/own" if expires else "data/named") / _short_hash(source)
    entry = home / _short_hash(f"{_FORMAT} {version}")
    if data := _open(entry):
        return data
    with FileLock(home.with_suffix(".lock")):
        if not _open(entry):  # Another process may have built it while this one waited.
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir(mode=0o700, exist_ok=True)  # It may hold a copy of private images.
            with scratch_folder(home) as scratch:
                _write(build(scratch), entry)
        return _read(entry)


def settle(draft: Draft, content: str) -> Dataset:
    """Return a small data set in memory, and a large one from the cache. `content` is its key."""
    if sum(part.nbytes for part in draft.parts.values()) <= _SMALL_BYTES:
        return draft.read()
    identity = (content, draft.name, draft.classes, draft.flips, draft.notes)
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
            "Choose a smaller image size, or set NONLIN_CACHE to a folder on a larger disk."
        )


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]


def _open(entry: Path) -> Dataset | None:
    """Return None for an entry that is missing, unfinished or damaged."""
    try:
        data = _read(entry)
    except (OSError, ValueError, EOFError):
        return None
    with suppress(OSError):  # The cache may be read-only.
        os.utime(entry.parent)
    return data


def _read(entry: Path) -> Dataset:
    facts = json.loads((entry / "facts.json").read_text())
    return Dataset(
        name=facts["name"],
        classes=tuple(facts["classes"]),
        train=MappedSplit(entry / "train"),
        test=MappedSplit(entry / "test"),
        validation=MappedSplit(entry / "validation") if "validation" in facts["parts"] else None,
        held_out=facts["held_out"],
        fingerprint=facts["fingerprint"],
        flips=facts["flips"],
        notes=tuple(facts["notes"]),
    )


def _write(draft: Draft, entry: Path) -> None:
    require_space(entry.parent, sum(part.nbytes for part in draft.parts.values()))
    for role, part in draft.parts.items():
        _write_part(part, entry / role)
    fingerprint = draft.holding(
        {role: MappedSplit(entry / role) for role in draft.parts}
    ).fingerprint()
    facts = vars(draft) | {"parts": list(draft.parts), "fingerprint": fingerprint}
    with replacing(entry / "facts.json") as path:  # Last, since it marks the entry as finished.
        path.write_text(json.dumps(facts))


def _write_part(part: Examples, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / "labels.npy") as path, path.open("wb") as file:
        np.save(file, part.labels.astype(np.int64))
    header = {
        "descr": part.blank.dtype.str,
        "fortran_order": False,
        "shape": (len(part), *part.blank.shape[1:]),
    }
    with replacing(folder / "images.npy") as path, path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(chunk.data for chunk in part.chunks())


def _remove_unused() -> None:
    for folder in cache_folder("data/own").glob("*/"):
        with suppress(FileNotFoundError):  # Another process removed it first.
            if folder.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
