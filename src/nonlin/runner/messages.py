"""What a runner and its workers say to each other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Job:
    """A call for a worker to make. It also passes `device`, and `on_progress` for a share done."""

    key: str
    function: Callable[..., Any]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    shared: Mapping[str, Any] = field(default_factory=dict)
    """Arguments that many jobs have in common. Each goes to a worker once, and is kept there."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """Arguments that are paths to read and write, even from a machine that cannot see them."""


@dataclass(frozen=True)
class Elsewhere:
    """What a job returns if it got its value on another device than the one that it was given."""

    value: Any
    device: str


@dataclass(frozen=True)
class Assignment:
    """An order to do a job, whose shared arguments are given by number."""

    job: Job
    device: str
    payloads: Mapping[int, Any]
    """The shared arguments that the worker does not have yet, packed, by number."""


@dataclass(frozen=True)
class Threads:
    """An order to use this many kernel threads from now on."""

    count: int


@dataclass(frozen=True)
class Ready:
    """The worker has started, and sees these devices."""

    devices: tuple[str, ...]


@dataclass(frozen=True)
class Progress:
    share: float


@dataclass(frozen=True)
class Result:
    key: str
    value: Any = None
    error: str | None = None
    """A traceback, or how its workers died. Then there is no value."""
    environment: Mapping[str, Any] = field(default_factory=dict)
    """Where it ran, and what that took."""


@dataclass(frozen=True)
class Refused:
    """No job can go on, for a reason that the user can mend."""

    reason: str


@dataclass(frozen=True)
class Died:
    cause: str


Order: TypeAlias = Assignment | Threads
Event: TypeAlias = Ready | Progress | Result | Refused | Died
