"""Find the activations that code refers to without plainly calling them, so as to name them."""

import ast
import sys
from collections.abc import Iterator
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nonlin.swapping import internals
from nonlin.swapping.kinds import kind_of, kind_of_class
from nonlin.swapping.names import Kind, Role, kind_named, kind_within, kinds_in_graph, names_a_loss
from nonlin.swapping.reading.calls import Call
from nonlin.swapping.reading.expressions import is_constant
from nonlin.swapping.reading.methods import UNKNOWN, Method, attribute, names_in, place, scope_of

_LOOKED_UP = Kind("chosen by name", squashes=False)
_DEEPEST = 5  # Containers within containers may be circular.
_LIBRARIES = {"torch", "nonlin", "numpy", *sys.stdlib_module_names}


class Mention(NamedTuple):
    kind: Kind
    role: Role
    why: str


class Mentions:
    """Follows helper functions, containers and hooks, and remembers what it found in each."""

    def __init__(self, model: nn.Module) -> None:
        self._registered = set(map(id, model.modules()))
        self._in_helper: dict[FunctionType, list[Mention]] = {}

    def in_module(
        self, module: nn.Module, methods: list[Method], calls: list[Call]
    ) -> Iterator[Mention]:
        for method in methods:
            if not method.tree:
                yield from self._in_function(method.function, method.obstacle, module)
            elif method.reached:
                yield from self._in_source(method, calls)
        added = [*internals.hooks(module).values(), vars(module).get("forward")]
        for mention in self._in_value(added, "forward", "not a direct call"):
            yield mention._replace(why=f"added by a hook or a wrapper, {mention.why}")

    def _in_source(self, method: Method, calls: list[Call]) -> Iterator[Mention]:
        called = {n for c in calls for n in {*ast.walk(c.node)} - {*ast.walk(c.operand)}}
        imports = any(isinstance(node, ast.alias) for node in method.parents)
        for node in method.parents:
            if node in called or not isinstance(node, ast.expr):
                continue
            where, value = place(method.function, node.lineno), method.resolve(node)
            match node:
                case ast.Subscript(tensor, ast.Compare(left, [order], [bound]), ast.Store()):
                    if ast.dump(tensor) == ast.dump(left) and is_constant(method, bound):
                        name = type(order).__name__.lower().replace("te", "e")  # As it runs.
                        kind = Kind(f"written out with {name}", squashes=False)
                        yield _mention(kind, where, "an assignment through a mask")
                case ast.Call(ast.Call(ast.Name("getattr"), [holder, key, *_])):
                    named = kind_named(str(method.resolve(key)))
                    if named or method.resolve(holder) in (torch, F):
                        yield _mention(named or _LOOKED_UP, where, "looked up by name")
                case ast.Attribute(holder, name) if method.resolve(holder) is UNKNOWN:
                    value = kind_named(name) if imports or hasattr(Tensor, name) else None
                case ast.Attribute(holder, name) if isinstance(method.resolve(holder), nn.Module):
                    # A module's activation attributes and its methods are found directly.
                    is_held = method.names_a_member(node)
                    is_method = isinstance(
                        attribute(type(method.resolve(holder)), name), FunctionType
                    )
                    value = None if (kind_of(value) if is_held else is_method) else value
            if value is not F or not isinstance(method.parents[node], ast.Attribute):
                yield from self._in_value(value, where, "not a direct call")
        where = place(method.function, method.function.__code__.co_firstlineno)
        yield from self._in_value(method.function.__defaults__, where, "not a direct call")

    def _in_function(self, function: FunctionType, why: str, owner: object = None) -> list[Mention]:
        """Judge by the names that a function uses, which needs no source."""
        where, scope = place(function, function.__code__.co_firstlineno), scope_of(function)
        modules = [value for value in scope.values() if isinstance(value, ModuleType)]
        # The owner's own attributes are found directly, and a threshold is mostly a number.
        names = [
            n for n in names_in(function) if attribute(owner, n) is UNKNOWN and n != "threshold"
        ]
        values = [
            *scope.values(),
            *(vars(module).get(name) for module in modules for name in names),
            *(kind_named(name) for name in names if modules or hasattr(Tensor, name)),
        ]
        return self._in_value([value for value in values if value is not F], where, why)

    def _in_value(self, value: object, where: str, why: str, depth: int = 0) -> list[Mention]:
        """The activations that calling a value, or one of its items, may run."""
        if (
            isinstance(value, int | float | str)
            or id(value) in self._registered
            or depth > _DEEPEST
        ):
            return []
        if kinds := _kinds_in(value):
            return [_mention(kind, where, why) for kind in kinds]
        found = [m for part in _parts(value) for m in self._in_value(part, where, why, depth + 1)]
        if isinstance(value, FunctionType) and not _is_library(value):
            if value not in self._in_helper:
                self._in_helper[value] = []  # Ends the search if the helper is recursive.
                self._in_helper[value] = list(
                    dict.fromkeys(self._in_function(value, "not in a method of the module"))
                )
            found += self._in_helper[value]
            return [
                m._replace(role=Role.LOSS) if names_a_loss(value.__name__) else m for m in found
            ]
        is_table = (
            isinstance(value, dict) and len({m.kind for m in found if m.role != Role.LOSS}) > 1
        )
        return [_mention(_LOOKED_UP, where, why)] if is_table else found


def _mention(kind: Kind, where: str, why: str) -> Mention:
    role = Role.LOSS if names_a_loss(where.split()[0]) else Role.UNKNOWN
    return Mention(kind, role, f"in {where}: {why}")


def _kinds_in(value: object) -> list[Kind]:
    if isinstance(value, torch.jit.ScriptFunction):
        return kinds_in_graph(value.inlined_graph)
    if isinstance(value, Kind) or value is F:
        return [value if isinstance(value, Kind) else _LOOKED_UP]
    kind = kind_of_class(value) if isinstance(value, type) else kind_of(value)
    return [kind] if kind else []


def _parts(value: object) -> list[object]:
    """What a container holds, or what a wrapper calls."""
    match value:
        case dict():
            return list(dict.values(value))
        case list() | tuple():
            return list(value)
        case partial():
            return [value.func, value.args, value.keywords]
        case property():
            return [value.fget]
        case MethodType() if value.__name__ == "forward":
            return [value.__self__]
        case MethodType() | classmethod():
            return [value.__func__]
        case nn.Module():
            return [*value.children(), attribute(value, "forward")]
        case type():
            is_autograd = issubclass(value, torch.autograd.Function)
            return [kind_within(value.__name__) or attribute(value, "forward")] * is_autograd
    return (
        [attribute(value, name) for name in ("__wrapped__", "__call__")] if callable(value) else []
    )


def _is_library(function: FunctionType) -> bool:
    return str(function.__globals__.get("__name__")).partition(".")[0] in _LIBRARIES
