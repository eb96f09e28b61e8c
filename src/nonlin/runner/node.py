"""A worker as a Ray actor. It shares no file system with the study, so files travel as events."""

import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue

import ray

from nonlin.runner.messages import Assignment, Died, Event, Order, Refused, Result
from nonlin.runner.worker import JobServer
from nonlin.version import __version__

Contents = Mapping[str, bytes | None]
"""A job's files by name, with None for those that do not exist yet."""


@dataclass(frozen=True)
class File:
    name: str
    """Which of the job's files it is."""
    content: bytes


class Node:
    def __init__(self, device: str, preload: str, version: str) -> None:
        self._events: SimpleQueue[Event | File] = SimpleQueue()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._files: dict[str, Path] = {}
        self._server = JobServer(device, preload, self._tell, ray.get)
        if version != __version__:
            self._tell(Refused(f"A node has nonlin {__version__}, but this is {version}."))
        threading.Thread(target=self._serve, daemon=True).start()

    def accept(self, order: Order, contents: Contents) -> None:
        self._server.accept(
            self._moved_here(order, contents) if isinstance(order, Assignment) else order
        )

    def next_event(self) -> Event | File:
        return self._events.get()

    def _serve(self) -> None:
        try:
            self._server.serve()
        except BaseException as error:  # What would have ended a local worker's process.
            self._events.put(Died(f"it raised {error!r}"))

    def _moved_here(self, assignment: Assignment, contents: Contents) -> Assignment:
        self._scratch = tempfile.TemporaryDirectory(prefix="nonlin-")
        self._files = {name: Path(self._scratch.name, name) for name in contents}
        for name, content in contents.items():
            if content is not None:
                self._files[name].write_bytes(content)
        return replace(assignment, job=replace(assignment.job, files=self._files))

    def _tell(self, event: Event) -> None:
        """Send on whatever the job has written, ahead of the event."""
        for name, path in self._files.items():
            if path.exists():
                self._events.put(File(name, path.read_bytes()))
                path.unlink()
        if self._scratch and isinstance(event, Result):
            self._scratch.cleanup()
        self._events.put(event)
