"""Activation modules that a layer's kernel can compute itself."""

from typing import NamedTuple

from torch import Tensor, nn

from nonlin.formula import Formula
from nonlin.nn.activation import ActivationModule
from nonlin.nn.kernel_gate import uses_float32_kernels


class FusedActivation(NamedTuple):
    formula: Formula
    table: Tensor | None
    """The learned values, [parameter, channel]."""


def fused_activation(activation: nn.Module, channels: int) -> FusedActivation | None:
    """What a kernel needs to stand in for the module, or None if it may not."""
    if not (isinstance(activation, ActivationModule) and activation.fusable):
        return None
    is_by_channel = activation.channels == channels and activation.channel_dim in (1, -3)
    if activation.channels and not is_by_channel:
        return None
    table = activation.parameter_values()
    if table is None:
        return FusedActivation(activation.formula, None)
    if not uses_float32_kernels(table):
        return None
    return FusedActivation(activation.formula, table.expand(-1, channels))
