"""The errors that a user can cause, and help in wording them."""

import difflib
from collections.abc import Iterable, Sequence


class NonlinError(Exception):
    """A mistake in the input. The message names the cause; the command exits with status 2."""


class StopStudyError(NonlinError):
    """A mistake that a trial found, and that every other trial would find too."""


def check_keys(
    table: Iterable[str], known: Iterable[str], owner: str, kind: str = "setting"
) -> None:
    known = list(known)
    for key in table:
        if key not in known:
            listing = f" It takes {', '.join(known) or 'none'}."
            raise NonlinError(
                f"{owner} has no {kind} {key!r}.{suggest(str(key).lower(), known) or listing}"
            )


def listed(items: Sequence[object], most: int = 8) -> str:
    """Quote the first few items, and count the rest."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + rest


def suggest(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the nearest known names, or "" if none is near."""
    close = difflib.get_close_matches(word, list(known), n=10)
    # difflib takes two swapped letters for a worse slip than a wrong one.
    nearest = sorted(close, key=lambda name: sorted(name) != sorted(word))[:3]
    return f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
