"""A place in a model where an activation runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from torch import Tensor, nn

from nonlin.swapping.names import Kind, Role
from nonlin.swapping.reading.calls import Call


@dataclass(eq=False)
class Site:
    """The replacement goes into attribute `name` of `owner`, and `calls` are pointed at it."""

    path: str
    kind: Kind
    owner: nn.Module
    name: str = ""
    # The module or function that the owner holds; None if its code calls a function directly.
    held: Callable[[Tensor], Tensor] | None = None
    calls: list[Call] = field(default_factory=list)
    # If the owner calls what it holds at several places: the site of the first of them.
    first: Self | None = None
    role: Role = Role.UNKNOWN
    # False if the role rests on where the values go, which running shows better than reading.
    role_is_certain: bool = True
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


def mark_placed(module: nn.Module, role: Role) -> None:
    """Let a later swap know this module and its role, whatever function it computes."""
    vars(module)["_nonlin_role"] = role.name


def role_when_placed(module: object) -> Role | None:
    """The role in which an earlier swap placed this module, if one did."""
    name = getattr(module, "_nonlin_role", None)
    return Role[name] if name else None
