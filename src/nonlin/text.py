"""Keeping text harmless, and readable, on any terminal."""

import unicodedata

_SPELLINGS = {
    "−": "-", "–": "-", "±": "+-", "×": "x", "·": "*", "²": "2", "∞": "inf", "√": "sqrt", "′": "'",
    "″": "''", "’": "'", "≤": "<=", "≥": ">=", "≈": "~", "†": "*", "…": "...",
}  # fmt: skip


def printable(text: str) -> str:
    """Replace control characters, which a terminal would obey, with spaces."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def in_ascii(text: str) -> str:
    """Spell out signs of mathematics and Greek letters, and escape whatever else is not ASCII."""
    return "".join(map(_spelled, text)).encode("ascii", "backslashreplace").decode()


def _spelled(letter: str) -> str:
    greek, _, name = unicodedata.name(letter, "").partition(" SMALL LETTER ")
    if greek == "GREEK":
        return name.lower().replace("lamda", "lambda")
    return _SPELLINGS.get(letter, letter)
