"""A trial, its place in a study, and its stored result."""

import hashlib
import json
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from nonlin.study.outcome import Outcome
from nonlin.study.recipe import Recipe

Engine = Literal["fast", "reference"]
Precision = Literal["float32", "mixed"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", protected_namespaces=())


class Trial(Frozen):
    """All that decides the result of one training run."""

    activation: str
    """Text that `nonlin.get` accepts or, if `custom`, an identity made from the user's source."""
    custom: bool = False
    model: str
    model_identity: str
    data: str
    data_fingerprint: str
    recipe: Recipe
    seed: int
    engine: Engine = "fast"
    precision: Precision = "float32"
    torch_threads: int = 1
    """PyTorch's sums change with its thread count. Those of nonlin's kernels do not."""
    tuning: bool = False
    """Part of a search for a learning rate, and so never shown the test data."""

    @cached_property
    def key(self) -> str:
        """A hash of the settings. Renaming a data set does not change it; editing one does."""
        # Without defaults, so that a release can add a setting and still find old results.
        settings = self.model_dump(mode="json", exclude={"data"}, exclude_defaults=True)
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:24]

    def with_changes(self, **changes: Any) -> "Trial":
        # Not model_copy, which would carry the cached key over.
        return Trial(**{name: getattr(self, name) for name in Trial.model_fields} | changes)


class Entry(Frozen):
    """A trial's place in a study. Activations are compared within one `setting`, seed by seed."""

    label: str
    setting: str = ""
    tuned: bool = False
    """Whether the learning rate is the one that a search chooses for this activation."""
    trial: Trial


class Environment(Frozen):
    """Where a trial ran. This is recorded, but is no part of the trial's identity."""

    device: str = "unknown"
    versions: dict[str, str] = {}
    concurrency: int = 1
    """The most trials that ran at once while this one did."""
    peak_memory: int | None = None
    """The most resident memory that the worker had used by the end of the trial, in bytes."""
    wall_seconds: float | None = None
    """How long the worker spent on the trial, with compiling and testing."""


class Record(Entry):
    """An entry with its result."""

    outcome: Outcome
    environment: Environment
