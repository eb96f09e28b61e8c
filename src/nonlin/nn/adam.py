"""Adam's update in a kernel, which shares one large tensor between threads."""

import torch
from torch import Tensor

from nonlin.kernels.network import adam
from nonlin.kernels.network.adam import Step
from nonlin.nn.kernel_gate import uses_float32_kernels

__all__ = ["Step", "try_update"]

_FEWEST_WEIGHTS = 1 << 13  # With fewer, the call takes longer than PyTorch's whole update.


def try_update(weights: Tensor, mean: Tensor, square: Tensor, step: Tensor) -> bool:
    """Update `weights` from their `grad`, and both moments, in place, by the numbers of a `Step`.

    Return False, with nothing changed, if the tensors are small or do not suit the kernel.
    """
    if weights.grad is None or weights.numel() < _FEWEST_WEIGHTS:
        return False
    tensors = (weights, weights.grad, mean, square)
    if not uses_float32_kernels(*tensors, step):
        return False
    # The moments are dense, so any tensor with their shape and strides is dense too.
    if len({(tensor.shape, tensor.stride()) for tensor in tensors}) > 1:
        return False
    adam.update(*tensors, weights.numel(), step)
    torch.autograd.graph.increment_version((weights, mean, square))
    return True
