"""The outline of a typed formula: its label, its variable, its body and its definitions."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple

from nonlin.errors import NonlinError
from nonlin.formula.lexer import tokenize
from nonlin.formula.operators import plain
from nonlin.formula.tokens import CLOSING, GREEK, OPENING, Token

MAX_LENGTH = 10_000

_PYTHON_HEAD = re.compile(r"\s*(?:lambda\s+([A-Za-z]\w*)|def\s+(\w+)\(\s*([A-Za-z]\w*)\s*\))\s*")
_QUOTED = re.compile(r"""(?<!approximate=)(?<!\()(['"])([^'"]*)\1(?= ?[,)])""")  # start='gelu'
_NO_LABEL = re.compile(r":=|\\:|\\(label|text)\s*\{[^{}]*\}")
# The colons of `x > 0 ? x : 0`, `x > 0: x` and `else: 0` end no label.
_CHOICE = re.compile(r"\b[a-z]\s*[<>≤≥]=?\s*[-−]?[\d.]+[\s)]*(\?|:|$)|\b(else|otherwise)\s*$")


@dataclass
class Outline:
    label: str | None = None
    variable: str = "x"
    body: list[Token] = field(default_factory=list)
    other_forms: list[list[Token]] = field(default_factory=list)  # in `body = form = form`
    definitions: dict[str, list[Token]] = field(default_factory=dict)  # each: name, "=", value...


def check_length(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise NonlinError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")


def outline(text: str) -> Outline:
    """Split `label: f(x) = body; name = value; ...`, of which only the body is needed."""
    check_length(text)
    found = Outline()
    before, colon, _ = _NO_LABEL.sub(lambda part: " " * len(part[0]), text).rpartition(":")
    before = text[: len(before)]
    if function := _PYTHON_HEAD.fullmatch(before):
        found.variable, found.label = function[1] or function[3], function[2]
    elif _CHOICE.search(before):
        raise Token(":", ":", text, len(before)).error(
            "A colon ends a label, but follows a condition", " Write 'x if x > 0 else 0.1*x'."
        )
    elif colon:
        found.label = checked_label(before)
    tokens = tokenize(text, len(before + colon))
    bodies: list[list[Token]] = []
    for statement in _statements(tokens):
        if [token.kind for token in statement[:6]] == ["name", "'", "(", "name", ")", "="]:
            statement[:2] = [replace(statement[0], text="f")]  # f'(x) = ... is read as f(x) = ...
        kinds = [token.kind for token in statement]
        head = kinds.index(")") if kinds[:3] == ["name", "(", "name"] and ")" in kinds else 0
        if (
            head
            and kinds[head + 1 : head + 2] == ["="]
            and not bodies
            and _is_head(statement[2:head])
        ):
            _name_function(found, statement[0])
            arguments = list(_statements(statement[2:head]))
            has_x = any([token.text for token in one] == ["x"] for one in arguments)
            found.variable = "x" if has_x else statement[2].text
            for parameter in arguments:
                if len(parameter) > 1:
                    _define(found, parameter)
            bodies.append(_value_of(statement, head + 2))
        elif kinds[:2] == ["name", "↦"] and not bodies:
            found.variable = statement[0].text
            bodies.append(_value_of(statement, 2))
        elif kinds[:2] == ["name", "="]:
            _define(found, statement)
        else:
            bodies.append(statement)
    _promote_result(found, tokens, bodies)
    if not bodies:
        raise NonlinError("There is no formula. Give a name such as relu, or a formula in x.")
    found.body = bodies[0]
    for piece in bodies[1:]:
        separator = next(t for t in reversed(tokens) if t.start < piece[0].start)
        found.body += [replace(separator, kind=";"), *piece]
    if not any(
        t.kind == "if" and not depth
        for t, depth in zip(found.body, _depths(found.body), strict=True)
    ):
        found.body, *found.other_forms = [*_statements(found.body, ("=",))] or [found.body]
    return found


class Call(NamedTuple):
    """`label: name(a, key=b)`, with each argument as it was typed. A positional key is ""."""

    label: str
    name: str
    arguments: list[tuple[str, str]]


def lone_call(text: str, names: Container[str]) -> Call | None:
    """Split text that is only one of these `plain` names, with any label and arguments."""
    head, bracket, rest = text.rpartition(":")[2].partition("(")
    if (name := as_name(head)) not in names:
        return None
    source = bracket + _QUOTED.sub(r"\2", rest)
    tokens = tokenize(source)
    depths = _depths(tokens)
    if depths and (depths[-1] or not all(depths[:-1])):
        return None  # the call is left open, or the formula goes on after it
    arguments = []
    for parts in _statements(tokens[1:-1], separators=(",",)):
        is_named = [token.kind for token in parts[:2]] == ["name", "="]
        first = tokens.index(parts[0]) + (1 if is_named else -1)
        typed = source[tokens[first].start + 1 : tokens[tokens.index(parts[-1]) + 1].start]
        arguments.append((parts[0].text if is_named else "", typed.strip()))
    return Call(text.rpartition(":")[0], name, arguments)


def as_name(text: str) -> str:
    """The `plain` form of a name that may be typed as several words: Leaky-ReLU, leaky relu."""
    return plain(re.sub(r"(?<=\w)[- ](?=\w)", "", text.strip()))


def on_one_line(text: str) -> str:
    """The text with single spaces, and without invisible marks."""
    return " ".join("".join(c for c in text if unicodedata.category(c) != "Cf").split())


def checked_label(text: str) -> str:
    label = on_one_line(text)
    if not label or not label.isprintable():
        raise NonlinError(f"A label must be printable text, not {text[:60]!r}.")
    return label


def _depths(tokens: Sequence[Token]) -> list[int]:
    """How many brackets are open after each token."""
    return list(accumulate((token.kind in OPENING) - (token.kind in CLOSING) for token in tokens))


def _statements(
    tokens: Sequence[Token], separators: Container[str] = (";", ",", "where", "with", "and")
) -> Iterator[list[Token]]:
    """Split at the separators outside brackets. A word separates only as in `... where b = 1`."""
    statement: list[Token] = []
    for position, (token, depth) in enumerate(zip(tokens, _depths(tokens), strict=True)):
        separates = not depth and (token.text if token.kind == "name" else token.kind) in separators
        if separates and token.text.isalpha():
            ahead = [later.kind for later in tokens[position + 1 : position + 3]]
            in_condition = token.kind == "and" and any(t.kind == "if" for t in statement)
            separates = ahead == ["name", "="] and not in_condition
        if not separates:
            statement.append(token)
        elif statement:
            yield statement
            statement = []
    if statement:
        yield statement


def _is_head(inside: Sequence[Token]) -> bool:
    """Whether these could stand in the brackets of `f(x, a, b=2) = ...`."""
    kinds = ([token.kind for token in part[:2]] for part in _statements(inside))
    return all(start in (["name"], ["name", "="]) for start in kinds)


def _define(found: Outline, statement: list[Token]) -> None:
    name = statement[0]
    if name.text in found.definitions:
        raise name.error(f"{name.text!r} is defined twice")
    _value_of(statement, 2)
    found.definitions[name.text] = statement


def _value_of(statement: list[Token], start: int) -> list[Token]:
    if len(statement) == start:
        raise statement[-1].error("Nothing follows the '='")
    return statement[start:]


def _promote_result(found: Outline, tokens: Sequence[Token], bodies: list[list[Token]]) -> None:
    """In `y = x*s; s = sigmoid(x)` the body is the definition that nothing else uses."""
    mentions = Counter(token.text for token in tokens)
    for name, statement in found.definitions.items():
        is_first_piece = statement[0] is tokens[0] and any(t.kind == "if" for t in statement)
        if mentions[name] == 1 and (not bodies or is_first_piece):
            _name_function(found, statement[0])
            bodies.insert(0, found.definitions.pop(name)[2:])
            return


def _name_function(found: Outline, name: Token) -> None:
    stem = name.text.partition("_")[0]
    if len(stem) > 1 and stem not in GREEK and found.label is None:  # f, y and φ name nothing
        found.label = name.text
