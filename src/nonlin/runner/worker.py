"""Training trials on order. The same code runs in a local process and on a cluster's node."""

import errno
import gc
import platform
import time
import traceback
from collections.abc import Callable
from functools import cache
from importlib import metadata
from queue import SimpleQueue
from typing import Any

import nonlin
from nonlin.errors import NonlinError
from nonlin.runner.messages import Finished, Job, News, Order, Progress, Ready, Refused, Threads

_REPORT_SECONDS = 0.2
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Trainer:
    """One thread calls `serve`, and another `accept`. Heavy imports wait for `serve`."""

    def __init__(
        self, device: str, tell: Callable[[News], None], unpack: Callable[[Any], Any]
    ) -> None:
        self._device = device
        self._tell = tell
        self._unpack = unpack
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._parcels: dict[str, Any] = {}
        self._things: dict[str, Any] = {}
        self._peak_memory = 0
        self._next_report = 0.0

    def accept(self, order: Order) -> None:
        from nonlin.kernels.threads import set_threads

        if isinstance(order, Threads):
            set_threads(order.count)
        else:
            self._jobs.put(order)

    def serve(self) -> None:
        gc.disable()  # Importing PyTorch makes many objects and no garbage.
        from nonlin.training import devices, loop  # noqa: F401

        gc.freeze()
        gc.enable()
        try:
            self._tell(Ready(tuple(devices.devices(self._device))))
        except NonlinError as error:
            self._tell(Refused(str(error)))
        while True:
            self._tell(self._run(self._jobs.get()))

    def _run(self, job: Job) -> Finished | Refused:
        from nonlin.study import Environment
        from nonlin.study.outcome import Outcome
        from nonlin.training.devices import describe
        from nonlin.training.loop import train

        started, self._next_report = time.perf_counter(), 0.0
        self._parcels |= job.parcels
        try:
            outcome = train(
                job.trial,
                **{role: self._thing(name) for role, name in job.needs.items()},
                device=job.device,
                checkpoint=job.checkpoint,
                weights=job.weights,
                on_progress=lambda progress: self._report(progress.step / progress.steps),
            )
        except NonlinError as error:
            return Refused(str(error))
        except (Exception, SystemExit) as error:
            if isinstance(error, OSError) and error.errno in _NO_ROOM:
                return Refused(f"A trial cannot write its files: {error}. Make room, then go on.")
            outcome = Outcome(status="failed", error=traceback.format_exc())
        environment = Environment(
            device=describe(job.device),
            versions=_versions(),
            peak_memory=self._note_memory(),
            wall_seconds=time.perf_counter() - started,
        )
        return Finished(outcome, environment)

    def _thing(self, name: str) -> Any:
        if name not in self._things:
            self._things[name] = self._unpack(self._parcels[name])
            del self._parcels[name]
        return self._things[name]

    def _report(self, share: float) -> None:
        if (now := time.perf_counter()) >= self._next_report:
            self._next_report = now + _REPORT_SECONDS
            self._note_memory()
            self._tell(Progress(share))

    def _note_memory(self) -> int:
        import psutil

        # Sampled: the system's own peak starts at that of the process that started this one.
        self._peak_memory = max(self._peak_memory, psutil.Process().memory_info().rss)
        return self._peak_memory


@cache
def _versions() -> dict[str, str]:
    versions = {name: metadata.version(name) for name in ("torch", "numba", "numpy")}
    return {"nonlin": nonlin.__version__, "python": platform.python_version(), **versions}
