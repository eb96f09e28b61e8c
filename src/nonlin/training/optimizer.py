"""Adam, AdamW and SGD in PyTorch's fused kernels. Ours shares a large tensor between threads.

The classes in torch.optim wrap the same kernels, but take a second to import their compiler.
"""

import math
from array import array
from typing import Any

import torch
from torch import Tensor, nn

from nonlin.nn import activation_parameters, adam
from nonlin.nn.torch_internals import adam_step, sgd_step
from nonlin.study.recipe import Recipe

_EPSILON = 1e-7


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
        self._step = torch.zeros((), device=next(model.parameters()).device)

    @torch.no_grad()
    def step(self, step: int, steps: int) -> None:
        """Take step number `step` (from 0) of `steps`, and forget the gradients."""
        factor = self._recipe.rate_factor(step, steps)
        self._step.fill_(step + 1)
        if self._recipe.clip:
            nn.utils.clip_grad_norm_(self._moments, self._recipe.clip)
        for (rate, decay), group in self._groups.items():
            if parameters := [parameter for parameter in group if parameter.grad is not None]:
                self._update(parameters, step + 1, rate * factor, decay)
            for parameter in parameters:
                parameter.grad = None

    def _update(self, parameters: list[Tensor], count: int, rate: float, decay: float) -> None:
        name, momentum, beta_2 = self._recipe.optimizer, self._recipe.momentum, self._recipe.beta2
        if name == "sgd":
            columns = self._columns(parameters)
            sgd_step(parameters, *columns, lr=rate, momentum=momentum, weight_decay=decay)
            return
        # Keras differs from PyTorch twice: it adds epsilon before the bias correction, and
        # computes that correction from betas rounded to float32. Both ways here take Keras's step.
        corrected = rate * _bias_correction(count, *array("f", (momentum, beta_2)))
        step = adam.Step(corrected, 1 - momentum, 1 - beta_2, _EPSILON, 1 - rate * decay)
        others = []
        for weights in parameters:
            mean, square = self._moments[weights]
            if (name == "adam" and decay) or not adam.try_update(weights, mean, square, step):
                others.append(weights)
        if others:
            gradients, means, squares = self._columns(others)
            adam_step(
                others,
                gradients,
                means,
                squares,
                self._step,
                lr=corrected / _bias_correction(count, momentum, beta_2),
                betas=(momentum, beta_2),
                eps=_EPSILON / math.sqrt(1 - beta_2**count),
                weight_decay=decay,
                decoupled=name == "adamw",
            )

    def _columns(self, parameters: list[Tensor]) -> list[Any]:
        """The parameters' gradients, then each of their moments."""
        return list(zip(*((p.grad, *self._moments[p]) for p in parameters), strict=True))


def _bias_correction(count: int, beta_1: float, beta_2: float) -> float:
    return math.sqrt(1 - beta_2**count) / (1 - beta_1**count)
