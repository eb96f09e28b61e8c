"""A trial's state between two epochs, in one safetensors file."""

import logging
from pathlib import Path

from pydantic import BaseModel
from torch import nn

from nonlin.errors import NonlinError
from nonlin.study.outcome import EpochRecord, LayerDiagnostics, Outcome
from nonlin.training.optimizer import Optimizer
from nonlin.training.tensor_files import read_tensors, write_tensors


class TrainingLog(BaseModel):
    """What a trial has measured so far."""

    initial_layers: tuple[LayerDiagnostics, ...]
    epochs: list[EpochRecord] = []

    @property
    def seconds(self) -> float:
        return sum(epoch.seconds for epoch in self.epochs)

    def diverged(self, when: str) -> Outcome:
        return Outcome(
            status="diverged",
            error=when,
            epochs=tuple(self.epochs),
            initial_layers=self.initial_layers,
        )


def save_checkpoint(path: Path, model: nn.Module, optimizer: Optimizer, log: TrainingLog) -> None:
    write_tensors(path, model.state_dict() | optimizer.state, log.model_dump_json())


def resume(path: Path, model: nn.Module, optimizer: Optimizer) -> TrainingLog | None:
    """Load the state into the model and optimiser. Without a sound file, leave them as they are."""
    if not path.exists():
        return None
    try:
        tensors, note = read_tensors(path)
    except NonlinError as damage:
        logging.getLogger("nonlin").warning("%s Its trial starts again.", damage)
        return None
    for name, moment in optimizer.state.items():
        moment.copy_(tensors.pop(name))
    model.load_state_dict(tensors)
    return TrainingLog.model_validate_json(note)
