"""What one trial measured. Shares are fractions; None means not measured."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

Status = Literal["ok", "diverged", "failed"]

FLAT_SLOPE = 0.01
"""Where an activation's slope is smaller than this, it counts as saturated."""

LATENCY_BATCH = 32
"""The number of examples in the batch that `Outcome.latency_ms` times."""


def _compact(indices: Any) -> np.ndarray:
    array = np.asarray(indices)
    return array.astype(np.min_scalar_type(array.max(initial=0)))


# A list in JSON, but a small array in memory: a report holds thousands of them.
Predictions = Annotated[
    np.ndarray, BeforeValidator(_compact), PlainSerializer(lambda array: array.tolist())
]


class Picture(BaseModel):
    """What a task shows of its data, or of what a model made of it."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    png: bytes = Field(repr=False)
    caption: str
    limits: tuple[float, float] | None = None
    """For a map of one quantity in grey: the values of black and white. None for a photo."""


class Scored(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)

    scores: dict[str, float] = {}
    """By split and metric, as in "val_loss". Each is an attribute too, None if not measured."""

    if not TYPE_CHECKING:  # A type checker would take any misspelt attribute for a score.

        def __getattr__(self, name):
            if name.startswith(("train_", "val_", "test_")):
                return self.scores.get(name)
            return super().__getattr__(name)


class LayerDiagnostics(BaseModel):
    """One activation layer, seen on the probe batch. A unit is a channel or a feature."""

    model_config = ConfigDict(frozen=True)

    name: str
    dead: float
    """Share of units that are saturated for every probe example, at every position."""
    saturated: float
    """Share of pre-activations at which the slope is under `FLAT_SLOPE` in size."""
    mean: float | None
    """Mean of the pre-activations; None, like the next two, if it overflowed."""
    spread: float | None
    """Standard deviation of the pre-activations."""
    gradient: float | None
    """Root mean square of the gradient of an example's loss at its pre-activations."""


class EpochRecord(Scored):
    """One point of a learning curve. Training scores are means over batches, with dropout on.

    With a budget in steps, a tenth of them counts as an epoch.
    """

    epoch: int
    """Counted from 1."""
    step: float | None = None
    """Steps so far, where the budget is in steps or an experiment reports them."""
    seconds: float
    layers: tuple[LayerDiagnostics, ...] = ()


class Outcome(Scored):
    """A trial's result. Only an `ok` one has scores; a diverged one keeps its finished epochs."""

    status: Status
    error: str | None = None
    """When it diverged, or the traceback of its failure."""
    caution: str | None = None
    """What a reader of its scores should know."""
    train_seconds: float | None = None
    """Training steps and validation, without compilation, diagnostics or checkpoints."""
    latency_ms: float | None = None
    """Inference on `LATENCY_BATCH` examples in stock PyTorch operations."""
    parameters: int | None = None
    epochs: tuple[EpochRecord, ...] = ()
    initial_layers: tuple[LayerDiagnostics, ...] = ()
    """The diagnostics before the first step."""
    learned: dict[str, dict[str, list[float]]] = {}
    """Layer, then parameter, then its final value for each channel, or its one value."""
    predictions: Predictions | None = Field(default=None, repr=False)
    """The answer to each test example, where the task's answers are choices from a list."""
    picture: Picture | None = None
    inputs: dict[str, str] = {}
    """A hash of each file and variable that an experiment read. If one changes, this is stale."""

    @property
    def error_line(self) -> str | None:
        """The last line of the traceback, or of the note on its divergence."""
        return self.error.strip().rpartition("\n")[2] if self.error else None

    def without_timings(self) -> dict[str, Any]:
        """Return all that a second run of the same trial repeats exactly."""
        numbers = self.model_dump(exclude={"train_seconds", "latency_ms"})
        for epoch in numbers["epochs"]:
            del epoch["seconds"]
        return numbers
