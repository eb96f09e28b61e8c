"""Noticing that a user's code fails whatever it is given, before it has run every trial."""

import re
from collections.abc import Sequence

from nonlin.errors import NonlinError
from nonlin.study import Entry, Record
from nonlin.usercode.origin import in_library

_ENOUGH = 3


class FailureWatch:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._labels = len({entry.label for entry in entries})
        self._settings = {entry.setting for entry in entries}
        self._failed: list[Record] = []
        self._is_cleared = False

    def check(self, record: Record) -> None:
        """Raise if every trial so far had one error, with several activations in all settings."""
        error = (self._failed or [record])[0].outcome.error_line
        alike = record.outcome.status == "failed" and record.outcome.error_line == error
        self._is_cleared |= not alike
        if self._is_cleared:
            return
        self._failed.append(record)
        if (
            len(self._failed) >= _ENOUGH
            and len({one.label for one in self._failed}) >= min(_ENOUGH, max(self._labels, 2))
            and {one.setting for one in self._failed} == self._settings
        ):
            raise NonlinError(
                f"The study is stopped, since its first {len(self._failed)} trials all failed"
                f"{_place(record.outcome.error or '')} with {error}"
            )


def _place(traceback: str) -> str:
    frames = re.findall(r'^  File "(.+)", line (\d+)', traceback, re.MULTILINE)
    own = [f" at line {line} of {file}" for file, line in frames if not in_library(file)]
    return own[-1] if own else ""
