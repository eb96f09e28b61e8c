"""Make a user's module treat its input as the old activation did: overwrite it, or leave it alone.

Whether anyone reads an overwritten tensor again cannot be told from the model, since its callers
may slice it or hold its tensors. So the effect is always kept.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn


class Adapted(nn.Module):
    """Mixed into a module's class, so that its attributes and `state_dict` stay as they are."""

    overwrites_input: bool

    def forward(self, input: Tensor) -> Tensor:
        # The activation may overwrite its argument, or save it for the backward pass.
        needs_copy = torch.is_grad_enabled() or not self.overwrites_input
        output: Tensor = super().forward(input.clone() if needs_copy else input)
        return input.copy_(output) if self.overwrites_input else output

    def __reduce_ex__(self, protocol: Any) -> Any:
        return adapt, (unadapted(self), self.overwrites_input)


def adapt(module: Any, overwrites_input: bool) -> Any:
    if not isinstance(module, Adapted):
        module.__class__ = _adapted_class(type(module))  # type: ignore[arg-type]
    module.overwrites_input = overwrites_input
    return module


def unadapted(module: Adapted) -> nn.Module:
    """A module of the original class that shares this one's state."""
    plain: nn.Module = object.__new__(type(module).__bases__[1])
    vars(plain).update(vars(module))
    return plain


@cache
def _adapted_class(cls: type) -> type:
    return type(cls.__name__, (Adapted, cls), {})
