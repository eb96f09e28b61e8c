"""Where a report's files go, and how they get there."""

import os
from pathlib import Path

from nonlin.errors import NonlinError
from nonlin.files import replacing, user_path


def destination(asked: str | os.PathLike[str] | None, usual: Path) -> Path:
    return usual if asked is None else user_path(asked)


def save_text(path: Path, text: str) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        raise NonlinError(f"Cannot write '{path}': {error.strerror}.") from error
    return path
