"""A worker as a Ray actor. It shares no file system with the study, so files travel as news."""

import tempfile
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue

import ray

from nonlin import __version__
from nonlin.runner.messages import Died, Finished, Job, News, Order, Refused
from nonlin.runner.worker import Trainer


@dataclass(frozen=True)
class File:
    path: Path
    """Where it belongs on the study's machine."""
    content: bytes


class Node:
    def __init__(self, device: str, version: str) -> None:
        self._news: SimpleQueue[News | File] = SimpleQueue()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._homes: dict[Path, Path] = {}
        self._trainer = Trainer(device, self._tell, ray.get)
        if version != __version__:
            self._tell(Refused(f"A node has nonlin {__version__}, but this is {version}."))
        threading.Thread(target=self._serve, daemon=True).start()

    def accept(self, order: Order, checkpoint: bytes | None) -> None:
        self._trainer.accept(
            self._moved_here(order, checkpoint) if isinstance(order, Job) else order
        )

    def next_news(self) -> News | File:
        return self._news.get()

    def _serve(self) -> None:
        try:
            self._trainer.serve()
        except BaseException as error:  # What would have ended a local worker's process.
            self._news.put(Died(f"it raised {error!r}"))

    def _moved_here(self, job: Job, checkpoint: bytes | None) -> Job:
        self._scratch = tempfile.TemporaryDirectory(prefix="nonlin-")
        here = Path(self._scratch.name)
        moved = replace(job, checkpoint=here / "checkpoint", weights=job.weights and here / "model")
        self._homes = {moved.checkpoint: job.checkpoint}
        if job.weights and moved.weights:
            self._homes[moved.weights] = job.weights
        if checkpoint:
            moved.checkpoint.write_bytes(checkpoint)
        return moved

    def _tell(self, news: News) -> None:
        """Send on whatever training has written, ahead of the news."""
        for path, home in self._homes.items():
            if path.exists():
                self._news.put(File(home, path.read_bytes()))
                path.unlink()
        if self._scratch and isinstance(news, Finished):
            self._scratch.cleanup()
        self._news.put(news)
