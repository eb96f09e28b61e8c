"""Every private part of PyTorch that the layers and training use, each with a way out.

Any release may rename one. A missing one gets the cautious answer, so that stock operations run
in place of the kernels.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from operator import attrgetter
from typing import Any, TypeAlias, TypeVar

import torch
from torch import Tensor, nn

_Function = TypeVar("_Function", bound=Callable[..., Any])

Operator: TypeAlias = Any
"""One overload of one of PyTorch's operators, such as `torch.ops.aten.add.Tensor`."""

_HOOKS = "forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks"
_own_hooks = attrgetter(*(f"_{kind}" for kind in _HOOKS))
_global_hooks = attrgetter(*(f"_global_{kind}" for kind in _HOOKS))
_STOCK_CONVOLUTION = getattr(nn.Conv2d, "_conv_forward", None)


def operations_are_watched() -> bool:
    """Whether a transform, a tracer or a mode must see each operation. None sees a kernel."""
    try:
        return bool(
            torch._C._are_functorch_transforms_active()
            or (torch._C._len_torch_dispatch_stack() and _has_users_dispatch_mode())
            or torch._C._get_tracing_state()
            or torch.autograd.forward_ad._current_level >= 0
            or (torch._C._is_torch_function_mode_enabled() and _has_users_function_mode())
        )
    except (AttributeError, ImportError):
        return True


def _has_users_dispatch_mode() -> bool:
    """A recording is a mode too, but one that sees kernels."""
    depth = torch._C._len_torch_dispatch_stack()
    return depth > 1 or type(torch._C._get_dispatch_stack_at(0)) is not _reporting_mode()


def _has_users_function_mode() -> bool:
    """The default device is a mode too, but a harmless one."""
    modes = torch.overrides._get_current_function_mode_stack()  # type: ignore[no-untyped-call]
    return any(type(mode).__name__ != "DeviceContext" for mode in modes)


def operations_reported_to(report: Callable[..., None]) -> AbstractContextManager[Any]:
    """`report` is given each operator, its arguments, its options and its result.

    If PyTorch lacks the means, nothing is reported. The recording then fails its check, and every
    step runs as it is written.
    """
    if not hasattr(torch.ops.aten.add.Tensor, "_schema"):
        return nullcontext()
    try:
        return _reporting_mode()(report)  # type: ignore[no-any-return]
    except ImportError:
        return nullcontext()


@cache
def _reporting_mode() -> Any:
    from torch.utils._python_dispatch import TorchDispatchMode

    class Reporting(TorchDispatchMode):
        def __init__(self, report: Callable[..., None]) -> None:
            super().__init__()  # type: ignore[no-untyped-call]
            self.report = report

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # Skipping it means importing it, which takes a second.

        def __torch_dispatch__(
            self, operator: Operator, _: Any, arguments: Any = (), options: Any = None
        ) -> Any:
            result = operator(*arguments, **options or {})
            self.report(operator, arguments, options or {}, result)
            return result

    return Reporting


def writes_in_place(operator: Operator) -> bool:
    """Whether it changes the values of an argument, and not just how they are viewed."""
    return operator._schema.is_mutable and torch.Tag.inplace_view not in operator.tags


@cache
def out_variant(operator: Operator) -> tuple[Operator, list[str]] | None:
    """The overload that takes the same arguments and tensors for the results, and their names."""
    wanted = [(one.name, one.type) for one in operator._schema.arguments]
    for name in operator.overloadpacket.overloads():
        variant = getattr(operator.overloadpacket, name)
        outs = [one for one in variant._schema.arguments if one.is_out]
        others = [(one.name, one.type) for one in variant._schema.arguments if not one.is_out]
        if outs and others == wanted and all(str(one.type) == "Tensor" for one in outs):
            return variant, [one.name for one in outs]
    return None


def has_hooks(module: nn.Module) -> bool:
    """Whether calling the module runs a hook: its own, or one that is set for all modules."""
    try:
        return any(_own_hooks(module)) or any(_global_hooks(nn.modules.module))
    except AttributeError:
        return True


def convolves_as_stock(conv: nn.Conv2d) -> bool:
    """Whether the method that `forward` calls is PyTorch's. Tiling tools replace it."""
    try:
        return conv._conv_forward.__func__ is _STOCK_CONVOLUTION  # type: ignore[attr-defined]
    except AttributeError:
        return False


def backward_reaches(node: torch.autograd.graph.Node) -> bool:
    """Whether the running backward pass has any use for a gradient that is sent to this node."""
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except (AttributeError, RuntimeError):  # it will not answer for a leaf that was asked for
        return True


def quick_apply(function: type[torch.autograd.Function]) -> Callable[..., Any]:
    """`function.apply` without its Python wrapper, which only serves `torch.func`."""
    return getattr(super(torch.autograd.Function, function), "apply", function.apply)


def outer_tangents_kept() -> AbstractContextManager[Any]:
    """For a `jvp` rule, in which PyTorch turns forward mode off for the outer transforms too.

    There is no way out here: a second forward-mode derivative would be zero, in silence.
    """
    return torch.autograd.forward_ad._set_fwd_grad_enabled(True)


def ragged_dim(jagged: Tensor) -> int:
    return getattr(jagged, "_ragged_idx", 1)


def runs_while_compiling(function: _Function) -> _Function:
    """Have `torch.compile` call the function once instead of tracing it.

    `torch.compiler.assume_constant_result` sets the same mark, but takes a second to import.
    Without the mark, the compiled graph only breaks at the call.
    """
    vars(function)["_dynamo_marked_constant"] = True
    return function


def is_convolution(module: nn.Module) -> bool:
    return isinstance(module, getattr(nn.modules.conv, "_ConvNd", nn.Conv2d))


def is_batch_norm(module: nn.Module) -> bool:
    return isinstance(module, getattr(nn.modules.batchnorm, "_BatchNorm", nn.BatchNorm2d))


def mps_generators() -> list[torch.Generator]:
    """The generator behind random numbers on Apple's GPU, if it can be had."""
    get = getattr(torch.mps, "_get_default_mps_generator", None)
    return [get()] if get else []


def seconds_in_compiler() -> float:
    """How long `torch.compile` has worked in this process."""
    utilities = sys.modules.get("torch._dynamo.utils")
    times: Callable[[], dict[str, float]] = getattr(utilities, "calculate_time_spent", dict)
    return times().get("total_wall_time", 0.0)


def sgd_step(
    parameters: Sequence[Tensor],
    gradients: Sequence[Tensor],
    means: Sequence[Tensor],
    *,
    lr: Tensor,
    momentum: float,
    weight_decay: float,
) -> None:
    """A step of `torch.optim.SGD`, with Nesterov's momentum if any. `means` start at zero.

    Call it, and `adam_step`, without gradients enabled. Both spare the second that the classes
    in `torch.optim` take to import their compiler.
    """
    tensors: Any = list(parameters), list(gradients), list(means) if momentum else []
    options: dict[str, Any] = {"lr": lr, "momentum": momentum, "weight_decay": weight_decay}
    options |= {"nesterov": momentum > 0, "dampening": 0.0, "maximize": False}
    if fused := getattr(torch, "_fused_sgd_", None):
        fused(*tensors, **options, is_first_step=False)
    else:
        from torch.optim.sgd import sgd

        options["lr"] = float(lr)
        sgd(*tensors, **options)


def adam_step(
    parameters: Sequence[Tensor],
    gradients: Sequence[Tensor],
    means: Sequence[Tensor],
    squares: Sequence[Tensor],
    count: Tensor,
    *,
    lr: Tensor,
    betas: tuple[float, float],
    eps: float,
    weight_decay: float,
) -> None:
    """Step number `count` (from 1) of `torch.optim.Adam`."""
    tensors: Any = list(parameters), list(gradients), list(means), list(squares), []
    options: dict[str, Any] = {"lr": lr, "beta1": betas[0], "beta2": betas[1], "eps": eps}
    options |= {"weight_decay": weight_decay, "amsgrad": False, "maximize": False}
    if fused := getattr(torch, "_fused_adam_", None):
        fused(*tensors, [count] * len(parameters), **options)
    else:
        from torch.optim.adam import adam

        tensors += ([count - 1 for _ in parameters],)  # it counts the step itself
        options["lr"] = float(lr)
        adam(*tensors, **options)


def multiply_each(tensors: Sequence[Tensor], factor: Tensor) -> None:
    """In place, and on a card in one launch."""
    if at_once := getattr(torch, "_foreach_mul_", None):
        at_once(list(tensors), factor)
    else:
        for tensor in tensors:
            tensor.mul_(factor)
