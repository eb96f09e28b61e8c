"""What the runner needs from a place that does jobs: this machine, or a cluster."""

from abc import ABC, abstractmethod
from typing import Any

from nonlin.runner.messages import Event, Order

WORKER_ENVIRONMENT = {
    # Left alone, glibc hands each large tensor back to the system and faults it in at every step.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    # No thread pools at start-up. A trial sets PyTorch's count itself.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
}


class Worker(ABC):
    @abstractmethod
    def send(self, order: Order) -> None:
        """Pass on an order. If the worker is gone, `receive` says so; this does not."""

    @abstractmethod
    def receive(self) -> Event:
        """Wait for the next event. The last is `Died`."""

    @abstractmethod
    def stop(self) -> None: ...


class Pool(ABC):
    """A context manager: no worker outlives the block."""

    def __init__(self, preload: str) -> None:
        self._preload = preload
        self._started: list[Worker] = []

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def stop(self) -> None:
        while self._started:
            self._started.pop().stop()

    @abstractmethod
    def warm_up(self) -> None:
        """Do what can be done before the study is planned."""

    @abstractmethod
    def start_worker(self) -> Worker: ...

    @abstractmethod
    def capacity(self, devices: tuple[str, ...] | None) -> int:
        """How many trials to run at once, given the devices that workers see, once known."""

    @abstractmethod
    def kernel_threads(self, running: int) -> int:
        """How many threads each trial may use while this many are running."""

    @abstractmethod
    def pack(self, value: Any) -> Any:
        """Make a shared argument ready to send."""
