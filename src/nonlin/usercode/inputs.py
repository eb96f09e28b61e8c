"""The files and environment variables that the user's code reads, and whether they have changed."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

from nonlin.usercode.origin import file_of, in_library, locally_installed

MOST_FILES = 100
"""A folder of examples is watched through the first files that are read from it."""

_LARGEST_HASHED = 2**26
_FILE_NAME = re.compile(r".{1,1000}\.(?!py$)\w+")
_SYSTEM_FOLDERS = ("/dev/", "/etc/", "/proc/", "/sys/", "/usr/lib/", "/usr/share/")
# A results folder is shared, and even the hash of a password gives it away.
_SECRET = re.compile("KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH", re.IGNORECASE)


@dataclass
class _Files:
    opened: dict[str, bool] = field(default_factory=dict)
    """Each with whether it was for writing."""
    named: dict[str, str] = field(default_factory=dict)
    """The hashes of those that the code names, from before it ran."""


_watches: list[_Files] = []


@contextmanager
def watching() -> Iterator[dict[str, str]]:
    """Yield a mapping that, once the block has ended, holds a hash of each thing that it read."""
    _listen_for_opening()
    inputs: dict[str, str] = {}
    variables, usual = dict(os.environ), type(os.environ)

    class Watched(usual):  # type: ignore[misc,valid-type]
        def __getitem__(self, name: str) -> Any:
            if _asked_by_user() and not _SECRET.search(name):
                inputs[f"variable {name}"] = _variable_hash(variables.get(name))
            return super().__getitem__(name)

    _watches.append(_Files())
    os.environ.__class__ = Watched
    try:
        yield inputs
    finally:
        os.environ.__class__ = usual
        files = _watches.pop()
        read = (file for file, written in files.opened.items() if not written)
        inputs |= file_hashes(filter(_may_be_data, read))
        outputs = changed(files.named, {})
        inputs |= {name: then for name, then in files.named.items() if name not in outputs}
        imported = filter(None, map(file_of, [*sys.modules.values()]))
        inputs |= file_hashes(file for file in imported if file in locally_installed())


def files_named_by(values: Iterable[object]) -> tuple[str, ...]:
    """Return those of the values that are the path of a data file."""
    texts = (str(value) for value in values if isinstance(value, str | PurePath))
    paths = dict.fromkeys(islice(filter(_FILE_NAME.fullmatch, texts), 100 * MOST_FILES))
    return tuple(filter(os.path.isfile, paths))[:MOST_FILES]


def watch_named(files: Iterable[str]) -> None:
    """Count files as read, unless the block changes them. Compiled code opens files unseen."""
    if _watches:
        watch = _watches.pop()  # Hashing opens the files, which must not count.
        watch.named |= file_hashes(files)
        _watches.append(watch)


def file_hashes(files: Iterable[str]) -> dict[str, str]:
    hashes: dict[str, str] = {}
    for file in files:
        if digest := _file_hash(file):
            hashes[f"file {file}"] = digest
        if len(hashes) == MOST_FILES:
            break
    return hashes


def changed(inputs: Mapping[str, str], variables: Mapping[str, str]) -> list[str]:
    """Name the inputs that now differ. A file that is not on this machine tells nothing."""
    differing = []
    for name, then in inputs.items():
        kind, _, what = name.partition(" ")
        if kind == "file":
            same = _file_hash(what) in (then, None)
        else:
            same = kind == "variable" and _variable_hash(variables.get(what)) == then
        if not same:
            differing.append(name)
    return differing


@cache
def _listen_for_opening() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _watches and not isinstance(arguments[0], int):
            file, writes = os.fsdecode(arguments[0]), bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
            opened = _watches[-1].opened
            opened[file] = writes or opened.get(file, False)

    sys.addaudithook(note)


def _asked_by_user() -> bool:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
        frame = frame.f_back
    return not in_library(frame.f_code.co_filename)


def _may_be_data(file: str) -> bool:
    """Libraries keep files of their own in hidden folders, and change them as they please."""
    hidden = any(
        re.match(r"\.\w|__pycache__|torchinductor", part) for part in Path(file).parent.parts
    )
    return not (hidden or file.startswith(_SYSTEM_FOLDERS) or in_library(file))


def _variable_hash(value: str | None) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _file_hash(file: str) -> str | None:
    with suppress(OSError, ValueError):
        if (path := Path(file)).is_file():
            status = path.stat()
            return _content_hash(path.absolute(), status.st_size, status.st_mtime_ns)
    return None


@lru_cache(10 * MOST_FILES)
def _content_hash(path: Path, size: int, modified: int) -> str:
    if size > _LARGEST_HASHED:
        return f"{size} bytes at {modified}"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
