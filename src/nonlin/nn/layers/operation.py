"""How a pair of kernels joins autograd."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from nonlin.nn.execution import uses_kernels

Outputs: TypeAlias = tuple[Tensor, *tuple[Tensor | None, ...]]
Gradients: TypeAlias = tuple[Tensor | None, ...]


class Operation(ABC):
    """One call of a layer. Its inputs are tensors or None."""

    saving = False
    """Whether a backward pass may follow."""

    def __call__(self, *inputs: Tensor | None) -> Tensor:
        self.wanted = [tensor is not None and tensor.requires_grad for tensor in inputs]
        self.saving = torch.is_grad_enabled() and any(self.wanted)
        if self.saving:
            return _Recorded.apply(self, *inputs)  # type: ignore[no-untyped-call, no-any-return]
        return self.forward(*inputs)[0]

    @abstractmethod
    def stock(self, *inputs: Any) -> Tensor:
        """The same in stock operations, for gradients that must be differentiated in turn."""

    @abstractmethod
    def forward(self, *inputs: Any) -> Outputs:
        """Return the output, then whatever `backward` needs besides the inputs."""

    @abstractmethod
    def backward(self, upstream: Tensor, *inputs_then_kept: Any) -> Gradients:
        """Return a gradient for each input; None will do for those not `wanted`."""


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operation: Operation, *inputs: Tensor | None) -> Tensor:
        out, *kept = operation.forward(*inputs)
        ctx.operation = operation
        ctx.save_for_backward(*inputs, *kept)
        return out

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Gradients:
        operation: Operation = ctx.operation
        if torch.is_grad_enabled() or not uses_kernels(upstream):
            gradients = _stock_gradients(operation, upstream, ctx.saved_tensors)
        else:
            gradients = operation.backward(upstream, *ctx.saved_tensors)
        return None, *(g if w else None for g, w in zip(gradients, operation.wanted, strict=True))


def _stock_gradients(operation: Operation, upstream: Tensor, saved: Sequence[Tensor]) -> Gradients:
    pairs, create_graph = zip(saved, operation.wanted, strict=False), torch.is_grad_enabled()
    with torch.enable_grad():
        # Views, so that an input's gradient leaves out its paths through the other inputs.
        inputs = [tensor.view_as(tensor) if wanted else tensor for tensor, wanted in pairs]
        out = operation.stock(*inputs)
    chosen = [tensor for tensor, wanted in zip(inputs, operation.wanted, strict=True) if wanted]
    found = iter(torch.autograd.grad(out, chosen, upstream, create_graph=create_graph))
    return tuple(next(found) if wanted else None for wanted in operation.wanted)
