"""The errors that a user can cause, and help in wording them."""

import difflib
from collections.abc import Iterable


class NonlinError(Exception):
    """A mistake in the input. The message names the cause; the command exits with status 2."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the nearest known names, or "" if none is near."""
    nearest = difflib.get_close_matches(word, list(known), n=3)
    return f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
