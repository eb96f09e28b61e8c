"""A function's machine code: from the disk, or else from the compiler."""

import gc
import hashlib
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import llvmlite

from nonlin.kernels import disk_cache, machine_code
from nonlin.kernels.vector.lanes import Lanes
from nonlin.kernels.vector.linking import Linked
from nonlin.kernels.vector.machine import FEATURES, PROCESSOR, TRIPLE

_seconds_compiling = 0.0


def seconds_compiling() -> float:
    """The time that this process has spent compiling kernels or loading them."""
    return _seconds_compiling


def machine_function(
    identity: object, write_body: Callable[[Lanes], None], link: Linked
) -> Callable[[int], None]:
    """A function of one int64. The `repr` of `identity` stands for what `write_body` writes."""
    global _seconds_compiling
    targets, started = link.targets(), time.perf_counter()
    key = repr((_compiler_digest(), identity))
    with _subnormals_kept():
        if (code := disk_cache.read(key)) is None:
            with _collector_paused():
                code = machine_code.generate(write_body)
            disk_cache.write(key, code)
        function = machine_code.load(code, link.numbers, targets)
    _seconds_compiling += time.perf_counter() - started
    return function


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


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes so many objects that it would set off a slow, full garbage collection."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _compiler_digest() -> str:
    """Stands for all that decides a kernel's machine code, besides its name and constants."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    target = repr((llvmlite.__version__, TRIPLE, PROCESSOR, FEATURES))
    return hashlib.sha256(b"".join([target.encode(), *sources])).hexdigest()
