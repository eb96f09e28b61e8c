"""The errors that a user can cause, and help in wording them."""

import difflib
from collections.abc import Iterable


class NonlinError(Exception):
    """A mistake in the input. The message names the cause; the command exits with status 2."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the nearest known names, or "" if none is near."""
    close = difflib.get_close_matches(word, list(known), n=10)
    # difflib takes two swapped letters for a worse slip than a wrong one.
    nearest = sorted(close, key=lambda name: sorted(name) != sorted(word))[:3]
    return f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
