"""Hands jobs to workers, yields their results as they come, and replaces the workers that die."""

import heapq
import itertools
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue
from typing import Any

from nonlin.errors import NonlinError
from nonlin.runner.messages import (
    Assignment,
    Died,
    Event,
    Job,
    Progress,
    Ready,
    Refused,
    Result,
    Threads,
)
from nonlin.runner.pool import Pool, Worker

ATTEMPTS = 3
"""A job fails once this many workers have died while running it."""

_PATIENCE_SECONDS = 1.0


class Watcher:
    """Is told how the jobs are going, by their keys. This one does nothing."""

    def started(self, key: str) -> None: ...
    def advanced(self, key: str, share: float) -> None: ...
    def retrying(self, key: str, cause: str) -> None: ...
    def refresh(self) -> None:
        """Called at least once a second."""


@dataclass
class _Slot:
    """What the runner knows of a worker."""

    device: str | None = None
    """None until the worker is ready."""
    job: Job | None = None
    threads: int = 0
    most_threads: int = 0
    most_running: int = 0
    holds: set[int] = field(default_factory=set)


class Runner:
    """Workers stay warm from one job to the next."""

    def __init__(self, pool: Pool) -> None:
        self.watcher = Watcher()
        self._pool = pool
        self._slots: dict[Worker, _Slot] = {}
        self._events: SimpleQueue[tuple[Worker, Event]] = SimpleQueue()
        self._devices: tuple[str, ...] | None = None
        self._waiting: list[tuple[float, int, Job]] = []
        self._arrivals = itertools.count()
        self._payloads: dict[int, tuple[Any, Any]] = {}
        """By id: each shared argument, held so that no id is used twice, and its packed form."""
        self._deaths: Counter[str] = Counter()
        self._failed_starts = 0

    def submit(self, job: Job, priority: float = 0) -> None:
        """Queue a job, also while reading `results`. The lowest priority starts first."""
        heapq.heappush(self._waiting, (priority, next(self._arrivals), job))

    def results(self) -> Iterator[Result]:
        """Yield each job's result as it arrives, until none is left."""
        while self._waiting or self._busy():
            self._dispatch()
            try:
                result = self._handle(*self._events.get(timeout=_PATIENCE_SECONDS))
            except Empty:
                result = None
            if result:
                self._dispatch()  # First, so that no worker waits for a result to be stored.
                yield result
            self.watcher.refresh()

    def _busy(self) -> dict[Worker, _Slot]:
        return {worker: slot for worker, slot in self._slots.items() if slot.job}

    def _dispatch(self) -> None:
        wanted = min(self._pool.capacity(self._devices), len(self._waiting) + len(self._busy()))
        while len(self._slots) < wanted:
            worker = self._pool.start_worker()
            self._slots[worker] = _Slot()
            threading.Thread(target=self._listen, args=(worker,), daemon=True).start()
        for worker, slot in self._slots.items():
            if self._waiting and slot.device and not slot.job:
                self._assign(heapq.heappop(self._waiting)[-1], worker, slot)

        busy = self._busy()
        for worker, slot in busy.items():
            threads = self._pool.kernel_threads(len(self._slots) if self._waiting else len(busy))
            slot.most_running = max(slot.most_running, len(busy))
            slot.most_threads = max(slot.most_threads, threads)
            if threads != slot.threads:
                slot.threads = threads
                worker.send(Threads(threads))

    def _listen(self, worker: Worker) -> None:
        event = None
        while not isinstance(event, Died):
            event = worker.receive()
            self._events.put((worker, event))

    def _assign(self, job: Job, worker: Worker, slot: _Slot) -> None:
        assert slot.device
        for value in job.shared.values():
            if id(value) not in self._payloads:
                self._payloads[id(value)] = value, self._pool.pack(value)
        numbers = {name: id(value) for name, value in job.shared.items()}
        payloads = {n: self._payloads[n][1] for n in numbers.values() if n not in slot.holds}
        slot.job, slot.most_running, slot.most_threads = job, 0, 0
        slot.holds |= payloads.keys()
        self.watcher.started(job.key)
        worker.send(Assignment(replace(job, shared=numbers), slot.device, payloads))

    def _handle(self, worker: Worker, event: Event) -> Result | None:
        slot = self._slots[worker]
        match event:
            case Ready(devices):
                in_use = Counter(other.device for other in self._slots.values())
                slot.device = min(devices, key=in_use.__getitem__)
                self._devices, self._failed_starts = devices, 0
            case Progress(share) if slot.job:
                self.watcher.advanced(slot.job.key, share)
            case Result():
                slot.job = None
                beside = {"concurrency": slot.most_running, "threads": slot.most_threads}
                return replace(event, environment={**event.environment, **beside})
            case Refused(reason):
                raise NonlinError(reason)
            case Died(cause):
                worker.stop()
                return self._retry_or_fail(self._slots.pop(worker), cause)
        return None

    def _retry_or_fail(self, slot: _Slot, cause: str) -> Result | None:
        if not slot.device:
            self._failed_starts += 1
            if self._failed_starts >= ATTEMPTS * (len(self._slots) + 1):
                raise NonlinError(f"Workers keep dying as they start. Of the last: {cause}.")
        if not slot.job:
            return None
        key = slot.job.key
        self._deaths[key] += 1
        if self._deaths[key] == ATTEMPTS:
            return Result(key, error=f"Its worker died {ATTEMPTS} times. The last time, {cause}.")
        self.watcher.retrying(key, cause)
        self.submit(slot.job, priority=float("-inf"))
        return None
