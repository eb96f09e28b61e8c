"""Adam, AdamW and SGD in PyTorch's fused kernels, and Adam in ours for large tensors on the CPU.

The classes in torch.optim wrap the same kernels, but take a second to import their compiler.
"""

import math
from array import array
from typing import Any

import torch
from torch import Tensor, nn

from nonlin.nn import activation_parameters, adam
from nonlin.nn.derived import working_dtype
from nonlin.nn.torch_internals import adam_step, multiply_each, sgd_step
from nonlin.study.recipe import Recipe
from nonlin.tasks.examples import to_device

_EPSILON = 1e-7
# At this step PyTorch's bias correction is 1. The true correction is part of the rate.
_LATE_STEP = 1e30


class Optimizer:
    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self._recipe = recipe
        of_activations = set(activation_parameters(model))
        self._groups: dict[tuple[float, float], list[Tensor]] = {}
        self._moments: dict[Tensor, list[Tensor]] = {}
        self.state: dict[str, Tensor] = {}
        """The moments by name. With the step's number, they are all that a resumption needs."""
        for name, parameter in model.named_parameters():
            if not parameter.requires_grad:
                continue
            if parameter in of_activations:
                rate, decay = recipe.activation_lr or recipe.lr, 0.0
            else:
                rate, decay = recipe.lr, recipe.weight_decay if parameter.ndim > 1 else 0.0
            self._groups.setdefault((rate, decay), []).append(parameter)
            kinds = ("mean",) if recipe.optimizer == "sgd" else ("mean", "square")
            moments = {f"{name}.{kind}": torch.zeros_like(parameter) for kind in kinds}
            self._moments[parameter] = list(moments.values())
            self.state |= moments
        first = next(model.parameters())
        self._dtype, self._device = working_dtype(first), first.device
        self._late_step = torch.full((), _LATE_STEP, dtype=torch.float32, device=first.device)

    def schedule(self, steps: range, total: int) -> Tensor:
        """For each of these steps (from 0) out of `total`, the settings that `update` takes.

        They are a tensor so that a recorded update can be replayed with another step's.
        """
        rows = [[self._settings(step, total, *group) for group in self._groups] for step in steps]
        return to_device(torch.tensor(rows, dtype=self._dtype).numpy(), self._device)

    def _settings(self, step: int, total: int, rate: float, decay: float) -> adam.Step:
        recipe = self._recipe
        rate *= recipe.rate_factor(step, total)
        shrink = 1 - rate * decay if recipe.optimizer == "adamw" else 1.0
        if recipe.optimizer != "sgd":
            # Keras differs from PyTorch twice: it adds epsilon before the bias correction, and
            # computes that correction from betas rounded to float32. This takes Keras's step.
            rate *= _bias_correction(step + 1, *array("f", (recipe.momentum, recipe.beta2)))
        return adam.Step(rate, 1 - recipe.momentum, 1 - recipe.beta2, _EPSILON, shrink)

    def step(self, step: int, total: int) -> None:
        self.update(self.schedule(range(step, step + 1), total)[0])

    @torch.no_grad()
    def update(self, settings: Tensor) -> None:
        """Change the weights by their gradients, and forget those."""
        if self._recipe.clip:
            nn.utils.clip_grad_norm_(self._moments, self._recipe.clip)
        for ((_, decay), group), step in zip(self._groups.items(), settings, strict=True):
            if parameters := [parameter for parameter in group if parameter.grad is not None]:
                self._update(parameters, step, decay)
            for parameter in parameters:
                parameter.grad = None

    def _update(self, parameters: list[Tensor], step: Tensor, decay: float) -> None:
        name, momentum = self._recipe.optimizer, self._recipe.momentum
        rate, *_, shrink = step.unbind()
        if name == "sgd":
            columns = self._columns(parameters)
            sgd_step(parameters, *columns, lr=rate, momentum=momentum, weight_decay=decay)
            return
        decay_in_gradient = decay if name == "adam" else 0.0
        others = []
        for weights in parameters:
            mean, square = self._moments[weights]
            if decay_in_gradient or not adam.try_update(weights, mean, square, step):
                others.append(weights)
        if not others:
            return
        if decay and name == "adamw":
            multiply_each(others, shrink)
        gradients, means, squares = self._columns(others)
        adam_step(
            others,
            gradients,
            means,
            squares,
            self._late_step,
            lr=rate,
            betas=(momentum, self._recipe.beta2),
            eps=_EPSILON,
            weight_decay=decay_in_gradient,
        )

    def _columns(self, parameters: list[Tensor]) -> list[Any]:
        """The parameters' gradients, then each of their moments."""
        return list(zip(*((p.grad, *self._moments[p]) for p in parameters), strict=True))


def _bias_correction(count: int, beta_1: float, beta_2: float) -> float:
    return math.sqrt(1 - beta_2**count) / (1 - beta_1**count)
