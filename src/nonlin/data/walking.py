"""Walk a user's folders, past the hidden files that operating systems leave there."""

import os
from collections.abc import Iterator
from pathlib import Path

from nonlin.errors import NonlinError

_SYSTEM_NAMES = {
    "$recycle.bin",
    "@eadir",
    "__macosx",
    "__pycache__",
    "lost+found",
    "system volume information",
}
MAX_DEPTH = 32


def file_version(path: str | Path) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of a million files is slow)
    except OSError:
        return "unreadable"
    # The time of the last change also moves when a copy keeps the time of modification.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def subfolders(folder: Path) -> list[Path]:
    return [Path(entry) for entry in entries_of(folder) if entry.is_dir()]


def files_in(
    folder: Path, root: Path | None = None, visited: set[Path] | None = None
) -> Iterator[str]:
    """Yield the files at any depth, as paths below `root`.

    Links are followed, but not back to where they came from. A broken link counts, so that it is
    reported. A pipe or a device does not.
    """
    root = root or folder
    if visited is None:
        visited = {above.resolve() for above in folder.parents}
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    below_root = folder.relative_to(root).parts
    if len(below_root) > MAX_DEPTH:
        raise NonlinError(f"{root} has folders nested more than {MAX_DEPTH} deep.")
    for entry in entries_of(folder):
        if entry.is_dir():
            yield from files_in(Path(entry), root, visited)
        elif entry.is_file() or not Path(entry).exists():
            yield "/".join((*below_root, entry.name))


def entries_of(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        kept = [e for e in entries if e.name[0] != "." and e.name.casefold() not in _SYSTEM_NAMES]
    return sorted(kept, key=lambda entry: entry.name)
