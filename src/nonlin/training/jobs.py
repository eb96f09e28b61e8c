"""What a study has its workers do. No job can change the user's objects for the next."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import torch

from nonlin.errors import NonlinError, StopStudyError
from nonlin.models import ModelSpec
from nonlin.models.activations import ActivationMaker
from nonlin.nn import ActivationLike
from nonlin.runner.messages import Elsewhere
from nonlin.study import Outcome, Trial
from nonlin.tasks import TaskData
from nonlin.tasks.experiment import Experiment
from nonlin.tasks.predictor import Ports
from nonlin.training.conditions import conditions
from nonlin.training.device_check import Parts
from nonlin.training.fallback import train_safely
from nonlin.training.identity import activation_identity, network_identity
from nonlin.usercode.inputs import changed, file_hashes, watching
from nonlin.usercode.packing import Packed, isolated

OnProgress = Callable[[float], None]


class Identified(NamedTuple):
    identity: str
    sources: dict[str, str]
    """A hash of each of the user's files that was imported by name, and so may yet be edited."""


def run_trial(
    trial: Trial,
    *,
    model: ModelSpec,
    data: TaskData,
    activation: Packed | None,
    sources: Mapping[str, str] | None,
    checkpoint: Path,
    weights: Path | None = None,
    device: str,
    on_progress: OnProgress,
) -> Outcome | Elsewhere:
    for name in changed(sources or {}, os.environ):
        raise StopStudyError(
            f"The {name} has changed since the study began. Run the same command again."
        )
    with isolated():
        parts = Parts(trial, model, data, _unpacked(activation))
        outcome, used = train_safely(
            parts, device, checkpoint=checkpoint, weights=weights, on_progress=on_progress
        )
    return outcome if used == device else Elsewhere(outcome, used)


def run_experiment(
    trial: Trial,
    *,
    experiment: Experiment,
    activation: Packed | None,
    device: str,
    on_progress: OnProgress,
) -> Outcome:
    place = torch.empty(0, device=device).device
    on_progress(1e-9)  # The estimate's clock starts at a trial's first report.
    with isolated() as imported, watching() as inputs, conditions(trial, place):
        make = ActivationMaker.of(trial, _unpacked(activation))
        outcome = experiment.run(trial, make, place)
    return outcome.model_copy(update={"inputs": inputs | file_hashes(imported)})


def identify_network(
    trial: Trial, *, model: ModelSpec, ports: Ports, activation: Packed | None, **_: object
) -> Identified:
    with isolated() as imported:
        try:
            identity = network_identity(trial, model, _unpacked(activation), ports)
        except NonlinError as error:
            raise StopStudyError(str(error)) from None
    return Identified(identity, file_hashes(imported))


def identify_activation(*, activation: Packed, **_: object) -> Identified:
    with isolated() as imported:
        identity = activation_identity(activation.unpack())
    return Identified(identity, file_hashes(imported))


def _unpacked(activation: Packed | None) -> ActivationLike | None:
    return activation.unpack() if activation else None
