"""Where nonlin keeps files, and how it writes them without leaving half of one behind."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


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
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
