"""Give one module new source for some of its methods, and leave its class as it was.

The module moves to a subclass of the same name. That survives `deepcopy` and `pickle`, which
carry the original class and the new source.
"""

import __future__

import ast
import functools
import hashlib
import inspect
import linecache
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import CellType, CodeType, FunctionType
from typing import Any

from torch import nn

from nonlin.nn.gated import gate

Sources = tuple[tuple[str, str], ...]
# Writes the code that replaces a node, given a function that writes any of the node's parts.
Edit = Callable[[Callable[[ast.AST], str]], str]


def edited(tree: ast.AST, edits: Mapping[ast.AST, Edit]) -> str:
    """The source of a tree in which some expressions, possibly nested, are replaced."""

    def write(node: ast.AST) -> str:
        return ast.unparse(ast.fix_missing_locations(rebuild(node)))

    def rebuild(node: Any) -> Any:
        if isinstance(node, list):
            return [rebuild(item) for item in node]
        if not isinstance(node, ast.AST):
            return node
        if node in edits:
            return ast.Name(edits[node](write))
        return type(node)(**{field: rebuild(value) for field, value in ast.iter_fields(node)})

    return write(tree)


def rewrite(module: nn.Module, sources: dict[str, str]) -> None:
    """Make the named methods of this one module run the given source."""
    original, earlier = vars(type(module)).get("_nonlin_rewritten", (type(module), ()))
    module.__class__ = _subclass(original, tuple(sorted((dict(earlier) | sources).items())))


def compile_method(function: FunctionType, source: str) -> CodeType:
    """Compile the source of a method as if it stood where `function` was defined."""
    code = function.__code__
    # Private names are mangled with the class's name, less its leading underscores.
    class_name = "___" + ["", *code.co_qualname.split(".")][-2].strip("<>")
    scaffold: Any = ast.parse(
        f"def scope({', '.join(code.co_freevars)}):\n class {class_name}: ..."
    )
    definition: Any = ast.parse(source).body[0]
    definition.decorator_list = []
    scaffold.body[0].body[0].body = [definition]
    text = ast.unparse(scaffold) + "\n"
    # Tracebacks, TorchScript and a later swap must see the code that runs.
    filename = f"<swapped {hashlib.sha256(text.encode()).hexdigest()[:8]}>"
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    flags = code.co_flags & __future__.annotations.compiler_flag
    compiled: CodeType = compile(text, filename, "exec", flags, dont_inherit=True)
    for name in ("scope", class_name, definition.name):
        compiled = next(c for c in compiled.co_consts if getattr(c, "co_name", None) == name)
    return compiled


def closure_of(function: FunctionType) -> dict[str, object]:
    """The variables that a function takes from the functions around it."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # Not assigned yet.
            values[name] = cell.cell_contents
    return values


def can_rewrap(function: Any) -> bool:
    """Whether each decorator around a function holds it in a closure, where it can be replaced."""
    if not isinstance(function, FunctionType):
        return False
    inner = getattr(function, "__wrapped__", None)
    holds_it = any(value is inner for value in closure_of(function).values())
    return inner is None or (holds_it and can_rewrap(inner))


@functools.cache
def _subclass(original: type, sources: Sources) -> type[nn.Module]:
    members: dict[str, object] = {
        name: _with_source(inspect.getattr_static(original, name), text) for name, text in sources
    }
    members |= {
        "__module__": original.__module__,
        "__qualname__": original.__qualname__,
        "__doc__": original.__doc__,
        "__reduce_ex__": _reduce,
        "_nonlin_gate": staticmethod(gate),
        "_nonlin_rewritten": (original, sources),
    }
    return type(original.__name__, (original,), members)


def _with_source(function: FunctionType, source: str) -> FunctionType:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    attributes = dict(vars(function))
    if inner := attributes.get("__wrapped__"):
        code = function.__code__
        attributes["__wrapped__"] = _with_source(inner, source)
        cells |= {
            name: CellType(attributes["__wrapped__"])
            for name, value in closure_of(function).items()
            if value is inner
        }
    else:
        code = compile_method(function, source)
    closure = tuple(cells[name] for name in code.co_freevars)
    new = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    functools.update_wrapper(new, function)
    new.__kwdefaults__, new.__dict__ = function.__kwdefaults__, attributes
    return new


def _reduce(module: Any, protocol: int) -> tuple[object, ...]:
    return _blank, module._nonlin_rewritten, module.__getstate__()


def _blank(original: type, sources: Sources) -> nn.Module:
    return object.__new__(_subclass(original, sources))
