"""A worker's loop of jobs. The same code runs in a local process and on a cluster's node."""

import errno
import gc
import platform
import time
import traceback
from collections.abc import Callable
from functools import cache
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from nonlin.errors import NonlinError, StopStudyError
from nonlin.runner.devices import describe, devices
from nonlin.runner.messages import (
    Assignment,
    Elsewhere,
    Event,
    Order,
    Progress,
    Ready,
    Refused,
    Result,
    Threads,
)
from nonlin.version import __version__

_REPORT_SECONDS = 0.2
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class JobServer:
    """One thread calls `serve`, and another `accept`. Heavy imports wait for `serve`."""

    def __init__(
        self, device: str, preload: str, tell: Callable[[Event], None], unpack: Callable[[Any], Any]
    ) -> None:
        self._device, self._preload, self._tell, self._unpack = device, preload, tell, unpack
        self._assignments: SimpleQueue[Assignment] = SimpleQueue()
        self._packed: dict[int, Any] = {}
        self._unpacked: dict[int, Any] = {}
        self._peak_memory = 0
        self._next_report = 0.0

    def accept(self, order: Order) -> None:
        from nonlin.kernels.threads import set_threads

        if isinstance(order, Threads):
            set_threads(order.count)
        else:
            self._assignments.put(order)

    def serve(self) -> None:
        gc.disable()  # Importing PyTorch makes many objects and no garbage.
        import_module(self._preload)
        gc.freeze()
        gc.enable()
        try:
            self._tell(Ready(tuple(devices(self._device))))
        except NonlinError as error:
            self._tell(Refused(str(error)))
        while True:
            self._tell(self._run(self._assignments.get()))

    def _run(self, assignment: Assignment) -> Result | Refused:
        job, value, failure = assignment.job, None, None
        started, self._next_report = time.perf_counter(), 0.0
        self._packed |= assignment.payloads
        try:
            value = job.function(
                **job.arguments,
                **{name: self._shared(number) for name, number in job.shared.items()},
                **job.files,
                device=assignment.device,
                on_progress=self._report,
            )
        except StopStudyError as error:
            return Refused(str(error))
        except (Exception, SystemExit) as error:
            if isinstance(error, OSError) and error.errno in _NO_ROOM:
                return Refused(f"A trial cannot write its files: {error}. Make room, then go on.")
            failure = traceback.format_exc()
        device = assignment.device
        if isinstance(value, Elsewhere):
            value, device = value.value, value.device
        environment = {
            "device": describe(device),
            "versions": _versions(),
            "peak_memory": self._note_memory(),
            "wall_seconds": time.perf_counter() - started,
        }
        return Result(job.key, value, failure, environment)

    def _shared(self, number: int) -> Any:
        if number not in self._unpacked:
            self._unpacked[number] = self._unpack(self._packed[number])
            del self._packed[number]
        return self._unpacked[number]

    def _report(self, share: float) -> None:
        if (now := time.perf_counter()) >= self._next_report:
            self._next_report = now + _REPORT_SECONDS
            self._note_memory()
            self._tell(Progress(share))

    def _note_memory(self) -> int:
        # Sampled: the system's own peak starts at that of the process that started this one.
        self._peak_memory = max(self._peak_memory, _this_process().memory_info().rss)
        return self._peak_memory


@cache
def _this_process() -> Any:
    import psutil

    return psutil.Process()


@cache
def _versions() -> dict[str, str]:
    # Only the module names the build, as in 2.11.0+cu130. PyPI's metadata leaves it out.
    names = "torch", "llvmlite", "numpy"
    versions = {name: str(import_module(name).__version__) for name in names}
    return {"nonlin": __version__, "python": platform.python_version(), **versions}
