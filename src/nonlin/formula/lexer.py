"""From typed text to tokens, with one spelling for each thing that people spell in many ways."""

import re
import unicodedata
from collections.abc import Iterator

from nonlin.formula.tex import COMMANDS, IGNORED, without_fonts, without_layout
from nonlin.formula.tokens import CLOSING, KEYWORDS, Token

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ˣ"
_GREEK = "\u0391-\u03a9α-ω"
_LIBRARIES = (
    "np|numpy|math|scipy|special|torch|nn|F|functional|jax|jnp|lax|tf|keras|K|ops|activations"
)
_TOKEN = re.compile(
    rf"""(?P<row>\\\\(?:\[[^\]]*\])?)
    |(?P<system>\\left\s*\\\{{(?=[\s{{]*\\begin))
    |(?P<bar>\\(?:left|right|[bB]igg?[lr])\s*\\?\|)
    |(?P<skip>[^\S\n]+|{IGNORED}|return\b|(?:{_LIBRARIES})\.(?=[A-Za-z]))
    |\\begin\s*\{{(?P<begin>[A-Za-z]+)\*?\}}(?:(?<=\{{array\}})\s*\{{[^{{}}]*\}})?
    |\\end\s*\{{(?P<end>[A-Za-z]+)\*?\}}
    |(?P<command>\\(?:[A-Za-z]+|[{{}}|]))
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<name>log(?=_(?:[0-9]|[A-Za-z]\b))|[A-Za-z][A-Za-z0-9_]*(?!(?<=_)\s*[{{\\+{_GREEK}]))
    |(?P<greek>[{_GREEK}][0-9]*)
    |(?P<superscript>[{_SUPERSCRIPTS}]+)
    |(?P<mark>'(?:tanh|none)'|\*\*|[<>=!:]=|&&|'(?=\s*(?:\\left)?\()
        |\\_|[-+*/^_()\[\]{{}}|&<>=,;.\n−–·⋅×∗÷≤≥≠√∞≔≐≜≡≈∈↦])""",
    re.VERBOSE,
)
_SYNONYMS = {
    spelling: meaning
    for meaning, spellings in {
        "-": "− –",
        "*": "· ⋅ × ∗ cdot times",
        "/": "÷",
        "_": "\\_",
        "^": "**",
        "=": ":= ≔ ≐ ≜ ≡ ≈",
        "<=": "≤ le leq",
        ">=": "≥ ge geq",
        "!=": "≠ neq",
        "and": "& &&",
        "if": "for when If",
        "otherwise": "Otherwise elsewhere",
        "True": "'tanh'",  # as in PyTorch's GELU(approximate='tanh')
        "False": "'none'",
        "inf": "∞ infty",
        "frac": "dfrac tfrac cfrac",
    }.items()
    for spelling in spellings.split()
}
_CONTINUES_BEFORE = ("+", "*", "/", "^", "=", "}", ";", ",", *KEYWORDS)


def tokenize(source: str, start: int = 0) -> list[Token]:
    """Split a formula from `start` on. A line's end is a ";" unless the formula plainly goes on."""
    tokens: list[Token] = []
    parentheses = 0
    for token in without_layout(list(_scan(source, start))):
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
    text = without_fonts("".join(map(_ordinary, source)))
    while position < len(text):
        match = _TOKEN.match(text, position)
        if not match or not match.lastgroup:
            raise Token("", "", source, position).error(f"Unexpected {source[position]!r}")
        kind, found = match.lastgroup, match[match.lastgroup]
        if kind == "superscript":
            for inner in _scan(f"^({unicodedata.normalize('NFKC', found)})", 0):
                yield Token(inner.kind, inner.text, source, position)
        elif kind in ("number", "row", "system", "begin", "end"):
            yield Token(kind, found, source, position)
        elif kind != "skip":
            for word in _meaning(kind, found).split(" "):
                is_name = word[0].isalpha() and word not in KEYWORDS
                yield Token("name" if is_name else word, word, source, position)
        position = match.end()


def _meaning(kind: str, text: str) -> str:
    if kind == "greek":
        return _greek_name(text)
    if kind == "bar":  # one that says which side it is on
        return "abs (" if re.match(r"\\(left|[bB]igg?l)", text) else ")"
    if kind == "command":
        text = COMMANDS.get(text[1:], text[1:])
    return _SYNONYMS.get(text, text)


def _ordinary(character: str) -> str:
    """Undo what copying from a paper leaves: italic letters, wide forms, invisible marks."""
    if unicodedata.category(character) == "Cf":
        return " "
    if character in '"‘’“”':  # noqa: RUF001
        return "'"
    ordinary = unicodedata.normalize("NFKC", character)
    return ordinary if len(ordinary) == 1 and character not in _SUPERSCRIPTS else character


def _greek_name(text: str) -> str:
    letter = unicodedata.name(text[0], "letter").split()[-1].lower().replace("lamda", "lambda")
    return (letter.title() if text[0].isupper() else letter) + text[1:]
