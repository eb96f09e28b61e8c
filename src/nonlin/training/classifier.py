"""A network with the scaling of its input, built alike for every activation."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor, nn

from nonlin.errors import NonlinError
from nonlin.models.parts import weighted_layers
from nonlin.models.spec import ModelSpec, Shape
from nonlin.nn import ActivationLike
from nonlin.nn.execution import execution
from nonlin.study.trial import Trial
from nonlin.training.activations import gain, sites, trial_factory
from nonlin.training.streams import CPU, Stream, seeded

_VALUES_FOR_STATISTICS = 4_000_000
_FEWEST_FOR_STATISTICS = 256


class Classifier(nn.Module):
    """Scores examples as a data set holds them: uint8 N×H×W×C images, or N×F features."""

    shift: Tensor
    scale: Tensor

    def __init__(
        self, network: nn.Module, input_shape: Shape, classes: Sequence[str], channels_last: bool
    ) -> None:
        super().__init__()
        self.network = network
        self.input_shape = input_shape
        self.classes = tuple(classes)
        self._channels_last = channels_last
        # A value for every pixel, since broadcasting over three channels does not vectorise.
        stored_shape = (*input_shape[1:], input_shape[0])
        self.register_buffer("shift", torch.zeros(stored_shape))
        self.register_buffer("scale", torch.full(stored_shape, 255.0 if input_shape[1:] else 1.0))

    def standardize_for(self, examples: np.ndarray) -> None:
        """Give each channel or feature mean 0 and spread 1, judging by an evenly spaced sample."""
        wanted = max(_VALUES_FOR_STATISTICS // examples[0].size, _FEWEST_FOR_STATISTICS)
        chosen = np.linspace(0, len(examples) - 1, min(wanted, len(examples))).astype(int)
        values = torch.from_numpy(np.asarray(examples[chosen])).flatten(0, -2).T.contiguous()
        spread, mean = torch.std_mean(values.float(), dim=1, correction=0)
        self.shift.copy_(mean)
        self.scale.copy_(spread.where(spread > 0, 1))

    def forward(self, examples: Tensor) -> Tensor:
        x = examples.to(torch.float32, copy=True).sub_(self.shift).div_(self.scale).movedim(-1, 1)
        output = self.network(x if self._channels_last else x.contiguous())
        scores: Tensor = getattr(output, "logits", output)  # as transformers' models give them
        return scores


def build(
    trial: Trial,
    model: ModelSpec,
    activation: ActivationLike | None,
    input_shape: Shape,
    classes: Sequence[str],
) -> Classifier:
    """Return the trial's untrained classifier, on the CPU so that no device changes its weights."""
    make = trial_factory(trial.activation if activation is None else activation, trial.seed)
    with seeded(trial.seed, Stream.WEIGHTS, device=CPU):
        network = model.build(make, input_shape, len(classes))
        classifier = Classifier(network, input_shape, classes, model.channels_last)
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
        scores = classifier.eval()(torch.zeros(2, *classifier.shift.shape))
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
