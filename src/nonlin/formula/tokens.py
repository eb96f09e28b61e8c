"""From typed text to tokens, with one spelling for each thing that people spell in many ways."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from nonlin.errors import NonlinError

OPENING, CLOSING = ("(", "[", "{"), (")", "]", "}")
KEYWORDS = ("if", "else", "otherwise", "and", "or")

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ˣ"
_LIBRARIES = (
    "np|numpy|math|scipy|special|torch|nn|F|functional|jax|jnp|lax|tf|keras|K|ops|activations"
)
_TOKEN = re.compile(
    rf"""(?P<skip>[^\S\n]+|\\left\b|\\right\b|\\[,;! ]|\$|return\b|(?:{_LIBRARIES})\.(?=[A-Za-z]))
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |\\?(?P<name>[A-Za-z][A-Za-z0-9_]*)
    |(?P<greek>[\u0391-\u03a9α-ω](?:_[A-Za-z0-9]+|[0-9]+)?)
    |(?P<superscript>[{_SUPERSCRIPTS}]+)
    |(?P<mark>'(?:tanh|none)'|\*\*|[<>=!]=|&&|[-+*/^()\[\]{{}}|&<>=,;.\n−–·⋅×∗÷≤≥≠√∞])""",
    re.VERBOSE,
)
_SYNONYMS = {
    spelling: meaning
    for meaning, spellings in {
        "-": "− –",
        "*": "· ⋅ × ∗ cdot times",
        "/": "÷",
        "^": "**",
        "<=": "≤ le leq",
        ">=": "≥ ge geq",
        "!=": "≠ neq",
        "and": "& &&",
        "if": "for when",
        "True": "'tanh'",  # as in PyTorch's GELU(approximate='tanh')
        "False": "'none'",
        "inf": "∞ infty",
        "frac": "dfrac tfrac",
    }.items()
    for spelling in spellings.split()
}
_FONT = re.compile(r"\\(?:text|textrm|mathrm|operatorname)\{([^{}]*)\}")
_CASES = re.compile(r"\\begin\{cases\}.*?(?:\\end\{cases\}|$)", re.DOTALL)
_IN_CASES = {
    r"\\begin\{cases\}": "{",
    r"(\\\\\s*)?\\end\{cases\}": "}",
    r"(, *)?\\\\": ";",
    r"(, *)?&": ",",
    r"\n": " ",
}
_CONTINUES_BEFORE = ("+", "*", "/", "^", "}", ";", ",", *KEYWORDS)


@dataclass(frozen=True)
class Token:
    kind: str  # "number", "name", "end", or the text itself for marks and keywords
    text: str
    source: str
    start: int

    @property
    def follows_space(self) -> bool:
        return self.source[self.start - 1 : self.start].isspace()

    def error(self, problem: str, advice: str = "") -> NonlinError:
        """An error that quotes the formula around this token, and points at it."""
        first = max(self.start - 40, 0)
        excerpt = "".join(c if c.isprintable() else " " for c in self.source[first : first + 70])
        pointer = " " * (self.start - first) + "^"
        return NonlinError(
            f"{problem} at character {self.start + 1}.{advice}\n  {excerpt}\n  {pointer}"
        )


def tokenize(source: str, start: int = 0) -> list[Token]:
    """Split a formula from `start` on. A line's end is a ";" unless the formula plainly goes on."""
    tokens: list[Token] = []
    parentheses = 0
    for token in _scan(source, start):
        last = tokens[-1] if tokens else None
        parentheses += (token.kind in ("(", "[")) - (token.kind in (")", "]"))
        if token.kind == "\n":
            if (
                not parentheses
                and last
                and last.kind in ("number", "name", "|", "otherwise", *CLOSING)
            ):
                tokens.append(Token(";", "\n", source, token.start))
            continue
        if last and (
            (last.text == "\n" and token.kind in _CONTINUES_BEFORE)
            or (last.kind == "," and token.kind in ("if", "else", "otherwise"))
        ):
            tokens.pop()
        tokens.append(token)
    return tokens


def _scan(source: str, position: int) -> Iterator[Token]:
    text = _without_layout("".join(map(_ordinary, source)))
    while position < len(text):
        match = _TOKEN.match(text, position)
        if not match or not match.lastgroup:
            raise Token("", "", source, position).error(f"Unexpected {source[position]!r}")
        kind, found = match.lastgroup, match[match.lastgroup]
        if kind == "superscript":
            for inner in _scan(f"^({unicodedata.normalize('NFKC', found)})", 0):
                yield Token(inner.kind, inner.text, source, position)
        elif kind != "skip":
            found = _greek_name(found) if kind == "greek" else _SYNONYMS.get(found, found)
            if kind != "number":
                kind = "name" if found.isidentifier() and found not in KEYWORDS else found
            yield Token(kind, found, source, position)
        position = match.end()


def _ordinary(character: str) -> str:
    """Undo what copying from a paper leaves: italic letters, wide forms, invisible marks."""
    if unicodedata.category(character) == "Cf":
        return " "
    if character in '"‘’“”':  # noqa: RUF001
        return "'"
    ordinary = unicodedata.normalize("NFKC", character)
    return ordinary if len(ordinary) == 1 and character not in _SUPERSCRIPTS else character


def _without_layout(text: str) -> str:
    """Undo LaTeX's fonts and `cases`. What remains keeps its place, for errors to point at."""

    def as_pieces(cases: re.Match[str]) -> str:
        pieces = cases[0]
        for pattern, mark in _IN_CASES.items():
            pieces = re.sub(pattern, partial(_padded, mark), pieces)
        return pieces

    text = _FONT.sub(lambda font: _padded(f"{font[1]} ", font), text)
    return _CASES.sub(as_pieces, text)


def _padded(text: str, replaced: re.Match[str]) -> str:
    return text.rjust(len(replaced[0]))


def _greek_name(text: str) -> str:
    letter = unicodedata.name(text[0], "letter").split()[-1].lower().replace("lamda", "lambda")
    return (letter.title() if text[0].isupper() else letter) + text[1:]
