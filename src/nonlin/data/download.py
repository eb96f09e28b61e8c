"""Fetch a named data set, and trust nothing until its checksums pass."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import requests

from nonlin.data.formats import MAX_FILE_BYTES
from nonlin.data.progress import progress, tell
from nonlin.errors import NonlinError
from nonlin.files import cache_folder

T = TypeVar("T")
Mirror = Mapping[str, str]
"""The address of each file, by its name."""

_PAUSES = (0, 1, 3)  # Seconds before each attempt at a mirror.
_TIMEOUT = 20
_MOST_RESUMPTIONS = 200
_WRONG = "what arrived does not match the official checksums"


def download(name: str, mirrors: Sequence[Mirror], read: Callable[[list[Path]], T | None]) -> T:
    """Try the mirrors in turn, or only `$NONLIN_MIRROR`, which has the last one's files.

    `read` gives None for files that fail their checksums. What has arrived of a broken download is
    kept, for the next attempt or the next run.
    """
    official, cause = mirrors[-1], ""
    if own := os.environ.get("NONLIN_MIRROR"):
        mirrors = [{file: f"{own.rstrip('/')}/{file}" for file in official}]
    home = cache_folder("data/downloads") / name
    for mirror in mirrors:
        folder = home / hashlib.sha256(repr(mirror).encode()).hexdigest()[:16]
        for attempt, pause in enumerate(_PAUSES, 1):
            time.sleep(pause)
            try:
                content = read([_fetch(url, folder / file) for file, url in mirror.items()])
            except requests.RequestException as error:
                cause = _cause_of(error)
            except NonlinError:
                cause = _WRONG
            else:
                if content is not None:
                    shutil.rmtree(home, ignore_errors=True)
                    return content
                cause = _WRONG
            if cause == _WRONG:
                shutil.rmtree(folder, ignore_errors=True)
            tell(f"Attempt {attempt} of {len(_PAUSES)} failed: {cause}.")
    local = os.environ.get("NONLIN_DATA")
    where = f"in {local} (NONLIN_DATA)" if local else "in a folder, and set NONLIN_DATA to it"
    files = ", ".join(
        url if url.endswith(file) else f"{url} as {file}" for file, url in official.items()
    )
    raise NonlinError(
        f"Could not download {name}: {cause}. Fetch {files} some other way, put "
        f"{'it' if len(official) == 1 else 'them'} {where}."
    )


def _cause_of(error: requests.RequestException) -> str:
    if isinstance(error, requests.HTTPError):
        return str(error)
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the download was cut short"
    return "the server could not be reached, or stopped answering"


def _fetch(url: str, path: Path) -> Path:
    """Ask for the rest for as long as that brings more of the file."""
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{path.name}.part")
    part.touch()
    resumptions = 0
    while True:
        before = part.stat().st_size
        try:
            _fetch_rest(url, part, f"Downloading {path.name}")
            return part.replace(path)
        except requests.RequestException:
            resumptions += 1
            if part.stat().st_size <= before or resumptions > _MOST_RESUMPTIONS:
                raise


def _fetch_rest(url: str, part: Path, title: str) -> None:
    start = part.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
        if start and response.status_code == 416:  # Nothing is left; the checksums will tell.
            return
        response.raise_for_status()
        if not response.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
            start = 0
        length = response.headers.get("Content-Length", "")
        size = start + int(length) if length.isdecimal() else None
        with part.open("ab" if start else "wb") as file, progress(title, size) as advance:
            advance(start)
            for chunk in response.iter_content(1 << 14):
                advance(file.write(chunk))
                if file.tell() > MAX_FILE_BYTES:
                    raise NonlinError("This is larger than any official file.")
