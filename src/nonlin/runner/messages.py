"""What a study and its workers say to each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from nonlin.study import Environment, Trial
    from nonlin.study.outcome import Outcome


@dataclass(frozen=True)
class Job:
    """An order to train one trial."""

    trial: Trial
    checkpoint: Path
    weights: Path | None
    device: str = "cpu"
    parcels: dict[str, Any] = field(default_factory=dict)
    """The packed data, model and activation by `needs`, less those that the worker has."""

    @property
    def needs(self) -> dict[str, str]:
        return needs(self.trial)


def needs(trial: Trial) -> dict[str, str]:
    """Name the three objects that a trial refers to. Each is sent to a worker once."""
    return {
        "activation": f"activation {trial.activation}",
        "model": f"model {trial.model} {trial.model_identity}",
        "data": f"data {trial.data_fingerprint}",
    }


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
class Finished:
    outcome: Outcome
    environment: Environment


@dataclass(frozen=True)
class Refused:
    """The study cannot go on, for a reason that the user can mend."""

    reason: str


@dataclass(frozen=True)
class Died:
    cause: str


Order: TypeAlias = Job | Threads
News: TypeAlias = Ready | Progress | Finished | Refused | Died
