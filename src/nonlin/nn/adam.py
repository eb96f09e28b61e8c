"""Adam's update in a kernel, which shares one large tensor between threads."""

import torch
from torch import Tensor

from nonlin.kernels.network import adam
from nonlin.kernels.network.adam import Step
from nonlin.nn.kernel_gate import uses_float32_kernels

__all__ = ["Step", "try_update"]


def try_update(weights: Tensor, mean: Tensor, square: Tensor, step: Step) -> bool:
    """Update `weights` from their `grad`, and both moments, in place.

    Return False, with nothing changed, if the tensors are small or do not suit the kernel.
    """
    if weights.grad is None or weights.numel() < 2 * adam.PART_SIZE:
        return False
    tensors = (weights, weights.grad, mean, square)
    if not uses_float32_kernels(*tensors):
        return False
    if not all(tensor.is_contiguous() and tensor.shape == weights.shape for tensor in tensors):
        return False
    adam.update(*tensors, weights.numel(), step)
    torch.autograd.graph.increment_version((weights, mean, square))
    return True
