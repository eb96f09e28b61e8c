"""Whether layers run in nonlin's kernels or in stock PyTorch operations."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

from nonlin.errors import NonlinError
from nonlin.kernels.threads import set_threads

Engine: TypeAlias = Literal["fast", "reference"]

_engine: Engine = "fast"


@contextmanager
def execution(engine: Engine | None = None, threads: int | None = None) -> Iterator[None]:
    """Choose the engine and the kernels' thread count, for the whole process, in this block."""
    global _engine
    if engine not in (None, "fast", "reference"):
        raise NonlinError(f"The engine is 'fast' or 'reference', not {engine!r}.")
    outer_engine, _engine = _engine, engine or _engine
    outer_threads = set_threads(threads) if threads else None
    try:
        yield
    finally:
        _engine = outer_engine
        if threads:
            set_threads(outer_threads)


def is_ordinary(*tensors: Tensor | None) -> bool:
    """Whether these tensors are real CPU memory, with no compiler or transform watching."""
    if (
        torch.compiler.is_compiling()
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._get_tracing_state()
        or forward_ad._current_level >= 0
    ):
        return False
    return all(tensor is None or _is_plain(tensor) for tensor in tensors)


def uses_kernels(*tensors: Tensor | None) -> bool:
    """Whether kernels may read these tensors."""
    return is_ordinary(*tensors) and _engine == "fast"


def uses_float32_kernels(*tensors: Tensor | None) -> bool:
    """`uses_kernels`, for the kernels that need float32 and at least one element."""
    return (
        uses_kernels(*tensors)
        and not torch.is_autocast_enabled("cpu")
        and all(t is None or (t.dtype is torch.float32 and t.numel() > 0) for t in tensors)
    )


def has_hooks(module: nn.Module) -> bool:
    """Whether a kernel that stood in for this module would leave out a hook."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
    )


def _is_plain(tensor: Tensor) -> bool:
    return (
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.is_cpu
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_neg())
        and torch._C._has_storage(tensor)
    )
