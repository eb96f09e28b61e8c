"""JSON files that say which format they are in, reveal damage, and survive it in a spare copy."""

import hashlib
import re
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from nonlin.errors import NonlinError
from nonlin.files import patiently, replacing
from nonlin.study.migration import from_format_1

FORMAT = 2

Content = TypeVar("Content", bound=BaseModel)

_VERSION = re.compile(rb'\s*\{\s*"format":\s*(\d+)\s*,')
_ENVELOPE = re.compile(rb'\{"format":(\d+),"sha256":"(\w{64})","content":(.*)\}\s*', re.DOTALL)


class Envelopes:
    """The files under one folder. `damage` says what was found wrong while reading."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.damage: dict[str, str] = {}
        self._survivors: dict[Path, bytes] = {}

    def write(self, name: str, content: BaseModel) -> None:
        body = content.model_dump_json().encode()
        digest = hashlib.sha256(body).hexdigest().encode()
        text = b'{"format":%d,"sha256":"%b","content":%b}\n' % (FORMAT, digest, body)
        for path in self.copies(name):
            self._survivors.pop(path, None)
            _write(path, text)
        self.damage.pop(name, None)

    def read(self, name: str, kind: type[Content]) -> Content | None:
        """Return the content of the first sound copy, or None if there is none."""
        first, spare = self.copies(name)
        for path in (first, spare):
            if path.is_file() and (body := _body(text := patiently(path.read_bytes), path, kind)):
                try:
                    content = kind.model_validate_json(body)
                except ValidationError:
                    continue
                if path is spare:
                    self.damage[name] = f"{first} is damaged or missing; its spare copy was used."
                    self._survivors[first] = text
                return content
        if first.exists() or spare.exists():
            self.damage[name] = f"{first} is damaged, and has no sound spare copy."
        return None

    def names(self, folder: str) -> list[str]:
        found = (path for copy in self.copies(folder) for path in copy.glob("*.json"))
        return sorted({f"{folder}/{path.name}" for path in found if path.name[0] != "."})

    def repair(self) -> None:
        """Put back the files for which `read` had to use the spare copy."""
        while self._survivors:
            _write(*self._survivors.popitem())
        self.damage.clear()

    def copies(self, name: str) -> tuple[Path, Path]:
        return self.root / name, self.root / "spare" / name


def _write(path: Path, text: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(text)


def _body(text: bytes, path: Path, kind: type[BaseModel]) -> bytes | None:
    """Return a file's content in today's format, or None if it is damaged."""
    if (version := _VERSION.match(text)) and int(version[1]) > FORMAT:
        raise NonlinError(
            f"{path} is in results format {int(version[1])}, but this nonlin reads formats up to "
            f"{FORMAT}. Upgrade nonlin to open it."
        )
    envelope = _ENVELOPE.fullmatch(text)
    if not envelope or hashlib.sha256(envelope[3]).hexdigest().encode() != envelope[2]:
        return None
    return envelope[3] if int(envelope[1]) == FORMAT else from_format_1(envelope[3], kind)
