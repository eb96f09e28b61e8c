"""What the fused layers share: their buffers, and activations that kernels can compute."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from nonlin.formula import Formula
from nonlin.nn.activation import ActivationModule
from nonlin.nn.kernel_gate import uses_float32_kernels

ELEMENT_WORK = 32  # a pass over an element takes about as long as this many multiplications


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def empty_images(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="cpu", memory_format=torch.channels_last)


def summed_parts(sums: Tensor) -> Tensor:
    """The total of the sums that a kernel's parts made, each in a row of its own."""
    return sums[0] if len(sums) == 1 else sums.sum(0)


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
