"""From a kernel's Python body to machine code, kept in the cache folder between runs."""

import hashlib
import inspect
import sys
import time
from array import array
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numba
import numpy as np
from filelock import FileLock

from nonlin.files import cache_folder, replacing
from nonlin.kernels.threads import claimed_parts, run
from nonlin.kernels.vector.flow import Index
from nonlin.kernels.vector.lanes import Lanes, lesser, writing_to
from nonlin.kernels.vector.machine import VECTOR_BYTES
from nonlin.kernels.vector.memory import Pointer

# A NumPy array, a PyTorch tensor or an `array`, dense in the order that the kernel expects.
Buffer: TypeAlias = Any

_seconds_compiling = 0.0


def seconds_compiling() -> float:
    """The time that this process has spent compiling kernels or loading them."""
    return _seconds_compiling


@dataclass(frozen=True)
class Part:
    """Which share of the work a kernel's body is doing."""

    number: Lanes
    of: Lanes

    def range(self, total: Index, multiple: Index = 1) -> tuple[Lanes, Lanes]:
        """This part's start and stop within `range(total)`, cut only at multiples."""
        blocks = (self.of.like(total) + (multiple - 1)) // multiple
        start, stop = (blocks * cut // self.of * multiple for cut in (self.number, self.number + 1))
        return lesser(start, total), lesser(stop, total)


class Kernel:
    """Decorates `body(part, *arguments, **constants)`; call it as `kernel(parts, ...)`.

    Arguments annotated `Pointer` take buffers of the constant `dtype` (by default float32),
    and the others take integers. Each set of constants is compiled separately.
    """

    def __init__(self, body: Callable[..., None]) -> None:
        self._body = body
        _, *parameters = inspect.signature(body).parameters.values()
        self._is_pointer = [
            parameter.annotation is Pointer
            for parameter in parameters
            if parameter.kind is not parameter.KEYWORD_ONLY
        ]
        self._compiled: dict[Hashable, Any] = {}

    def __call__(self, parts: int, *arguments: Buffer | int, **constants: Hashable) -> None:
        key = tuple(constants.items())
        if (function := self._compiled.get(key)) is None:
            function = self._compiled[key] = self._compile(constants)
        numbers = [a if type(a) is int else 0 if a is None else _address(a) for a in arguments]
        for_torch = parts > 1 and any(hasattr(argument, "data_ptr") for argument in arguments)
        run(function.ctypes, parts, numbers, for_torch)

    def _compile(self, constants: dict[str, Any]) -> Any:
        global _seconds_compiling
        started = time.perf_counter()
        # Numba caches only functions that have a file, and watches no other file for changes.
        recipe = (_package_digest(), self._body.__qualname__, self._body.__module__, constants)
        digest = hashlib.sha256(repr((recipe, VECTOR_BYTES)).encode()).hexdigest()[:24]
        path = cache_folder("kernels") / f"{self._body.__name__}_{digest}.py"
        source = f"def {path.stem}(job):\n    body(job)\n"
        module = sys.modules[path.stem] = ModuleType(path.stem)
        vars(module)["body"] = self._intrinsic(constants)
        with FileLock(path.with_suffix(".lock")), _subnormals_kept():
            if not path.exists():
                with replacing(path) as scratch:
                    scratch.write_text(source)
            exec(compile(source, path, "exec"), vars(module))
            function = numba.cfunc(numba.void(numba.int64), cache=True)(getattr(module, path.stem))
        _seconds_compiling += time.perf_counter() - started
        return function

    def _intrinsic(self, constants: dict[str, Any]) -> Any:
        dtype = constants.get("dtype", "float32")

        def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            with writing_to(builder):
                job = Pointer.at(Lanes(given[0]), "int64")
                for number, parts, numbers in claimed_parts(job, len(self._is_pointer)):
                    arguments = [
                        Pointer.at(argument, dtype) if is_pointer else argument
                        for argument, is_pointer in zip(numbers, self._is_pointer, strict=True)
                    ]
                    self._body(Part(number, parts), *arguments, **constants)
            return context.get_dummy_value()

        return numba.extending.intrinsic(lambda context, job: (numba.void(job), write))


@contextmanager
def _subnormals_kept() -> Iterator[None]:
    """Suspend PyTorch's flushing of subnormals, which would reach the constants of cached code."""
    torch = sys.modules.get("torch") if sys.float_info.min / 2 == 0 else None
    if torch:
        torch.set_flush_denormal(False)
    try:
        yield
    finally:
        if torch:
            torch.set_flush_denormal(True)


def _address(buffer: Buffer) -> int:
    if type(buffer) is array:
        return buffer.buffer_info()[0]
    return int(buffer.ctypes.data if isinstance(buffer, np.ndarray) else buffer.data_ptr())


@cache
def _package_digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()
