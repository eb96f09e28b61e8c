"""What the image layers share: channels-last buffers, and activations that kernels can inline."""

import torch
from torch import Tensor, nn

from nonlin.formula import Formula
from nonlin.nn.activation import ActivationModule
from nonlin.nn.execution import uses_float32_kernels

ELEMENT_WORK = 32  # a pass over an element takes about as long as this many multiplications


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def empty_images(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="cpu", memory_format=torch.channels_last)


def inlined(activation: nn.Module, channels: int) -> tuple[Formula, Tensor | None] | None:
    """The formula and its [parameter, channel] table, if a kernel may stand in for the module."""
    if not (isinstance(activation, ActivationModule) and activation.fusable):
        return None
    if activation.channels and (activation.channels, activation.channel_dim % 4) != (channels, 1):
        return None
    table = activation.parameter_values()
    if table is None:
        return activation.formula, None
    if not uses_float32_kernels(table):
        return None
    return activation.formula, table.expand(-1, channels).contiguous()
