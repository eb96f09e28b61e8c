"""Text that names code and its arguments, such as `mlp(depth=8)` or `net.py:make(width=64)`."""

import ast
import importlib
import inspect
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from nonlin.errors import NonlinError, check_keys, suggest
from nonlin.files import user_path

_CALL = re.compile(r"(.*?\w)\s*\((\s*\w+\s*=.*|\s*)\)", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None}
_LONGEST = 10_000


class Loaded(NamedTuple):
    value: Any
    name: str
    folder: str | None = None
    """Where the code's own imports are found."""


def split_call(text: str) -> tuple[str, dict[str, Any]]:
    """Return what is called, and the arguments by name."""
    text = text.strip()
    if not text.endswith(")"):
        return text, {}
    if (match := _CALL.fullmatch(text)) and len(text) <= _LONGEST:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            call = ast.parse(f"f({match[2]})", mode="eval").body
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
                arguments = {word.arg: _literal(word.value) for word in call.keywords if word.arg}
                if len(arguments) == len(call.keywords):
                    return match[1], arguments
    raise NonlinError(
        f"Cannot read the arguments in {text[:200]!r}. Give each once, by name, as a number, a "
        "word or a list: mlp(depth=8, width=[64, 128])."
    )


def read_values(text: str) -> list[Any]:
    """Read values that are typed with commas between them, as in "2,4,8" or "adam, sgd"."""
    try:
        values = _literal(ast.parse(f"[{text.strip()}]", mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return [word.strip() for word in text.split(",")]
    return list(values[0] if len(values) == 1 and isinstance(values[0], list) else values)


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id.lower(), node.id)
    if isinstance(node, ast.List):
        return [_literal(item) for item in node.elts]
    return ast.literal_eval(node)


def load(code: object, role: str) -> Loaded:
    """Find what `file.py:name` or `module:name` refers to. An object is returned as it is."""
    if not isinstance(code, str):
        return Loaded(code, getattr(getattr(code, "func", code), "__name__", type(code).__name__))
    # These load PyTorch, which the commands that only read arguments must not wait for.
    from nonlin.streams import Stream, seeded
    from nonlin.usercode.packing import add_to_import_path

    place, _, name = (part.strip() for part in code.rpartition(":"))
    if not place or not name.isidentifier():
        raise NonlinError(f"Name the {role} as file.py:function or module:function, not {code!r}.")
    file = user_path(place) if place.lower().endswith(".py") else None
    if file and not file.is_file():
        raise NonlinError(f"There is no file {file}, which should hold the {role} {name}.")
    folder = str(file.resolve().parent if file else Path.cwd())
    add_to_import_path(folder)
    # A script that parses its options gets its defaults, and one that draws data the same data.
    arguments, sys.argv = sys.argv, [place]
    try:
        with seeded(0, Stream.IMPORTS):
            members = runpy.run_path(str(file)) if file else vars(importlib.import_module(place))
    except (Exception, SystemExit) as error:
        cause = traceback.format_exception_only(error)[-1].strip()
        raise NonlinError(f"{place} cannot be loaded: {cause}") from None
    finally:
        sys.argv = arguments
    if name not in members:
        raise NonlinError(f"{place} defines no {name!r}.{suggest(name, members)}")
    return Loaded(members[name], f"{file.name if file else place}:{name}", folder)


def defaults_of(function: Callable[..., Any]) -> dict[str, float | None]:
    """Name the arguments after the activation, each with its default if that is a number."""
    by_name = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {
        parameter.name: parameter.default if isinstance(parameter.default, int | float) else None
        for parameter in list(inspect.signature(function).parameters.values())[1:]
        if parameter.kind in by_name
    }


def check_call(function: Callable[..., Any], name: str, given: Iterable[str]) -> None:
    """Refuse a function that cannot take the activation and arguments of these names."""
    given, signature = list(given), inspect.signature(function)
    try:
        signature.bind("activation", **dict.fromkeys(given))
    except TypeError as error:
        if "unexpected keyword" in str(error) or "multiple values" in str(error):
            check_keys(given, defaults_of(function), name, "argument")
        raise NonlinError(
            f"{name} must take the activation as its first argument, and have a value for each "
            f"of the others ({error})."
        ) from None
