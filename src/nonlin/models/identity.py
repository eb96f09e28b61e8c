"""Recognising a user's code from one run to the next, and packing it for other processes."""

import builtins
import dis
import functools
import hashlib
import importlib.util
import io
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from nonlin.errors import NonlinError

_LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)
_UNPICKLABLE = (pickle.PicklingError, TypeError, RuntimeError, ValueError)
_CACHED = functools._lru_cache_wrapper
_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
# Python fills these in; they tell where code stands or how it was used, not what it does.
_BOOKKEEPING = {
    "__annotations__", "__builtins__", "__cached__", "__dict__", "__doc__", "__file__",
    "__firstlineno__", "__loader__", "__module__", "__path__", "__slotnames__", "__spec__",
    "__warningregistry__", "__weakref__", "_abc_impl",
}  # fmt: skip


def identity_of(thing: object) -> str:
    """Hash a function, class or object with all the user's code and values that it refers to.

    A pickle would not do: it holds line numbers and the names of notebook cells.
    """
    digest = hashlib.sha256()
    for part in _reachable(thing):
        if type(part) in _PLAIN:
            text = part if isinstance(part, bytes) else repr(part).encode()
            digest.update(b"%d:" % len(text) + text)
    return digest.hexdigest()[:24]


def pack(thing: object) -> bytes:
    """Pickle with the code of the user's loose files, which other processes may not find."""
    homes = {_home(part) for part in _reachable(thing) if callable(part) or _is_module(part)}
    with ExitStack() as registrations:
        for module in homes:
            if module and _is_own(module) and not module.__package__:
                cloudpickle.register_pickle_by_value(module)
                registrations.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            _Pickler(packed := io.BytesIO()).dump(thing)
        except _UNPICKLABLE as error:
            name = getattr(thing, "__name__", type(thing).__name__)
            raise NonlinError(f"{name} cannot be copied for each trial: {error}") from None
    return packed.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        # A cached function pickles as its name, which means nothing outside its notebook.
        if isinstance(thing, _CACHED) and not _is_installed(thing):
            return functools.cache, (thing.__wrapped__,)
        return super().reducer_override(thing)


def _reachable(thing: object) -> Iterator[object]:
    """Walk depth first. Whatever is met again is given as the number of its first visit."""
    visits: dict[int, tuple[int, object]] = {}  # holds each part, so that no id is used twice
    waiting = [thing]
    while waiting:
        part = waiting.pop()
        if type(part) in _PLAIN:
            yield part
        elif id(part) in visits:
            yield f"visit {visits[id(part)][0]}"
        else:
            # Whether equal constants are one object is the compiler's whim.
            if type(part) not in (tuple, frozenset, CodeType):
                visits[id(part)] = len(visits), part
            contents = _contents(part)
            yield from (part, type(part).__name__, len(contents))
            waiting += contents


def _contents(thing: Any) -> list[Any]:
    torch = sys.modules.get("torch")
    if type(thing) in (list, tuple):
        return list(thing)
    if type(thing) in (set, frozenset):
        return sorted(map(identity_of, thing))
    if type(thing) is dict:
        return list(thing.items())
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames]
    if isinstance(thing, FunctionType):
        return _function_contents(thing)
    if isinstance(thing, type | ModuleType):
        if _is_installed(thing):
            return [thing.__name__, thing.__module__ if isinstance(thing, type) else None]
        members = [item for item in vars(thing).items() if item[0] not in _BOOKKEEPING]
        return [getattr(thing, "__bases__", ()), *sorted(members)]
    if isinstance(thing, staticmethod | classmethod):
        return [thing.__func__]
    if isinstance(thing, property):
        return [thing.fget, thing.fset]
    if torch and isinstance(thing, torch.Tensor):
        if torch.nn.parameter.is_lazy(thing):
            return []
        values = thing.detach().cpu().to_dense().flatten().contiguous().view(torch.uint8).numpy()
        digest = hashlib.sha256(values).digest()
        return [str(thing.dtype), tuple(thing.shape), thing.requires_grad, digest]
    return _object_contents(thing)


def _function_contents(function: FunctionType) -> list[Any]:
    held: list[Any] = [function.__defaults__, function.__kwdefaults__]
    held += [cell.cell_contents for cell in function.__closure__ or ()]
    if _in_library(function.__code__.co_filename):
        return [function.__module__, function.__qualname__, *held]
    for instruction in _instructions(function.__code__):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            held.append(function.__globals__.get(instruction.argval))
        elif instruction.opname == "IMPORT_NAME":
            held.append(_own_source(instruction.argval.partition(".")[0] or _package(function)))
    return [function.__code__, *held]


def _object_contents(thing: Any) -> list[Any]:
    try:
        reduced = thing.__reduce_ex__(4)
    except _UNPICKLABLE:  # a lock, an open file: nothing to tell it by
        return [type(thing)]
    if isinstance(reduced, str):
        return [reduced, getattr(thing, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _package(function: FunctionType) -> str:
    return function.__module__.partition(".")[0]


def _own_source(name: str) -> list[bytes]:
    """The text of a module or package of the user's that is imported inside a function."""
    found = None if name == "__main__" else importlib.util.find_spec(name)
    if found is None:
        return []
    folders = found.submodule_search_locations or []
    files = [
        file for folder in folders if not _in_library(folder) for file in Path(folder).rglob("*.py")
    ]
    if found.origin and not _in_library(found.origin) and found.has_location:
        files.append(Path(found.origin))
    return [file.read_bytes() for file in sorted(files)]


def _is_module(thing: object) -> bool:
    return isinstance(thing, ModuleType)


def _home(thing: Any) -> ModuleType | None:
    return thing if _is_module(thing) else sys.modules.get(getattr(thing, "__module__", ""))


def _is_installed(thing: object) -> bool:
    home = _home(thing)
    if home is builtins and "__module__" in vars(thing):  # a class from `exec` with no module
        return False
    return home is not None and not _is_own(home)


def _is_own(module: ModuleType) -> bool:
    file = vars(module).get("__file__")
    return module.__name__ == "__main__" or bool(file and not _in_library(file))


def _in_library(path: str) -> bool:
    return path.startswith("<frozen") or any(map(Path(path).is_relative_to, _LIBRARY_FOLDERS))
