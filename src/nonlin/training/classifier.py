"""A network with the scaling of its input, built alike for every activation."""

from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nonlin.data import Dataset
from nonlin.errors import NonlinError
from nonlin.models.parts import weighted_layers
from nonlin.models.spec import ModelSpec, Shape, input_shape
from nonlin.nn import ActivationLike
from nonlin.nn.execution import execution
from nonlin.study.trial import Trial
from nonlin.training.activations import gain, sites, trial_factory
from nonlin.training.streams import CPU, Stream, seeded

_VALUES_FOR_STATISTICS = 4_000_000
_FEWEST_FOR_STATISTICS = 256


class Task(NamedTuple):
    """As much of a data set as building a classifier needs."""

    input_shape: Shape
    classes: tuple[str, ...]
    dtype: str = "float32"

    @classmethod
    def of(cls, data: Dataset) -> "Task":
        return cls(input_shape(data), tuple(data.classes), data.train.images.dtype.name)


class Classifier(nn.Module):
    """Scores examples as a data set holds them: N×H×W×C images, or N×F features."""

    shift: Tensor
    scale: Tensor

    def __init__(self, network: nn.Module, task: Task, channels_last: bool = False) -> None:
        super().__init__()
        self.network, self.task, self.classes = network, task, task.classes
        self.dtype: torch.dtype = getattr(torch, task.dtype)
        self._channels_last = channels_last
        # A value for every pixel, since broadcasting over three channels does not vectorise.
        channels, *sides = task.input_shape
        unit = 255.0 if self.dtype is torch.uint8 else 1.0
        self.register_buffer("shift", torch.zeros(*sides, channels))
        self.register_buffer("scale", torch.full_like(self.shift, unit))

    def standardize_for(self, examples: np.ndarray) -> None:
        """Give each channel or feature mean 0 and spread 1, judging by an evenly spaced sample."""
        wanted = max(_VALUES_FOR_STATISTICS // examples[0].size, _FEWEST_FOR_STATISTICS)
        chosen = np.linspace(0, len(examples) - 1, min(wanted, len(examples))).astype(int)
        values = torch.from_numpy(np.asarray(examples[chosen])).flatten(0, -2).T.contiguous()
        spread, mean = torch.std_mean(values.float(), dim=1, correction=0)
        self.shift.copy_(mean)
        self.scale.copy_(spread.where(spread > 0, 1))

    def forward(self, examples: Tensor) -> Tensor:
        if examples.dtype is not self.dtype or examples.shape[1:] != self.shift.shape:
            raise NonlinError(
                f"This model takes {self.dtype} examples of shape {tuple(self.shift.shape)}, as in "
                f"its data, in a tensor; not a {type(examples).__name__} of {examples.dtype} ones "
                f"of shape {tuple(examples.shape[1:])}."
            )
        x = examples.to(torch.float32, copy=True).sub_(self.shift).div_(self.scale).movedim(-1, 1)
        output = self.network(x if self._channels_last else x.contiguous())
        scores: Tensor = getattr(output, "logits", output)  # as transformers' models give them
        return scores


def build(
    trial: Trial, model: ModelSpec, activation: ActivationLike | None, task: Task
) -> Classifier:
    """Return the trial's untrained classifier, on the CPU so that no device changes its weights."""
    make = trial_factory(trial.activation if activation is None else activation, trial.seed)
    with seeded(trial.seed, Stream.WEIGHTS, device=CPU):
        network = model.build(make, task.input_shape, len(task.classes))
        classifier = Classifier(network, task, model.channels_last)
        if model.channels_last:
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        else:
            _try_out(classifier, model.name)
    if trial.recipe.scale_by_gain:
        factor = gain(make)
        for layer in weighted_layers(network):
            layer.weight.data *= factor
    return classifier


def _try_out(classifier: Classifier, name: str) -> None:
    """Run a user's model once, which also gives lazy layers their weights, and check it."""
    calls = []
    with ExitStack() as hooks, execution("reference"), torch.no_grad():
        for site in sites(classifier).values():
            hooks.enter_context(site.register_forward_hook(lambda *_: calls.append(1)))
        scores = classifier.eval()(torch.zeros(2, *classifier.shift.shape, dtype=classifier.dtype))
    if not calls:
        raise NonlinError(
            f"{name} never runs the activation, so every trial would be the same. Call "
            "activation() for each hidden layer, and keep the modules in the model."
        )
    wanted = (2, len(classifier.classes))
    found = tuple(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
    if found != wanted:
        raise NonlinError(
            f"{name} must give a score for each of the {wanted[1]} classes: for 2 examples, a "
            f"tensor of shape {wanted}, not {found}. Change its last layer."
        )
