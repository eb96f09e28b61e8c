"""A place in a model where an activation runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from torch import Tensor, nn

from nonlin.swapping.names import Kind

if TYPE_CHECKING:
    from nonlin.swapping.behaviour import Elementwise
    from nonlin.swapping.calls import Call


class Role(StrEnum):
    """What an activation is there for, in the words of the account."""

    HIDDEN = "a hidden activation"
    GATE = "a gate"
    OUTPUT = "an output layer"
    SCORES = "shapes the input of a softmax"
    WEIGHT = "applied to weights, not to data"
    LOSS = "part of a loss"
    NORMALISER = "normalises across elements"
    UNUSED = "no code was found to call it, and it did not run"
    UNKNOWN = "may be a gate or an output layer"


@dataclass(eq=False)
class Site:
    """The replacement goes into attribute `name` of `owner`, and `calls` are pointed at it."""

    path: str
    kind: Kind
    owner: nn.Module
    name: str = ""
    # The module or function that the owner holds; None if its code calls a function directly.
    held: Elementwise | None = None
    calls: list[Call] = field(default_factory=list)
    # If the owner calls what it holds at several places: the site of the first of them.
    first: Site | None = None
    role: Role = Role.UNKNOWN
    # False if the role rests on where the values go, which running shows better than reading.
    role_is_certain: bool = True
    # The model may read the tensor that this in-place activation overwrote.
    overwrites: bool = False
    # Why it cannot be changed.
    obstacle: str = ""
    # For each time that the example ran it: the number of channels, and their dimension.
    layouts: list[tuple[int, int]] = field(default_factory=list)

    @property
    def doubt(self) -> str:
        """Why it is changed only when its path is named."""
        if self.held is not None or not self.calls:
            return ""
        if not self.calls[0].certain:
            return "may be an activation written by hand"
        return "" if self.layouts or self.calls[0].method.reached else "forward does not lead here"

    @property
    def source(self) -> str:
        """The code that calls it, if that is all there is to show of it."""
        return self.calls[0].description if self.calls and self.held is None else ""


class InPlace(nn.Module):
    """Overwrites its input with an activation's values, for models that count on that."""

    def __init__(self, activation: nn.Module) -> None:
        super().__init__()
        self.activation = activation

    def forward(self, input: Tensor) -> Tensor:
        # The activation saves its argument for the backward pass, so it gets a copy.
        return input.copy_(self.activation(input.clone()))


def mark_placed(module: nn.Module, role: Role) -> None:
    """Let a later swap know this module and its role, whatever function it computes."""
    vars(module)["_nonlin_role"] = role.name


def role_when_placed(module: object) -> Role | None:
    """The role in which an earlier swap placed this module, if one did."""
    name = getattr(module, "_nonlin_role", None)
    return Role[name] if name else None


def join(path: str, name: str) -> str:
    """The dotted path of an attribute."""
    return f"{path}.{name}" if path else name
