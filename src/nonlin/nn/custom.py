"""One way to make activation modules, from a formula or from a user's own code."""

import copy
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, TypeAlias

from torch import Tensor, nn

from nonlin.catalogue import Activation, get
from nonlin.errors import NonlinError
from nonlin.nn.activation import ActivationModule

ActivationLike: TypeAlias = str | Activation | Callable[..., Any]

_MARK = "_is_nonlin_activation"


class ActivationFactory(Protocol):
    """Makes a new module, with parameters of its own, at every call."""

    def __call__(self, channels: int | None = None, channel_dim: int = 1) -> nn.Module: ...


class Function(nn.Module):
    """A function of one tensor, as a module."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)

    def extra_repr(self) -> str:
        return _name(self.function)


def factory(spec: ActivationLike) -> ActivationFactory:
    """Return a maker of modules for any kind of activation.

    Takes text, an `Activation`, a module (copied each time), a function of a tensor, or a class
    or function that makes modules. The last is given `channels`, `channel_dim` and `inplace`
    only if it has parameters of those names.
    """
    if isinstance(spec, str | Activation):
        return get(spec).module
    if not callable(spec):
        raise NonlinError(f"An activation is text, a module, a class or a function, not {spec!r}.")
    return partial(_users_module, spec)


def needs_channels(spec: ActivationLike) -> bool:
    """Whether the activation's modules depend on the number of channels."""
    spec = getattr(spec, "__wrapped__", spec)
    if isinstance(owner := getattr(spec, "__self__", None), Activation):  # `f.module`
        spec = owner
    if isinstance(spec, str | Activation):
        return any(parameter.per_channel for parameter in get(spec).formula.learned)
    if isinstance(spec, partial) and spec.func is _users_module:
        return needs_channels(spec.args[0])
    return not isinstance(spec, nn.Module) and "channels" in _parameter_names(spec)


def is_activation(module: nn.Module) -> bool:
    """Whether the module's parameters shape an activation, and are not weights."""
    return isinstance(module, ActivationModule | nn.PReLU) or hasattr(module, _MARK)


def _users_module(
    spec: Callable[..., Any],
    channels: int | None = None,
    channel_dim: int = 1,
    *,
    inplace: bool | None = None,
) -> nn.Module:
    if isinstance(spec, nn.Module):
        module = copy.deepcopy(spec)
    else:
        module = _made_by(
            spec, {"channels": channels, "channel_dim": channel_dim, "inplace": inplace}
        )
    setattr(module, _MARK, True)
    return module


def _made_by(maker: Callable[..., Any], options: dict[str, int | None]) -> nn.Module:
    names = _parameter_names(maker)
    given = {name: value for name, value in options.items() if name in names and value is not None}
    try:
        made = maker(**given)
    except TypeError as error:
        is_class = isinstance(getattr(maker, "func", maker), type)
        if is_class or "channels" in names or (inspect.isfunction(maker) and not names):
            raise NonlinError(f"Cannot make a {_name(maker)}: {error}") from error
        return Function(maker)  # it wants an argument: the tensor
    if not isinstance(made, nn.Module):
        raise NonlinError(f"{_name(maker)}() gave {type(made).__name__}, not a torch.nn.Module.")
    return made


def _parameter_names(function: Callable[..., Any]) -> list[str]:
    with suppress(ValueError):  # PyTorch's built-in functions have no signature
        return list(inspect.signature(function).parameters)
    return []


def _name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", repr(function))
