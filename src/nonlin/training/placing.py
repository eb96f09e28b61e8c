"""Moving a model to its device, in the form that suits the device."""

from typing import Any

import torch
from torch import Tensor, nn

from nonlin.nn.torch_internals import is_batch_norm
from nonlin.tasks.predictor import Predictor
from nonlin.training.compiling import compile_formulas


def move_to(device: torch.device, model: Predictor, compiled: bool) -> None:
    if device.type == "mps":
        _avoid_channels_last(model.network)
    model.to(device)
    if compiled:
        compile_formulas(model)


def _avoid_channels_last(network: nn.Module) -> None:
    """On Apple's GPU, that layout crashes or corrupts the gradients of batch norm and pooling."""
    network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    for module in (network, *filter(is_batch_norm, network.modules())):
        module.register_forward_pre_hook(_channels_first)


def _channels_first(_: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    # `contiguous` would leave the strides of an image with one channel as they are.
    return tuple(
        x.clone(memory_format=torch.contiguous_format) if isinstance(x, Tensor) else x
        for x in arguments
    )
