"""Where nonlin keeps files, and how it writes them without leaving half of one behind."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import platformdirs

T = TypeVar("T")

_PAUSES_IN_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expand a leading ~ as a shell does: before an unknown user's name it is just a letter."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own would raise there)


def cache_folder(name: str) -> Path:
    """Return the named folder under `$NONLIN_CACHE` or the user's cache folder, creating it."""
    root = os.environ.get("NONLIN_CACHE") or platformdirs.user_cache_dir("nonlin")
    folder = user_path(root) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write; it becomes `path` in one step if the block succeeds."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        patiently(scratch.replace, path)
    finally:
        discard(scratch)


def patiently(action: Callable[..., T], *arguments: object) -> T:
    """Wait for a file to be let go. Windows refuses one that a reader or a scanner has open."""
    for pause in _PAUSES_IN_SECONDS:
        with suppress(PermissionError):
            return action(*arguments)
        time.sleep(pause)
    return action(*arguments)


def discard(path: Path) -> None:
    """Remove a file that does no harm if it has to stay."""
    with suppress(FileNotFoundError, PermissionError):
        path.unlink()
