"""What an optimiser and a loss need to know of a model's learnable activations."""

from typing import Any

from torch import Tensor, nn

from nonlin.catalogue.learnable import ReadyMade
from nonlin.nn.activation import ActivationModule
from nonlin.nn.custom import is_activation


def activation_parameters(model: nn.Module) -> list[nn.Parameter]:
    """The parameters of the model's activations, each once."""
    activations = nn.ModuleList(filter(is_activation, model.modules()))
    return list(activations.parameters())


def parameter_groups(
    model: nn.Module, *, weight_decay: float | None = None, activation_lr: float | None = None
) -> list[dict[str, Any]]:
    """Groups for any `torch.optim` optimiser: the weights, then the activations' parameters.

    The latter are never decayed. What is left as None is the optimiser's own setting.
    """
    shaping = activation_parameters(model)
    known = set(shaping)
    weights = [parameter for parameter in model.parameters() if parameter not in known]
    groups: list[dict[str, Any]] = [
        {"params": weights, "weight_decay": weight_decay},
        {"params": shaping, "weight_decay": 0.0, "lr": activation_lr},
    ]
    return [
        {key: value for key, value in group.items() if value is not None}
        for group in groups
        if group["params"]
    ]


def penalty(model: nn.Module) -> Tensor | float:
    """The smoothness penalty of the model's splines, to add to the loss; 0.0 if none has one."""
    terms = (
        module.activation.penalty(module.parameter_values())
        for module in model.modules()
        if isinstance(module, ActivationModule)
        and isinstance(module.activation, ReadyMade)
        and module.activation.smoothness
    )
    return sum(terms, 0.0)


def learned_values(model: nn.Module) -> dict[str, dict[str, list[float]]]:
    """Layer, then parameter, then its one value or its value in each channel."""
    return {
        path: module.learned_values()
        for path, module in model.named_modules()
        if isinstance(module, ActivationModule) and module.formula.learned
    }
