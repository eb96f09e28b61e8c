"""Find the activations that code refers to without plainly calling them, so as to name them."""

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nonlin.swapping import internals
from nonlin.swapping.kinds import kind_of, kind_of_class
from nonlin.swapping.names import Kind, kind_in_class_name, kind_named, kinds_in_graph, names_a_loss
from nonlin.swapping.reading.calls import Call
from nonlin.swapping.reading.expressions import is_constant
from nonlin.swapping.reading.methods import UNKNOWN, Method, attribute, names_in, place, scope_of

_LOOKED_UP = Kind("chosen by name", squashes=False)
_DEEPEST = 5  # Containers within containers may be circular.
_ORDERS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}  # as a run names them
_LIBRARIES = {"torch", "nonlin", "numpy", *sys.stdlib_module_names}


class Mention(NamedTuple):
    kind: Kind
    where: str
    why: str = "not a direct call"
    in_loss: bool = False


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
                yield from (
                    m._replace(why=method.obstacle) for m in self._in_names(method.function, module)
                )
            elif method.reached:
                yield from _marked(self._in_source(method, calls), method.function)
        added = self._in_value([internals.hooks(module), vars(module).get("forward")], "forward")
        yield from (m._replace(why="added by a hook or a wrapper") for m in added)

    def _in_source(self, method: Method, calls: list[Call]) -> Iterator[Mention]:
        called = {n for c in calls for n in {*ast.walk(c.node)} - {*ast.walk(c.operand)}}
        imports = any(isinstance(node, ast.alias) for node in method.parents)
        yield from self._in_value(method.function.__defaults__, place(method.function))
        for node in method.parents:
            if node in called or not isinstance(node, ast.expr):
                continue
            where, value = place(method.function, node.lineno), method.resolve(node)
            match node:
                case ast.Subscript(tensor, ast.Compare(left, [order], [bound]), ast.Store()):
                    if ast.dump(tensor) == ast.dump(left) and is_constant(method, bound):
                        kind = Kind(
                            f"written out with {_ORDERS.get(type(order), 'a mask')}", squashes=False
                        )
                        yield Mention(kind, where, "an assignment through a mask")
                case ast.Call(ast.Call(ast.Name("getattr"), [holder, key, *_])):
                    is_torch = any(method.resolve(holder) is module for module in (torch, F))
                    value = _LOOKED_UP if is_torch else kind_named(str(method.resolve(key)))
                case ast.Attribute(holder, name) if method.resolve(holder) is UNKNOWN:
                    value = kind_named(name) if imports or hasattr(Tensor, name) else None
                case ast.Attribute(holder, name) if _is_found_directly(
                    method.resolve(holder), name
                ):
                    continue
            yield from self._in_value(value, where)

    def _in_names(self, function: FunctionType, owner: object = None) -> list[Mention]:
        """Judge a function by the names that it uses, which needs no source."""
        scope, names = scope_of(function), names_in(function)
        modules = [value for value in scope.values() if isinstance(value, ModuleType)]
        values = [
            *scope.values(),
            *(vars(module).get(name) for module in modules for name in names),
        ]
        for name in names:
            if not _is_found_directly(owner, name):
                is_function = name != "threshold" and (modules or hasattr(Tensor, name))
                values.append((is_function and kind_named(name)) or attribute(owner, name))
        return _marked(self._in_value(values, place(function)), function)

    def _in_value(self, value: object, where: str, depth: int = _DEEPEST) -> list[Mention]:
        """The activations that calling a value, or one of its items, may run."""
        if isinstance(value, int | float | str) or id(value) in self._registered or not depth:
            return []
        if kinds := _kinds_in(value):
            return [Mention(kind, where) for kind in kinds]
        found = [m for part in _parts(value) for m in self._in_value(part, where, depth - 1)]
        if isinstance(value, FunctionType) and not _is_library(value):
            if value not in self._in_helper:
                self._in_helper[value] = []  # Ends the search if the helper is recursive.
                self._in_helper[value] = self._in_names(value)
            return found + self._in_helper[value]
        if isinstance(value, dict):  # A table, of which one entry is used.
            found = [mention for mention in found if not mention.in_loss]
            return [Mention(_LOOKED_UP, where)] if len({m.kind for m in found}) > 1 else found
        return found


def _marked(mentions: Iterable[Mention], function: FunctionType) -> list[Mention]:
    """Each mention once, and as part of a loss if the function is named as one."""
    is_loss = names_a_loss(function.__name__)
    return [m._replace(in_loss=m.in_loss or is_loss) for m in dict.fromkeys(mentions)]


def _is_found_directly(holder: object, name: str) -> bool:
    """Whether this is a module's method, or an activation that it holds."""
    if not isinstance(holder, nn.Module):
        return False
    if name in vars(holder) or name in internals.children(holder):
        return kind_of(attribute(holder, name)) is not None
    return isinstance(inspect.getattr_static(holder, name, None), FunctionType)


def _kinds_in(value: object) -> list[Kind]:
    if isinstance(value, torch.jit.ScriptFunction):
        return kinds_in_graph(value.inlined_graph)
    if isinstance(value, Kind):
        return [value]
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
        case MethodType() | classmethod():
            return [
                getattr(value, "__self__", None) if value.__name__ == "forward" else value.__func__
            ]
        case nn.Module():
            return [*value.children(), attribute(value, "forward")]
        case type():
            is_autograd = issubclass(value, torch.autograd.Function)
            return [kind_in_class_name(value.__name__) or attribute(value, "forward")] * is_autograd
    wrapped = ("__wrapped__", "__call__") if callable(value) else ()
    return [attribute(value, name) for name in wrapped]


def _is_library(function: FunctionType) -> bool:
    return str(function.__globals__.get("__name__")).partition(".")[0] in _LIBRARIES
