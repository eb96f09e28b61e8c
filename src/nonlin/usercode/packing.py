"""Giving each trial its own copy of the user's code and of all that the code holds."""

import functools
import io
import marshal
import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import PurePath
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from nonlin.errors import NonlinError
from nonlin.streams import Stream, seeded
from nonlin.usercode.identity import UNPICKLABLE, reachable
from nonlin.usercode.inputs import files_named_by, watch_named
from nonlin.usercode.origin import file_of, home_of, is_installed, is_own

_CACHED_FUNCTION = type(functools.cache(len))


@dataclass(frozen=True, eq=False)
class Packed:
    """A function, class or object as it stood when the study began."""

    pickled: bytes
    folder: str | None = None
    """Where the code's own imports are found."""
    files: tuple[str, ...] = ()
    """Those that the code names."""
    original: Any = None
    """Stays in the process that packed it."""

    def unpack(self) -> Any:
        """Return the original where it is at hand, and anywhere else a new copy each time."""
        watch_named(self.files)
        if self.original is not None:
            return self.original
        add_to_import_path(self.folder)
        with seeded(0, Stream.IMPORTS):  # A module may draw weights as it is imported.
            return pickle.loads(self.pickled)

    def __reduce__(self) -> tuple[Any, ...]:
        return Packed, (self.pickled, self.folder, self.files)


def pack(value: object, folder: str | None = None) -> Packed:
    """Pickle with the code of the user's modules, so that what runs is what this process holds.

    Modules that cannot be pickled, as when they import each other, are imported by name.
    """
    parts = [
        p for p in reachable(value) if callable(p) or isinstance(p, ModuleType | str | PurePath)
    ]
    homes = {home_of(part) for part in parts if not isinstance(part, str | PurePath)}
    own = [module for module in homes if module and is_own(module)]
    for by_value in (own, [module for module in own if not module.__package__], []):
        try:
            return Packed(_pickled(value, by_value), folder, files_named_by(parts), value)
        except UNPICKLABLE as error:
            cause = error
    name = getattr(value, "__name__", type(value).__name__)
    raise NonlinError(f"{name} cannot be copied for each trial: {cause}")


def add_to_import_path(folder: str | None) -> None:
    if folder and folder not in sys.path:
        sys.path.append(folder)


@contextmanager
def isolated() -> Iterator[list[str]]:
    """Forget the user's modules that this block imports, and its changes to the environment.

    Yields a list that holds those modules' files once the block has ended.
    """
    known, variables, folder = set(sys.modules), dict(os.environ), os.getcwd()  # noqa: PTH109
    files: list[str] = []
    try:
        yield files
    finally:
        files += _forget(sys.modules.keys() - known)
        os.chdir(folder)
        if os.environ != variables:
            os.environ.clear()
            os.environ.update(variables)


def _forget(names: Iterable[str]) -> list[str]:
    own = {
        name: file
        for name in names
        if (file := file_of(sys.modules[name]))
        and is_own(sys.modules[name])
        and os.path.isfile(file)  # noqa: PTH113
    }
    # A package with compiled parts cannot be imported twice.
    compiled = {
        name.partition(".")[0]
        for name, file in own.items()
        if file.endswith(tuple(EXTENSION_SUFFIXES))
    }
    for name in own:
        if name.partition(".")[0] not in compiled:
            del sys.modules[name]
            parent, _, child = name.rpartition(".")
            if parent in sys.modules:  # or `from parent import child` would find it there
                vars(sys.modules[parent]).pop(child, None)
    return sorted(own.values())


def _pickled(value: object, by_value: list[ModuleType]) -> bytes:
    with ExitStack() as registrations:
        for module in by_value:
            cloudpickle.register_pickle_by_value(module)
            registrations.callback(cloudpickle.unregister_pickle_by_value, module)
        _Pickler(packed := io.BytesIO()).dump(value)
    return packed.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # A cached function pickles as its name, which means nothing outside its notebook.
        if isinstance(value, _CACHED_FUNCTION) and not is_installed(value):
            return functools.cache, (value.__wrapped__,)
        if isinstance(value, CodeType):  # cloudpickle drops its file, which tracebacks need.
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)
