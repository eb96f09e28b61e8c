"""Worker processes on this machine.

They are new interpreters, spoken to over pipes. Unlike those of `multiprocessing`, they never
import the user's script, so it needs no main guard, and they open no socket.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from nonlin.runner.devices import TRIALS_PER_CARD
from nonlin.runner.messages import Died, Event, Order
from nonlin.runner.pool import WORKER_ENVIRONMENT, Pool, Worker

_MEMORY_PER_WORKER = 1.5e9
_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")
_WINDOWS_CRASHES = 0xC0000000
_START = (
    "import sys; sys.path[:] = sys.argv[3:]; "
    "from nonlin.runner.process import main; main(*sys.argv[1:3])"
)


class LocalWorker(Worker):
    def __init__(self, device: str, preload: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, device, preload, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | WORKER_ENVIRONMENT,
            # Only the study gets Ctrl-C, and stops its workers. These say so on POSIX and Windows.
            process_group=0,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._orders, self._events = self._process.stdin, self._process.stdout

    def send(self, order: Order) -> None:
        with suppress(OSError):
            pickle.dump(order, self._orders)
            self._orders.flush()

    def receive(self) -> Event:
        try:
            event: Event = pickle.load(self._events)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            return Died(_explain(self._process.wait()))
        return event

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._orders.close()
        self._events.close()


def _explain(status: int) -> str:
    if status >= _WINDOWS_CRASHES:
        return f"it crashed with Windows status 0x{status:X}"
    if status >= 0:
        return f"it exited with status {status}"
    if status == -signal.SIGKILL:
        return "it was killed, as happens when memory runs out; fewer workers need less"
    return f"it ended on signal {-status}, {signal.strsignal(-status)}"


class LocalPool(Pool):
    def __init__(self, device: str, workers: int | None, preload: str) -> None:
        super().__init__(preload)
        self._device = device
        self._workers = workers
        self._early: list[Worker] = []

    def warm_up(self) -> None:
        """Let one worker import PyTorch while the study is still being planned."""
        self._early.append(self.start_worker())

    def start_worker(self) -> Worker:
        if self._early:
            return self._early.pop()
        self._started.append(LocalWorker(self._device, self._preload))
        return self._started[-1]

    def capacity(self, devices: tuple[str, ...] | None) -> int:
        if self._workers:
            return self._workers
        room = max(1, min(self._cores, self._fit_in_memory))
        if devices == ("cpu",) or self._device == "cpu":
            return room
        # Until the first worker has looked, start no more than one card could use.
        return min(room, TRIALS_PER_CARD * len(devices) if devices else TRIALS_PER_CARD)

    def kernel_threads(self, running: int) -> int:
        # Whoever limits the workers wants the other cores left alone.
        cores = min(self._cores, self._workers or self._cores)
        return max(1, cores // running)

    def pack(self, value: Any) -> Any:
        # What the user's packages define is pickled by name, so the worker needs the same path.
        return sys.path.copy(), pickle.dumps(value)

    @cached_property
    def _cores(self) -> int:
        import joblib  # Unlike `os`, it knows of affinity masks and containers' quotas.

        return int(joblib.cpu_count())

    @cached_property
    def _fit_in_memory(self) -> int:
        import psutil

        available = psutil.virtual_memory().available
        with suppress(OSError, ValueError):  # No container, or one with no limit.
            available = min(available, int(_CONTAINER_MEMORY.read_text()))
        return int(available // _MEMORY_PER_WORKER)
