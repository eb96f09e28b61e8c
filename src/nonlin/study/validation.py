"""Turning what pydantic refuses into a message for the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from nonlin.errors import NonlinError


@contextmanager
def explaining_bad_settings() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise NonlinError(
            f"{first['loc'][0]} cannot be {first['input']!r}. {first['msg']}."
        ) from None
