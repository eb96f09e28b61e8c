"""Recognising code that cannot be run to see what it does, such as a whole experiment."""

import dis
import hashlib
import pickle
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

from nonlin.usercode.origin import in_library, is_installed

UNPICKLABLE = (pickle.PicklingError, TypeError, RuntimeError, ValueError)
_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
# Python fills these in; they tell where code stands or how it was used, not what it does.
_BOOKKEEPING = {
    "__annotations__", "__builtins__", "__cached__", "__dict__", "__doc__", "__file__",
    "__firstlineno__", "__loader__", "__module__", "__path__", "__slotnames__", "__spec__",
    "__warningregistry__", "__weakref__", "_abc_impl",
}  # fmt: skip


def code_identity(value: object) -> str:
    """Hash a function, class or object with all the user's code and values that it refers to.

    A pickle would not do: it holds line numbers and the names of notebook cells.
    """
    digest = hashlib.sha256()
    for part in reachable(value):
        if type(part) in _PLAIN:
            text = part if isinstance(part, bytes) else repr(part).encode()
            digest.update(b"%d:" % len(text) + text)
    return digest.hexdigest()[:24]


def tensor_hash(tensor: torch.Tensor) -> str:
    if torch.nn.parameter.is_lazy(tensor):
        return "lazy"
    dense = tensor.detach().cpu().dequantize() if tensor.is_quantized else tensor.detach().cpu()
    content = dense.to_dense().flatten().clone(memory_format=torch.contiguous_format)
    digest = hashlib.sha256(content.view(torch.uint8).numpy().data).hexdigest()
    return f"{tensor.dtype} {tuple(tensor.shape)} {digest}"


def reachable(value: object) -> Iterator[object]:
    """Walk depth first. Whatever is met again is given as the number of its first visit."""
    visits: dict[int, tuple[int, object]] = {}  # holds each part, so that no id is used twice
    waiting = [value]
    while waiting:
        part = waiting.pop()
        if type(part) in _PLAIN:
            yield part
        elif id(part) in visits:
            yield f"visit {visits[id(part)][0]}"
        else:
            # The compiler may or may not make equal constants one object.
            if type(part) not in (tuple, frozenset, CodeType):
                visits[id(part)] = len(visits), part
            contents = _contents(part)
            yield from (part, type(part).__name__, len(contents))
            waiting += contents


def _contents(value: Any) -> list[Any]:
    if type(value) in (list, tuple):
        return list(value)
    if type(value) in (set, frozenset):
        return sorted(map(code_identity, value))
    if type(value) is dict:
        return list(value.items())
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, FunctionType):
        return _function_contents(value)
    if isinstance(value, type | ModuleType):
        if is_installed(value):
            return [value.__name__, value.__module__ if isinstance(value, type) else None]
        members = [item for item in vars(value).items() if item[0] not in _BOOKKEEPING]
        return [getattr(value, "__bases__", ()), *sorted(members)]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, torch.Tensor):
        return [value.requires_grad, tensor_hash(value)]
    return _object_contents(value)


def _function_contents(function: FunctionType) -> list[Any]:
    held: list[Any] = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has not been assigned.
            held.append(cell.cell_contents)
    if in_library(function.__code__.co_filename):
        return [function.__module__, function.__qualname__, *held]
    for instruction in _instructions(function.__code__):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            held.append(function.__globals__.get(instruction.argval))
    return [function.__code__, *held]


def _object_contents(value: Any) -> list[Any]:
    try:
        reduced = value.__reduce_ex__(4)
    except UNPICKLABLE:  # a lock, an open file: nothing to tell it by
        return [type(value)]
    if isinstance(reduced, str):
        return [reduced, getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
