"""Decide whether a module or a function is an activation, and of which kind."""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nonlin.catalogue import Activation
from nonlin.nn import ActivationModule
from nonlin.nn.custom import Function, is_activation
from nonlin.swapping import internals
from nonlin.swapping.behaviour import observe_function, observe_module
from nonlin.swapping.inplace import Adapted, unadapted
from nonlin.swapping.names import (
    ACTIVATIONS,
    ARITHMETIC,
    BENDS,
    Kind,
    is_library_code,
    kind_named,
    standard_name,
)
from nonlin.swapping.rewriting import closure_of

_TORCH_FUNCTIONS = {
    id(function): name
    for home in (torch, F, torch.special, *internals.NATIVE_NAMESPACES)
    for name, function in vars(home).items()
    if callable(function) and (standard_name(name) or name.rstrip("_") in BENDS | ARITHMETIC)
}
_MATHEMATICS = {*ACTIVATIONS, *BENDS, *ARITHMETIC, *dir(math), "zeros_like", "nn", "functional"}


def torch_name(function: object) -> str | None:
    """The name of one of PyTorch's element-wise functions, whatever it was imported as."""
    if isinstance(function, internals.Operator):
        return str(function.__name__).partition(".")[0]
    return _TORCH_FUNCTIONS.get(id(function))


def kind_of(value: object) -> Kind | None:
    """The kind of activation that a module or a function computes; None if it is something else."""
    if isinstance(value, nn.Module):
        return _kind_of_module(value)
    if isinstance(value, Activation):
        return _kind_of_formula(value)
    if isinstance(value, partial) and not value.args and (kind := kind_of(value.func)):
        return replace(kind, inplace=bool(value.keywords.get("inplace", kind.inplace)))
    if name := torch_name(value):
        return kind_named(name)
    if isinstance(value, FunctionType) and _is_pure_mathematics(value):
        return observe_function(value, value.__name__.strip("<>"))
    return None


def kind_of_class(cls: type) -> Kind | None:
    """The kind of one of torch.nn's activation classes, or of a subclass that computes the same."""
    for base in cls.__mro__:
        if base.__module__ == nn.ReLU.__module__:
            return kind_named(base.__name__)
        if "forward" in vars(base):
            break
    return None


def has_weights(module: nn.Module) -> bool:
    """Whether a module holds a matrix or a filter bank, not just a number for each channel."""
    return any(
        nn.parameter.is_lazy(weight)
        or (weight.ndim > 1 and name.endswith("weight"))
        or _is_matrix(weight)
        for name, weight in module.named_parameters()
    )


def _is_matrix(tensor: Tensor) -> bool:
    return sum(size > 1 for size in tensor.shape) > 1


def _kind_of_module(module: nn.Module) -> Kind | None:
    if isinstance(module, Adapted):
        kind = _kind_of_module(unadapted(module))
        return kind and replace(kind, inplace=module.overwrites_input)
    if isinstance(module, ActivationModule):
        kind = _kind_of_formula(module.activation)
    else:
        kind = kind_of_class(type(module))
    if kind:
        return replace(kind, inplace=bool(getattr(module, "inplace", False)))
    if isinstance(module, Function):
        kind = kind_of(module.function)
    elif _may_be_activation(module):
        kind = observe_module(module)
    if is_activation(module):  # Placed by nonlin, so it counts whatever it computes.
        return kind or Kind(type(module).__name__, squashes=False)
    # An unfamiliar curve around a ReLU, such as a shortcut, is the model's own and must stay.
    is_familiar = kind and kind.name != type(module).__name__
    inside = filter(None, map(kind_of, module.children())) if kind else ()
    return kind if is_familiar or all(part.squashes for part in inside) else None


def _kind_of_formula(activation: Activation) -> Kind:
    name = activation.name or activation.label
    return kind_named(name) or Kind(name, squashes=False)


def _may_be_activation(module: nn.Module) -> bool:
    """Rule out what would lose more than an activation if it were replaced whole."""
    state = [*module.named_parameters(), *module.named_buffers()]
    return (
        not is_library_code(type(module))
        and not isinstance(module, nn.Sequential | torch.jit.ScriptModule)
        and not has_weights(module)
        and not any(name.endswith("bias") or _is_matrix(tensor) for name, tensor in state)
        and _takes_one_tensor(module.forward)
        and all(map(kind_of, module.children()))
    )


def _takes_one_tensor(function: Callable[..., Any]) -> bool:
    """Whether a second argument, which a replacement would refuse, is a number at most."""
    others = list(inspect.signature(function).parameters.values())[1:]
    return all(isinstance(other.default, int | float | str) for other in others)


def _is_pure_mathematics(function: FunctionType) -> bool:
    """Whether a function is safe to try: it touches nothing but numbers and tensor arithmetic."""
    if is_library_code(function) or not _takes_one_tensor(function):
        return False
    code = function.__code__
    outer = {**function.__globals__, **closure_of(function)}
    return all(
        isinstance(outer[name], ModuleType | int | float) or torch_name(outer[name])
        for name in (*code.co_names, *code.co_freevars)
        if name in outer and name not in _MATHEMATICS
    ) and all(name in outer or name.rstrip("_") in _MATHEMATICS for name in code.co_names)
