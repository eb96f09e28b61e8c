"""Hands jobs to workers, and replaces the workers that die."""

import threading
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue
from typing import Any

from nonlin.errors import NonlinError
from nonlin.runner.messages import Died, Finished, Job, News, Progress, Ready, Refused, Threads
from nonlin.runner.pool import Pool, Worker
from nonlin.runner.progress import Meter
from nonlin.study import Environment, Trial
from nonlin.study.outcome import Outcome

ATTEMPTS = 3
"""A trial fails once this many workers have died while running it."""

_PATIENCE_SECONDS = 1.0


@dataclass
class _Seat:
    """What the scheduler knows of a worker."""

    device: str | None = None
    """None until the worker is ready."""
    job: Job | None = None
    concurrency: int = 0
    threads: int = 0
    holds: set[str] = field(default_factory=set)


class Scheduler:
    """Workers stay warm from one `run` to the next. `things` are named by `messages.needs`."""

    def __init__(self, pool: Pool, things: Mapping[str, Any], meter: Meter) -> None:
        self._pool = pool
        self._things = things
        self._meter = meter
        self._parcels: dict[str, Any] = {}
        self._seats: dict[Worker, _Seat] = {}
        self._news: SimpleQueue[tuple[Worker, News]] = SimpleQueue()
        self._devices: tuple[str, ...] | None = None
        self._waiting: deque[Job] = deque()
        self._deaths: Counter[str] = Counter()
        self._failed_starts = 0

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Trial, Finished]]:
        """Yield each trial's result as it arrives."""
        self._waiting.extend(jobs)
        self._dispatch()
        while self._waiting or self._busy():
            try:
                result = self._hear(*self._news.get(timeout=_PATIENCE_SECONDS))
            except Empty:
                result = None
            self._dispatch()  # First, so that no worker waits for a result to be stored.
            if result:
                yield result
            self._meter.refresh()

    def _busy(self) -> dict[Worker, _Seat]:
        return {worker: seat for worker, seat in self._seats.items() if seat.job}

    def _dispatch(self) -> None:
        wanted = min(self._pool.capacity(self._devices), len(self._waiting) + len(self._busy()))
        while len(self._seats) < wanted:
            worker = self._pool.start_worker()
            self._seats[worker] = _Seat()
            threading.Thread(target=self._listen, args=(worker,), daemon=True).start()
        for worker, seat in self._seats.items():
            if self._waiting and seat.device and not seat.job:
                self._assign(self._waiting.popleft(), worker, seat)

        busy = self._busy()
        for worker, seat in busy.items():
            seat.concurrency = max(seat.concurrency, len(busy))
            threads = self._pool.kernel_threads(len(self._seats) if self._waiting else len(busy))
            if threads != seat.threads:
                seat.threads = threads
                worker.send(Threads(threads))

    def _listen(self, worker: Worker) -> None:
        news = None
        while not isinstance(news, Died):
            news = worker.receive()
            self._news.put((worker, news))

    def _assign(self, job: Job, worker: Worker, seat: _Seat) -> None:
        assert seat.device
        missing = set(job.needs.values()) - seat.holds
        for name in missing - self._parcels.keys():
            self._parcels[name] = self._pool.pack(self._things[name])
        seat.job, seat.concurrency = job, 0
        seat.holds |= missing
        self._meter.started(job.trial)
        parcels = {name: self._parcels[name] for name in missing}
        worker.send(replace(job, device=seat.device, parcels=parcels))

    def _hear(self, worker: Worker, news: News) -> tuple[Trial, Finished] | None:
        seat = self._seats[worker]
        match news:
            case Ready(devices):
                in_use = Counter(other.device for other in self._seats.values())
                seat.device = min(devices, key=in_use.__getitem__)
                self._devices, self._failed_starts = devices, 0
            case Progress(share) if seat.job:
                self._meter.advanced(seat.job.trial, share)
            case Finished(outcome, environment) if seat.job:
                trial, seat.job = seat.job.trial, None
                self._meter.ended(trial, complete=outcome.status == "ok")
                environment = environment.model_copy(update={"concurrency": seat.concurrency})
                return trial, Finished(outcome, environment)
            case Refused(reason):
                raise NonlinError(reason)
            case Died(cause):
                worker.stop()
                return self._bury(self._seats.pop(worker), cause)
        return None

    def _bury(self, seat: _Seat, cause: str) -> tuple[Trial, Finished] | None:
        if not seat.device:
            self._failed_starts += 1
            if self._failed_starts >= ATTEMPTS * (len(self._seats) + 1):
                raise NonlinError(f"Workers keep dying as they start. Of the last: {cause}.")
        if not seat.job:
            return None
        trial = seat.job.trial
        self._meter.ended(trial, complete=False)
        self._deaths[trial.key] += 1
        if self._deaths[trial.key] < ATTEMPTS:
            self._meter.retrying(trial, cause)
            self._waiting.appendleft(seat.job)
            return None
        error = f"Its worker died {ATTEMPTS} times. The last time, {cause}."
        return trial, Finished(Outcome(status="failed", error=error), Environment())
