"""Keeping users' text harmless on a terminal."""


def printable(text: str) -> str:
    """Replace control characters, which a terminal would obey, with spaces."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
