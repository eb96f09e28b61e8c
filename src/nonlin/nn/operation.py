"""How a pair of kernels joins autograd. Every backward kernel is reached through here."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from nonlin.nn.kernel_gate import uses_kernels
from nonlin.nn.torch_internals import backward_reaches, quick_apply

Outputs: TypeAlias = tuple[Tensor, *tuple[Tensor | None, ...]]
Gradients: TypeAlias = tuple[Tensor | None, ...]


class Operation(ABC):
    """One call of a layer. Its inputs are None, or tensors that have passed `uses_kernels`."""

    saving = False
    """Whether a backward pass may follow."""
    wanted: Sequence[bool] = ()
    """For each input, whether the running backward pass needs its gradient."""
    saves_inputs = True

    def __call__(self, *inputs: Tensor | None) -> Tensor:
        if torch.is_grad_enabled():
            for tensor in inputs:
                if tensor is not None and tensor.requires_grad:
                    self.saving = True
                    return _record(self, *inputs)
        return self.forward(*inputs)[0]

    @abstractmethod
    def stock(self, *inputs: Any) -> Tensor:
        """The same in stock operations."""

    @abstractmethod
    def forward(self, *inputs: Any) -> Outputs:
        """Return the output, then whatever `backward` needs besides the inputs."""

    @abstractmethod
    def backward(self, upstream: Tensor, *inputs_then_kept: Any) -> Gradients:
        """Return a gradient for each input; None will do for those not `wanted`.

        The tensors have the shapes and dtypes of the forward pass, but any strides.
        """

    def differentiable_backward(self, upstream: Tensor, *inputs: Any) -> Gradients:
        """Gradients that can be differentiated in turn, for tensors that kernels may read."""
        return self.stock_backward(upstream, *inputs)

    def stock_backward(self, upstream: Tensor, *inputs: Any) -> Gradients:
        """Gradients in stock operations, for any tensors."""
        create_graph = torch.is_grad_enabled()
        # New tensors, so that an input's gradient leaves out its paths through the other inputs.
        with torch.enable_grad():
            stand_ins = [
                _stand_in(tensor, create_graph) if wanted else tensor
                for tensor, wanted in zip(inputs, self.wanted, strict=True)
            ]
            out = self.stock(*stand_ins)
        chosen = [one for one, wanted in zip(stand_ins, self.wanted, strict=True) if wanted]
        found = iter(torch.autograd.grad(out, chosen, upstream, create_graph=create_graph))
        return tuple(next(found) if wanted else None for wanted in self.wanted)


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operation: Operation, *inputs: Tensor | None) -> Tensor:
        out, *kept = operation.forward(*inputs)
        saved = (*inputs, *kept) if operation.saves_inputs else ()
        ctx.operation = operation
        ctx.forms = [None if tensor is None else (tensor.shape, tensor.dtype) for tensor in saved]
        ctx.save_for_backward(*saved)
        return out

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Gradients:
        if torch.compiler.is_dynamo_compiling():  # compiled autograd, after an eager forward pass
            return torch.compiler.disable(_Recorded.backward)(ctx, upstream)  # type: ignore[no-untyped-call, no-any-return]
        operation: Operation = ctx.operation
        if torch.is_autocast_enabled("cpu"):  # the forward pass had none
            with torch.autocast("cpu", enabled=False):
                return _Recorded.backward(ctx, upstream)
        saved, same_shapes = _as_in_forward(ctx)
        operation.wanted = wanted = _wanted(ctx)
        if not (same_shapes and uses_kernels(upstream, *saved)):
            gradients = operation.stock_backward(upstream, *saved[: len(wanted)])
        elif torch.is_grad_enabled():
            gradients = operation.differentiable_backward(upstream, *saved[: len(wanted)])
        else:
            gradients = operation.backward(upstream, *saved)
        return None, *[g if w else None for g, w in zip(gradients, wanted, strict=True)]


_record: Callable[..., Tensor] = quick_apply(_Recorded)


def _stand_in(tensor: Tensor, keeps_history: bool) -> Tensor:
    return tensor.view_as(tensor) if keeps_history else tensor.detach().requires_grad_()


def _as_in_forward(ctx: Any) -> tuple[list[Tensor | None], bool]:
    """The saved tensors in the dtypes that they had, and whether their shapes are unchanged.

    A saved-tensor hook may give back anything, and a model may be cast between the passes.
    """
    saved, same_shapes = list(ctx.saved_tensors), True
    for number, form in enumerate(ctx.forms):
        if form is not None and (saved[number].shape, saved[number].dtype) != form:
            same_shapes &= saved[number].shape == form[0]
            saved[number] = saved[number].to(form[1])
    return saved, same_shapes


def _wanted(ctx: Any) -> Sequence[bool]:
    """Which inputs need a gradient. A slope with respect to x, say, needs none for the weights."""
    wanted: Sequence[bool] = ctx.needs_input_grad[1:]
    if not torch.is_grad_enabled() or sum(wanted) == 1:
        return wanted
    nodes = (node for node, _ in ctx.next_functions if node is not None)
    return [needs and backward_reaches(next(nodes)) for needs in wanted]
