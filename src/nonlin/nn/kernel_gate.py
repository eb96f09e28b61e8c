"""Whether a kernel may stand in for stock operations.

Every tensor passes `uses_kernels` on its way to a kernel, in both passes. Those that fail get
stock operations. The kernel's own declaration then converts dtypes and strides, and checks sizes.
"""

from types import CodeType

import torch
from torch import Tensor, nn

from nonlin.kernels.buffers import has_memory
from nonlin.nn.execution import current_engine
from nonlin.nn.torch_internals import has_hooks, operations_are_watched

_PLAIN_TYPES = Tensor, nn.Parameter


def is_ordinary(*tensors: Tensor | None) -> bool:
    """Whether these tensors are real CPU memory, with no compiler or transform watching."""
    if torch.compiler.is_compiling() or operations_are_watched():
        return False
    for tensor in tensors:
        if tensor is not None and not (
            type(tensor) in _PLAIN_TYPES
            and tensor.layout is torch.strided
            and not tensor.is_nested
            and has_memory(tensor)
        ):
            return False
    return True


def uses_kernels(*tensors: Tensor | None) -> bool:
    """Whether kernels may read these tensors."""
    return is_ordinary(*tensors) and current_engine() == "fast"


def uses_float32_kernels(*tensors: Tensor | None) -> bool:
    """`uses_kernels`, for the kernels that need float32 and at least one element."""
    return (
        uses_kernels(*tensors)
        and not torch.is_autocast_enabled("cpu")
        and all(t is None or (t.dtype is torch.float32 and t.numel() > 0) for t in tensors)
    )


def only_runs(module: nn.Module, *forwards: CodeType) -> bool:
    """Whether calling the module runs one of these `forward` methods, and nothing else.

    Only then may a fused layer leave the call out. Hooks, subclasses and a method that was
    replaced on the instance or its class all change what a call does.
    """
    forward = module.forward
    return (
        getattr(forward, "__self__", None) is module
        and getattr(forward, "__code__", None) in forwards
        and type(module).__call__ is nn.Module.__call__
        and not has_hooks(module)
    )
