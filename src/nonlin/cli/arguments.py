"""The activations on a command line, where other words land among them by mistake."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import nonlin
from nonlin.errors import NonlinError

_NUMBERS = re.compile(r"[\d.,]+(e-?\d+)?")
_OPERATORS = {"+", "-", "*", "/", "^", "**", "=", "<", ">", "if", "else"}


def split_names(words: Sequence[str]) -> list[str]:
    """Read "relu,gelu" as two activations. Any other comma belongs to a formula."""
    found = []
    for word in words:
        names = [part.strip() for part in word.split(",") if part.strip()]
        found += names if names and all(map(str.isidentifier, names)) else [word]
    return found


@contextmanager
def explaining_strays(words: Sequence[str]) -> Iterator[None]:
    """If the block fails, and a word was never meant as an activation, say that instead."""
    try:
        yield
    except NonlinError:
        if advice := next(filter(None, map(_advice, words)), None):
            raise NonlinError(advice) from None
        raise


def _advice(word: str) -> str | None:
    from nonlin.data.named import known_name

    with suppress(NonlinError):
        nonlin.get(word)
        return None
    if word.strip() in _OPERATORS:
        return f"{word!r} is not an activation. Put each formula in quotes."
    if _NUMBERS.fullmatch(word):
        return (
            f"{word} is not an activation. To try several values, repeat the option, or sweep "
            "them with commas and no spaces, as in --sweep depth=2,8."
        )
    if known_name(word) or os.path.exists(word):  # noqa: PTH110 (Path's raises on a long name)
        return (
            f"{word!r} is a data set or a file, not an activation. Put --data before data, and "
            "quotes around a formula, whose * the shell would replace with the names of files."
        )
    return None
