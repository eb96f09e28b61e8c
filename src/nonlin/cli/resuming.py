"""Letting a long command be stopped, and taken up again."""

import shlex
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer


@contextmanager
def resumable(context: typer.Context) -> Iterator[str]:
    """Yield the command that goes on with this one. Meanwhile SIGTERM stops it as Ctrl-C does."""
    usual = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield shlex.join(["nonlin", *(word for word in context.obj if word != "--fresh")])
    finally:
        signal.signal(signal.SIGTERM, usual)


def _terminate(number: int, frame: object) -> NoReturn:
    raise SystemExit(128 + number)
