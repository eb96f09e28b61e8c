"""Fetch a named data set, and trust nothing until its checksums pass."""

import os
import time
from pathlib import Path

import requests

from nonlin.data.formats import MAX_FILE_BYTES, Copy, is_archive, read_copy
from nonlin.data.official import Official
from nonlin.data.progress import progress, tell
from nonlin.errors import NonlinError

_PAUSES = (0, 1, 3)  # Seconds before each attempt.
_TIMEOUT = 20


def download(official: Official, scratch: Path) -> Copy:
    """Try the mirrors in turn, or only `$NONLIN_MIRROR` if that is set."""
    own_mirror = os.environ.get("NONLIN_MIRROR")
    mirrors = [own_mirror.rstrip("/") + "/"] if own_mirror else official.mirrors
    for attempt, pause in enumerate(_PAUSES):
        time.sleep(pause)
        try:
            return _attempt(official, mirrors[attempt % len(mirrors)], scratch)
        except requests.HTTPError as error:
            cause = str(error)
        except requests.exceptions.ChunkedEncodingError:
            cause = "the download was cut short"
        except requests.RequestException:
            cause = "the server could not be reached"
        except NonlinError:
            cause = "what arrived does not match the official checksums"
        tell(f"Attempt {attempt + 1} of {len(_PAUSES)} failed: {cause}.")
    urls = ", ".join(official.mirrors[0] + name for name in official.downloads)
    folder = os.environ.get("NONLIN_DATA")
    where = f"in {folder} (NONLIN_DATA)" if folder else "in a folder, and set NONLIN_DATA to it"
    raise NonlinError(
        f"Could not download {official.name}: {cause}. Fetch {urls} some other way, put "
        f"{'it' if len(official.downloads) == 1 else 'them'} {where}."
    )


def _attempt(official: Official, mirror: str, scratch: Path) -> Copy:
    for name in official.downloads:
        _fetch(mirror + name, scratch / name)
    first = scratch / official.downloads[0]
    copy = read_copy(first if is_archive(first) else scratch, official)
    if copy is None or copy.altered:
        raise NonlinError("These are not the official files.")
    return copy


def _fetch(url: str, path: Path) -> None:
    with requests.get(url, stream=True, timeout=_TIMEOUT) as response, path.open("wb") as file:
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0)) or None
        with progress(f"Downloading {path.name}", size) as advance:
            for chunk in response.iter_content(1 << 16):
                advance(file.write(chunk))
                if file.tell() > MAX_FILE_BYTES:
                    raise NonlinError("This is larger than any official file.")
