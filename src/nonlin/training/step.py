"""One training step: the loss of a batch, its gradients, and the update."""

from collections import defaultdict
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from nonlin.models.activations import sites
from nonlin.nn import penalty
from nonlin.study import Trial
from nonlin.tasks import Task
from nonlin.tasks.predictor import Predictor
from nonlin.training.compiling import is_plain_formula
from nonlin.training.conditions import autocast
from nonlin.training.optimizer import Optimizer


class TrainingStep:
    def __init__(
        self, task: Task[Any, Any], model: Predictor, optimizer: Optimizer, trial: Trial
    ) -> None:
        self._task, self._model, self._optimizer, self._trial = task, model, optimizer, trial
        self._activations = nn.ModuleList(sites(model).values())
        self.sums: dict[str, Tensor] = defaultdict(partial(torch.zeros, (), device=task.device))
        """The loss and the task's other means, summed over the examples so far."""

    def __call__(self, inputs: Tensor, targets: Tensor, settings: Tensor) -> None:
        """`settings` is a row of the optimiser's schedule."""
        assert self._trial.recipe
        with autocast(self._trial, self._task):
            means = self._task.loss(self._model, (inputs, targets), self._trial.recipe)
        torch.autograd.backward(means["loss"] + penalty(self._activations))
        self._optimizer.update(settings)
        for name, mean in means.items():
            self.sums[name].add_(mean.detach(), alpha=len(inputs))

    @property
    def is_repeatable(self) -> bool:
        """Whether it may be replayed. A user's own code may do something else at any step."""
        return (
            self._trial.engine == "fast"
            and self._task.device.type == "cpu"
            and self._task.model.built_in
            and all(map(is_plain_formula, self._activations))
        )

    def state(self) -> list[Tensor]:
        """Every tensor that a step changes."""
        tensors = self._model.state_dict(), self._optimizer.state, self.sums
        return [tensor for some in tensors for tensor in some.values()]
