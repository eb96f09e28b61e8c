"""What one trial measured. Accuracies and shares are fractions; None means not measured."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

Status = Literal["ok", "diverged", "failed"]

FLAT_SLOPE = 0.01
"""Where an activation's slope is smaller than this, it counts as saturated."""

LATENCY_BATCH = 32
"""The number of examples in the batch that `Outcome.latency_ms` times."""


def _compact(classes: Any) -> np.ndarray:
    array = np.asarray(classes)
    return array.astype(np.min_scalar_type(array.max(initial=0)))


# A list in JSON, but a small array in memory: a report holds thousands of them.
Predictions = Annotated[
    np.ndarray, BeforeValidator(_compact), PlainSerializer(lambda array: array.tolist())
]


class Progress(NamedTuple):
    """How far a running trial has come."""

    step: int
    steps: int
    epoch: int
    seconds: float
    """Training time so far, without compilation, and with the epochs before a resumption."""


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


class EpochRecord(BaseModel):
    """One finished epoch. Training figures are means over its batches, with dropout on."""

    model_config = ConfigDict(frozen=True)

    epoch: int
    """Counted from 1."""
    train_loss: float
    train_accuracy: float
    val_loss: float
    val_accuracy: float
    seconds: float
    layers: tuple[LayerDiagnostics, ...] = ()


class Outcome(BaseModel):
    """A trial's result. Only an `ok` one has scores; a diverged one keeps its finished epochs."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)

    status: Status
    error: str | None = None
    """When it diverged, or the traceback of its failure."""
    val_accuracy: float | None = None
    val_loss: float | None = None
    test_accuracy: float | None = None
    test_loss: float | None = None
    test_top5: float | None = None
    """Measured where there are more than ten classes."""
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
    """The class given to each test example."""

    def without_timings(self) -> dict[str, Any]:
        """Return all that a second run of the same trial repeats exactly."""
        numbers = self.model_dump(exclude={"train_seconds", "latency_ms"})
        for epoch in numbers["epochs"]:
            del epoch["seconds"]
        return numbers
