"""A trial's untrained network, built alike for every activation."""

import copy
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from nonlin.catalogue.properties.gain import integrate_gain
from nonlin.errors import NonlinError
from nonlin.models import ModelSpec
from nonlin.models.activations import ActivationMaker, sites
from nonlin.models.parts import weighted_layers
from nonlin.nn import ActivationLike, factory
from nonlin.nn.execution import execution
from nonlin.streams import Stream, seeded
from nonlin.study import Trial
from nonlin.tasks import Task
from nonlin.tasks.predictor import Ports, Predictor


@contextmanager
def built(
    trial: Trial,
    task: type[Task[Any, Any]],
    model: ModelSpec,
    activation: ActivationLike | None,
    ports: Ports,
) -> Iterator[Predictor]:
    """Build on the CPU, so that no device changes the initial weights.

    `activation` is the user's own code, if any. A user's network gets its initial weights back
    when the block ends, since an installed package may hand the same layer to the next trial.
    """
    assert trial.recipe
    make = ActivationMaker.of(trial, activation)
    offered = task.offered(model, ports, trial.recipe)
    with seeded(trial.seed, Stream.WEIGHTS):
        network = model.build(make, ports.input_shape, len(ports.outputs), **offered)
        make.check_all_used(model.name)
        predictor = task.predictor(network, ports, channels_last=model.built_in)
        if model.built_in:
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        else:
            _try_out(predictor, model.name)
    initial = copy.deepcopy(network.state_dict()) if not model.built_in else None
    try:
        if trial.recipe.scale_by_gain:
            _scale_weights(
                network, gain(trial.activation if activation is None else activation), model
            )
        yield predictor
    finally:
        if initial is not None:
            network.cpu().zero_grad()
            network.load_state_dict(initial, strict=False)


@torch.no_grad()
def gain(activation: ActivationLike) -> float:
    """Return 1 / sqrt(E[f(z)²]) for standard normal z."""
    module = factory(activation)(1).double().eval()

    def values(z: NDArray[np.float64]) -> NDArray[np.float64]:
        with execution("reference"):
            found: NDArray[np.float64] = module(torch.tensor(z).view(-1, 1)).numpy().ravel()
        return found

    factor = integrate_gain(values)
    if factor is None:
        raise NonlinError("scale_by_gain needs an activation with a finite, positive mean square.")
    return factor


@torch.no_grad()
def _scale_weights(network: nn.Module, gain: float, model: ModelSpec) -> None:
    """A user's layers end with a spread of gain / √fan-in, however they were drawn."""
    for layer in weighted_layers(network):
        weights = layer.weight
        if model.built_in:
            weights *= gain
        elif weights.requires_grad and (spread := weights.square().mean().sqrt()) > 0:
            weights *= gain / math.sqrt(weights[0].numel()) / spread


def _try_out(predictor: Predictor, name: str) -> None:
    """Run a user's model once, which also gives lazy layers their weights, and check it."""
    calls = []
    with ExitStack() as hooks, execution("reference"), torch.no_grad():
        for site in sites(predictor).values():
            hooks.enter_context(site.register_forward_hook(lambda *_: calls.append(1)))
        predictor.check(name)
    if not calls:
        raise NonlinError(
            f"{name} never runs the activation, so every trial would be the same. Call "
            "activation() for each hidden layer, and keep the modules in the model."
        )
