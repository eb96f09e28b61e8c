"""A trial, its place in a study, and its stored result."""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, JsonValue

from nonlin.study.outcome import Outcome
from nonlin.study.recipe import Recipe

Engine = Literal["fast", "reference"]
Precision = Literal["float32", "mixed"]

KEY_LENGTH = 32

# These say what things are called. Renaming something does not change what a trial does.
_NAMES = {"activation", "first_layers", "model", "data"}


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", protected_namespaces=())


class Trial(Frozen):
    """All that decides the result of one training run."""

    task: str
    activation: str
    """Text that `nonlin.get` accepts or, if `custom`, the name and hash of the user's code."""
    first_layers: tuple[str, ...] = ()
    """The activations of the first layers, where they differ from the rest."""
    gated: bool = False
    custom: bool = False
    formula: str
    """What the activations compute, written out, so that a new definition makes a new trial."""
    model: str
    """The name of the model, or of the user's experiment."""
    model_identity: str
    arguments: dict[str, JsonValue] = {}
    """Those of the model or the experiment."""
    network_identity: str = ""
    """Where the user's code is part of the network: what it is and does with this activation."""
    data: str
    data_fingerprint: str
    recipe: Recipe | None
    """None for a user's experiment, which trains in its own way."""
    seed: int
    engine: Engine = "fast"
    precision: Precision = "float32"
    torch_threads: int = 1
    """PyTorch's sums change with its thread count. Those of nonlin's kernels do not."""
    tuning: bool = False
    """It helps to choose settings or formulas, and so is never shown the test data."""

    @cached_property
    def key(self) -> str:
        """A hash of every field except the names."""
        # Without defaults, so that a release can add a setting and still find old results.
        settings = self.model_dump(mode="json", exclude=_NAMES, exclude_defaults=True)
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
        return digest.hexdigest()[:KEY_LENGTH]

    @property
    def spec(self) -> str:
        """The activation as a study takes it: "gelu", "gated(silu)" or "sine then relu"."""
        return contender_spec(self.activation, self.first_layers, self.gated)

    @property
    def model_call(self) -> str:
        """The model with its arguments, as in "mlp(depth=32)". An experiment's are settings."""
        return call_text(self.model, self.arguments if self.recipe else {})

    @property
    def settings(self) -> dict[str, Any]:
        """All that a grid can vary or tuning can choose, by name."""
        return (self.recipe.in_use() if self.recipe else {}) | self.arguments

    def with_changes(self, **changes: Any) -> "Trial":
        changed = self.model_copy(update=changes)
        vars(changed).pop("key", None)
        return changed

    def with_settings(self, **values: Any) -> "Trial":
        """Change settings of the recipe, or arguments of the experiment."""
        if self.recipe is None:
            return self.with_changes(arguments=self.arguments | values)
        return self.with_changes(recipe=self.recipe.with_values(**values))


class Entry(Frozen):
    """A trial's place in a study. Activations are compared within one `setting`, seed by seed."""

    label: str
    setting: str = ""
    varied: dict[str, JsonValue] = {}
    """The values that tell this setting from the others of its model and data."""
    family: str = ""
    """In a sweep over an activation's parameters: the label that all its variants share."""
    swept: dict[str, JsonValue] = {}
    """In such a sweep: this variant's parameters."""
    tuned: tuple[str, ...] = ()
    """The settings that tuning chooses for this activation, such as "lr"."""
    trial: Trial


AnyEntry = TypeVar("AnyEntry", bound=Entry)


class Environment(Frozen):
    """Where a trial ran. This is recorded, but is no part of the trial's identity."""

    device: str = "unknown"
    versions: dict[str, str] = {}
    concurrency: int = 1
    """The most trials that ran at once while this one did."""
    threads: int | None = None
    """The most cores that its kernels were given. Times compare only where this is the same."""
    peak_memory: int | None = None
    """The most resident memory that the worker had used by the end of the trial, in bytes."""
    wall_seconds: float | None = None
    """How long the worker spent on the trial, with compiling and testing."""


class Record(Entry):
    """An entry with its result."""

    outcome: Outcome
    environment: Environment


def contender_spec(activation: str, first_layers: tuple[str, ...], gated: bool) -> str:
    return " then ".join([*first_layers, f"gated({activation})" if gated else activation])


def call_text(name: str, arguments: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
    return f"{name}({listed})" if listed else name
