"""PyTorch layers: activations as modules, and drop-in layers that run in the CPU kernels."""

from nonlin.nn.activation import ActivationModule
from nonlin.nn.custom import ActivationFactory, ActivationLike, factory, needs_channels
from nonlin.nn.gated import Gated
from nonlin.nn.groups import activation_parameters, learned_values, parameter_groups, penalty

__all__ = [
    "ActivationFactory",
    "ActivationLike",
    "ActivationModule",
    "Gated",
    "activation_parameters",
    "factory",
    "learned_values",
    "needs_channels",
    "parameter_groups",
    "penalty",
]
