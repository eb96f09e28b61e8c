"""Sharing a kernel's work between threads. The split is fixed, so results never depend on it.

A call is a job: an int64 array holding the next unclaimed part, the number of parts, the caller's
floating-point mode and the arguments. Every thread runs the kernel on the same job.
"""

import ctypes
import os
import sys
from array import array
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

from nonlin.kernels.vector.lanes import ELEMENTS, Lanes, builder, call, stack_slot
from nonlin.kernels.vector.memory import Pointer

_NEXT, _PARTS, _MODE, _ARGUMENTS = 0, 1, 2, 10  # C's fenv_t is at most 64 bytes
_NO_MODE = [0] * (_ARGUMENTS - _MODE)

_store_mode = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fegetenv
_store_mode.argtypes = [ctypes.c_void_p]

_chosen: int | None = None
_first_process = os.getpid()


def set_threads(count: int | None) -> int | None:
    """Choose how many threads kernels use (None: the default); return the previous choice."""
    global _chosen
    previous, _chosen = _chosen, count
    return previous


def thread_count() -> int:
    """The chosen count, else PyTorch's if the program uses PyTorch, else one a core."""
    if _chosen is not None:
        return _chosen
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    return os.cpu_count() or 1


def new_job(parts: int, arguments: list[int]) -> "array[int]":
    job = array("q", [0, parts, *_NO_MODE, *arguments])
    _store_mode(job.buffer_info()[0] + _MODE * job.itemsize)
    return job


def run(kernel: Callable[[int], None], job: "array[int]", for_torch: bool) -> None:
    """Do every part of a job. `kernel` is a ctypes function of the job's address."""
    job[_NEXT], parts, address = 0, job[_PARTS], job.buffer_info()[0]
    threads = min(thread_count(), parts) if parts > 1 else 1
    if threads == 1:
        kernel(address)
    elif for_torch and _openmp_is_safe(threads) and (on_team := _openmp()):
        on_team(kernel, address, threads, 0)
    else:
        pool = _pool(os.getpid())
        others = [pool.submit(kernel, address) for _ in range(threads - 1)]
        try:
            kernel(address)
        finally:  # helpers write to memory that the caller may be about to free
            wait([other for other in others if not other.cancel()])


def claimed_parts(job: Pointer, count: int) -> Iterator[tuple[Lanes, Lanes, list[Lanes]]]:
    """In a kernel: loop over the parts that this thread wins, with their total and the arguments.

    The thread takes on the caller's floating-point mode meanwhile: it may flush subnormals.
    """
    own_mode = stack_slot(ELEMENTS["int64"], len(_NO_MODE))
    call("fegetenv", ELEMENTS["int32"], own_mode)
    call("fesetenv", ELEMENTS["int32"], (job + _MODE).ir)
    parts, arguments = job[_PARTS], [job[_ARGUMENTS + i] for i in range(count)]
    claim, work, done = (builder().append_basic_block() for _ in range(3))
    builder().branch(claim)
    builder().position_at_end(claim)
    number = Lanes(builder().atomic_rmw("add", (job + _NEXT).ir, parts.like(1).ir, "monotonic"))
    builder().cbranch((number < parts).ir, work, done)
    builder().position_at_end(work)
    yield number, parts, arguments
    builder().branch(claim)
    builder().position_at_end(done)
    call("fesetenv", ELEMENTS["int32"], own_mode)


def _openmp_is_safe(threads: int) -> bool:
    """After a fork, OpenMP waits for ever for threads that the child does not have.

    A child that imported nonlin after the fork is known by PyTorch's own count, which a
    DataLoader sets to one for this reason.
    """
    return os.getpid() == _first_process and threads <= sys.modules["torch"].get_num_threads()


@cache
def _openmp() -> Any:
    """The entry to PyTorch's OpenMP threads, if it has one.

    They spin between operations: they start at once, and would hold up threads of our own.
    """
    extension = getattr(sys.modules.get("torch._C"), "__file__", None)
    launch = getattr(ctypes.CDLL(extension), "GOMP_parallel", None) if extension else None
    if launch is not None:
        launch.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint
        launch.restype = None
    return launch


@cache
def _pool(process: int) -> ThreadPoolExecutor:  # by process: threads do not survive a fork
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="nonlin")
