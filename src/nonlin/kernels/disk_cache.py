"""Machine code kept between runs. A cache that fails costs time, and never changes a result.

Each file starts with a checksum of its key and its code, so a damaged one is never run.
"""

import hashlib
import os
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

from nonlin.files import cache_folder, replacing

MOST_FILES = 2000
_CHECKSUM_BYTES = 32
_CACHE_ERRORS = OSError, RuntimeError  # the second if the user has no home folder
_MOST_UNSTORED = 256

_unstored: OrderedDict[str, bytes] = OrderedDict()  # what no folder would take


def read(key: str) -> bytes | None:
    """The code stored under this key, if it is there and whole."""
    try:
        path = _path(key)
        stored = path.read_bytes()
    except _CACHE_ERRORS:
        return _unstored.get(key)
    checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if checksum != _checksum(key, code):
        return None
    with suppress(OSError):
        os.utime(path)  # so that it is among the last to be removed
    return code


def write(key: str, code: bytes) -> None:
    """Store the code if possible, and remove the least recently used beyond `MOST_FILES`."""
    try:
        path = _path(key)
        with replacing(path) as scratch:
            scratch.write_bytes(_checksum(key, code) + code)
    except _CACHE_ERRORS:
        _unstored[key] = code
        if len(_unstored) > _MOST_UNSTORED:
            _unstored.popitem(last=False)
        return
    with suppress(OSError):
        with os.scandir(path.parent) as entries:  # several times as quick as a glob
            names = [entry.name for entry in entries if entry.name.endswith(path.suffix)]
        if len(names) > MOST_FILES:
            files = sorted(map(path.with_name, names), key=lambda file: file.stat().st_mtime_ns)
            for file in files[: -MOST_FILES * 9 // 10]:  # a tenth more, so as to sort seldom
                file.unlink(missing_ok=True)


def _path(key: str) -> Path:
    return cache_folder("kernels") / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.kernel"


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()
