"""Workers on a Ray cluster: one warm actor for each trial that runs at once."""

import logging
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray

from nonlin.errors import NonlinError
from nonlin.files import replacing
from nonlin.runner.devices import TRIALS_PER_CARD
from nonlin.runner.messages import Assignment, Died, Event, Order, Refused
from nonlin.runner.node import File, Node
from nonlin.runner.pool import WORKER_ENVIRONMENT, Pool, Worker
from nonlin.version import __version__

_CONNECT_SECONDS = 10
_SURVEY_SECONDS = 2.0
_LISTEN_SECONDS = 0.5


class RayWorker(Worker):
    """Carries a job's files between the node and the results folder."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor
        self._listening = threading.Lock()
        self._stopped = False
        self._files: Mapping[str, Path] = {}

    def send(self, order: Order) -> None:
        contents = {}
        if isinstance(order, Assignment):
            # The paths stay here: a Linux node cannot even unpickle those of Windows.
            self._files, order = order.job.files, replace(order, job=replace(order.job, files={}))
            contents = {n: p.read_bytes() if p.exists() else None for n, p in self._files.items()}
        self._actor.accept.remote(order, contents)

    def receive(self) -> Event:
        with self._listening:
            try:
                while isinstance(event := self._next_event(), File):
                    _store(self._files[event.name], event.content)
            except ray.exceptions.RayError as error:
                return Died(f"Ray lost it ({str(error).strip().splitlines()[-1].rstrip('.')})")
            except OSError as error:
                return Refused(f"Cannot write a trial's files: {error}. Mend that, then go on.")
            return event

    def stop(self) -> None:
        self._stopped = True
        ray.kill(self._actor)
        # A call to Ray after the pool has disconnected would start a cluster on this machine.
        with self._listening:
            pass

    def _next_event(self) -> Event | File:
        coming = None
        while not self._stopped:
            coming = coming or self._actor.next_event.remote()
            with suppress(ray.exceptions.GetTimeoutError):
                event: Event | File = ray.get(coming, timeout=_LISTEN_SECONDS)
                return event
        return Died("it was stopped")


def _store(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


class RayPool(Pool):
    def __init__(self, address: str, device: str, workers: int | None, preload: str) -> None:
        super().__init__(preload)
        if device not in ("auto", "cpu", "cuda"):
            raise NonlinError(f"On a cluster the device is auto, cpu or cuda, not {device!r}.")
        self._address = address.strip()
        self._device = device
        self._workers = workers
        self._disconnect = False
        self._slots = 0
        self._surveyed = -_SURVEY_SECONDS

    def __exit__(self, *error: object) -> None:
        self.stop()
        if self._disconnect:
            ray.shutdown()

    def warm_up(self) -> None:
        if not ray.is_initialized():
            self._connect()
        has_cards = ray.cluster_resources().get("GPU", 0) > 0
        if self._device == "auto":
            self._device = "cuda" if has_cards else "cpu"
        elif self._device == "cuda" and not has_cards and not self._workers:
            raise NonlinError(
                "The cluster has no GPU. If it adds them on demand, give a number of workers."
            )

    def start_worker(self) -> Worker:
        actor = ray.remote(Node).options(
            num_cpus=1,
            num_gpus=1 / TRIALS_PER_CARD if self._device == "cuda" else 0,
            max_concurrency=2,  # Orders arrive while `next_event` waits.
            runtime_env={"env_vars": WORKER_ENVIRONMENT},
        )
        self._started.append(RayWorker(actor.remote(self._device, self._preload, __version__)))
        return self._started[-1]

    def capacity(self, devices: tuple[str, ...] | None) -> int:
        if time.monotonic() - self._surveyed >= _SURVEY_SECONDS:  # Nodes come and go.
            self._slots = sum(
                self._room(node["Resources"]) for node in ray.nodes() if node["Alive"]
            )
            self._surveyed = time.monotonic()
        return self._workers or max(1, self._slots)

    def kernel_threads(self, running: int) -> int:
        return 1

    def pack(self, value: Any) -> Any:
        # A node fetches an object once, and its workers read the arrays from shared memory.
        return ray.put(value.in_memory() if hasattr(value, "in_memory") else value)

    def _room(self, resources: dict[str, float]) -> int:
        cores = resources.get("CPU", 0)
        on_cards = resources.get("GPU", 0) * TRIALS_PER_CARD
        return int(min(cores, on_cards) if self._device == "cuda" else cores)

    def _connect(self) -> None:
        try:
            if self._address != "auto":
                _check_reachable(self._address)
            ray.init(self._address, logging_level=logging.ERROR)
        except (ImportError, OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise NonlinError(f"Cannot reach a Ray cluster at {self._address}: {cause}.") from None
        self._disconnect = True


def _check_reachable(address: str) -> None:
    """Ray retries a wrong address for minutes, and starts a cluster of its own for some."""
    place = urlsplit(address if "://" in address else f"//{address}")
    if not (place.hostname and place.port):
        raise ValueError("the address is HOST:PORT, ray://HOST:PORT or auto")
    socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()
