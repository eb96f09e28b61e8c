"""Adam, AdamW and SGD in PyTorch's fused kernels. Ours shares a large tensor between threads.

The classes in torch.optim wrap the same kernels, but take a second to import their compiler.
"""

import math
from array import array
from typing import Any

import torch
from torch import Tensor, nn

from nonlin.nn import activation_parameters, adam
from nonlin.study.recipe import Recipe

_BETA_2 = 0.999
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
        for (rate, decay), group in self._groups.items():
            if parameters := [parameter for parameter in group if parameter.grad is not None]:
                self._update(parameters, step + 1, rate * factor, decay)
            for parameter in parameters:
                parameter.grad = None

    def _update(self, parameters: list[Tensor], count: int, rate: float, decay: float) -> None:
        name, momentum = self._recipe.optimizer, self._recipe.momentum
        if name == "sgd":
            gradients, means = self._columns(parameters)
            torch._fused_sgd_(
                parameters, gradients, means if momentum else [],
                lr=rate, momentum=momentum, weight_decay=decay, nesterov=momentum > 0,
                dampening=0.0, maximize=False, is_first_step=False,
            )  # fmt: skip
            return
        # Keras differs from PyTorch twice: it adds epsilon before the bias correction, and
        # computes that correction from betas rounded to float32. Both ways here take Keras's step.
        corrected = rate * _bias_correction(count, *array("f", (momentum, _BETA_2)))
        step = adam.Step(corrected, 1 - momentum, 1 - _BETA_2, _EPSILON, 1 - rate * decay)
        others = []
        for weights in parameters:
            mean, square = self._moments[weights]
            if (name == "adam" and decay) or not adam.try_update(weights, mean, square, step):
                others.append(weights)
        if others:
            gradients, means, squares = self._columns(others)
            (torch._fused_adam_ if name == "adam" else torch._fused_adamw_)(
                others, gradients, means, squares, [], [self._step] * len(others),
                lr=corrected / _bias_correction(count, momentum, _BETA_2), beta1=momentum,
                beta2=_BETA_2, weight_decay=decay, eps=_EPSILON / math.sqrt(1 - _BETA_2**count),
                amsgrad=False, maximize=False,
            )  # fmt: skip

    def _columns(self, parameters: list[Tensor]) -> list[Any]:
        """The parameters' gradients, then each of their moments."""
        return list(zip(*((p.grad, *self._moments[p]) for p in parameters), strict=True))


def _bias_correction(count: int, beta_1: float, beta_2: float) -> float:
    return math.sqrt(1 - beta_2**count) / (1 - beta_1**count)
