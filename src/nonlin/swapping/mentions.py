"""Find activations that code does not plainly call, in its bytecode even if the source is gone.

This is the safety net under `calls`: it follows helper functions, lists and default arguments,
and whatever it finds that cannot be changed is named in the account.
"""

import ast
import dis
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise
from types import CodeType, FunctionType, MethodType

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nonlin.swapping.expressions import is_constant
from nonlin.swapping.kinds import kind_of, kind_of_class
from nonlin.swapping.methods import UNKNOWN, Method, attribute, codes_in, place, scope_of
from nonlin.swapping.names import Kind, kind_named, kind_within, kinds_in_graph, names_a_loss

_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_DEEPEST = 2  # Containers within containers; they may be circular.
_ORDERS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_LOOKED_UP = Kind("chosen by name", squashes=False)


@dataclass(frozen=True)
class Mention:
    """An activation that code refers to. `end` is the line and column where the name ends."""

    kind: Kind
    place: str
    end: tuple[int | None, int | None] | None = None
    in_loss: bool = False


class Mentions:
    """Searches the code of one model."""

    def __init__(self, model: nn.Module) -> None:
        self._registered = set(map(id, model.modules()))
        self._in_helper: dict[FunctionType, list[Mention]] = {}

    def in_method(self, method: Method) -> list[Mention]:
        return list(self._in_function(method.function, method.scope))

    def in_value(self, value: object, where: str, depth: int = 0) -> Iterator[Mention]:
        """The activations that calling a value, or one of its items, may run."""
        if isinstance(value, int | float | str):  # Tables of data can be long.
            return
        if isinstance(value, dict):
            items = list(dict.values(value)) if depth < _DEEPEST else []
            if any(not mention.in_loss for mention in self.in_value(items, where, depth)):
                yield Mention(_LOOKED_UP, where)
        elif isinstance(value, list | tuple):
            for item in value if depth < _DEEPEST else ():
                yield from self.in_value(item, where, depth + 1)
        elif isinstance(value, partial):
            yield from self.in_value([value.func, *value.args, *value.keywords.values()], where)
        elif isinstance(value, property | classmethod):
            yield from self.in_value(
                value.fget if isinstance(value, property) else value.__func__, where
            )
        elif isinstance(value, MethodType):
            is_forward = value.__name__ in ("forward", "_wrapped_call_impl")
            yield from self.in_value(value.__self__ if is_forward else value.__func__, where)
        elif kinds := self._kinds_in(value):
            yield from (Mention(kind, where) for kind in kinds)
        elif isinstance(value, FunctionType) and not _is_library(value):
            if value not in self._in_helper:
                self._in_helper[value] = []  # Ends the search if the helper is recursive.
                found = self._in_function(value, scope_of(value))
                self._in_helper[value] = list(dict.fromkeys(replace(m, end=None) for m in found))
            is_loss = names_a_loss(value.__name__)
            yield from (replace(m, in_loss=m.in_loss or is_loss) for m in self._in_helper[value])
        elif callable(value) and id(value) not in self._registered and not isinstance(value, type):
            # A decorated function, a module outside the model, or some other callable object.
            inner = [attribute(value, name) for name in ("__wrapped__", "forward", "__call__")]
            yield from self.in_value([f for f in inner if isinstance(f, FunctionType)], where)

    def _kinds_in(self, value: object) -> list[Kind]:
        if isinstance(value, torch.jit.ScriptFunction):
            return kinds_in_graph(value.inlined_graph)
        if value is F:
            return [_LOOKED_UP]
        if isinstance(value, type):
            kinds = [kind_of_class(value)]
        elif isinstance(value, nn.Module) and id(value) not in self._registered:
            kinds = [kind_of(part) for part in value.modules() if id(part) not in self._registered]
        else:
            kinds = [kind_of(value)]
        return [kind for kind in kinds if kind]

    def _in_function(self, function: FunctionType, scope: dict[str, object]) -> Iterator[Mention]:
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        yield from self.in_value(defaults, place(function, function.__code__.co_firstlineno))
        for code in codes_in(function.__code__):
            for value, positions in _references(code, scope):
                where = place(function, positions.end_lineno)
                found = (
                    [Mention(value, where)]
                    if isinstance(value, Kind)
                    else self.in_value(value, where)
                )
                end = (positions.end_lineno, positions.end_col_offset)
                yield from (replace(mention, end=end) for mention in found)


def in_syntax(method: Method) -> Iterator[tuple[Mention, str]]:
    """The activations that no name in a method refers to, and why each cannot be changed."""

    def mention(kind: Kind, node: ast.expr) -> Mention:
        return Mention(kind, place(method.function, node.lineno), in_loss=names_a_loss(method.name))

    for node in method.parents:
        match node:
            case ast.Subscript(tensor, ast.Compare(left, [order], [bound]), ast.Store()):
                name = _ORDERS.get(type(order))
                if name and ast.dump(tensor) == ast.dump(left) and is_constant(method, bound):
                    kind = Kind(f"written out with {name}", squashes=False)  # As a run calls it.
                    yield mention(kind, node), "an assignment through a mask"
            case ast.Call(ast.Call(ast.Name("getattr"), [holder, key, *_])):
                named = kind_named(str(method.resolve(key)))
                source = method.resolve(holder)
                if source is torch or (source is UNKNOWN and named):
                    yield mention(named or _LOOKED_UP, node), "looked up by name"


def _references(code: CodeType, scope: dict[str, object]) -> Iterator[tuple[object, dis.Positions]]:
    """What each dotted name in the code stands for; for a tensor's method, its kind."""
    instructions = _instructions(code)
    imports = any(instruction.opname == "IMPORT_NAME" for instruction in instructions)
    value = UNKNOWN
    for instruction, following in pairwise(instructions):
        operation, name, holder = instruction.opname, instruction.argval, value
        positions = instruction.positions or dis.Positions()
        if operation in (*_ATTRIBUTE_LOADS, "IMPORT_FROM"):
            value = attribute(holder, name)
            if holder is UNKNOWN and (imports or hasattr(Tensor, name)) and kind_named(name):
                yield kind_named(name), positions
            elif name == "apply" and isinstance(holder, type):  # An autograd function.
                yield kind_within(holder.__name__) or attribute(holder, "forward"), positions
            elif _is_surveyed(holder, name, value):
                continue
        elif "LOAD_FAST" in operation or operation in ("LOAD_GLOBAL", "LOAD_DEREF"):
            value = scope.get(name[-1] if isinstance(name, tuple) else name, UNKNOWN)
        else:
            value = UNKNOWN
        is_operator = isinstance(value, torch._ops.OpOverloadPacket)
        if value is not UNKNOWN and (is_operator or following.opname not in _ATTRIBUTE_LOADS):
            yield value, positions


def _is_surveyed(holder: object, name: str, value: object) -> bool:
    """Whether it is a module's child, method or activation attribute: those are found directly."""
    if not isinstance(holder, nn.Module):
        return False
    if name in vars(holder):
        return kind_of(value) is not None
    return name in holder._modules or isinstance(
        inspect.getattr_static(holder, name, None), FunctionType
    )


@lru_cache(maxsize=1024)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


def _is_library(function: FunctionType) -> bool:
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    return package in ("torch", "nonlin", "numpy") or package in sys.stdlib_module_names
