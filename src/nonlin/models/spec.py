"""What a study needs to know of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias

from torch import nn

from nonlin.study import Recipe

MakeActivation: TypeAlias = Callable[..., nn.Module]
"""Called as `activation(channels=None, channel_dim=1)`; gives a new module each time."""

Shape: TypeAlias = tuple[int, ...]
"""Of one example as a network takes it: (channels, height, width), (features,) or (tokens,)."""

InputKind = Literal["images", "feature vectors", "text"]


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelSpec(ABC):
    """A way to build a network around any activation."""

    name: str
    recipe: str
    """The name of the recipe that it trains with, unless the task has its own."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Each argument that it takes, with the value that it has if none is given."""
    takes_gates: bool = False

    built_in: ClassVar[bool] = False

    @abstractmethod
    def build(
        self, activation: MakeActivation, input_shape: Shape, outputs: int, **offered: Any
    ) -> nn.Module:
        """Return a new network, drawing its weights from PyTorch's global generator.

        `offered` holds what else the task knows or prefers. A model takes what it has a use for.
        """

    @abstractmethod
    def check_arguments(self, offered: Mapping[str, Any]) -> None:
        """Raise `NonlinError` if it cannot be built with its arguments and what is `offered`."""

    def check(self, kind: InputKind, input_shape: Shape, data: str, recipe: Recipe) -> None:  # noqa: B027
        """Raise `NonlinError` if the model does not suit the data or the recipe."""

    def with_arguments(self, arguments: Mapping[str, Any]) -> Self:
        return replace(self, arguments={**self.arguments, **arguments})
