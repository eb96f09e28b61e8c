"""What a study needs to know of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, TypeAlias

from nonlin.errors import NonlinError

if TYPE_CHECKING:
    from torch import nn

    from nonlin.data import Dataset
    from nonlin.study.recipe import Recipe

MakeActivation: TypeAlias = "Callable[..., nn.Module]"
"""Called as `activation(channels=None, channel_dim=1)`; gives a new module each time."""

Shape: TypeAlias = tuple[int, ...]
"""Of one example as a network takes it: (channels, height, width), or (features,)."""


def input_shape(data: "Dataset") -> Shape:
    *sides, channels = data.train.images.shape[1:]
    return (channels, *sides)


@dataclass(frozen=True)
class ModelSpec(ABC):
    """A way to build a network around any activation."""

    name: str
    identity: str
    """Changes whenever the network that is built could change."""
    recipe: str
    """The name of the recipe that it trains with by default."""

    channels_last: ClassVar[bool] = False
    """Whether it takes images in that memory order, on which a user's `view` would fail."""

    @abstractmethod
    def build(self, activation: MakeActivation, input_shape: Shape, classes: int) -> "nn.Module":
        """Return a new network, drawing its weights from PyTorch's global generator."""

    def check(self, data: "Dataset", recipe: "Recipe") -> None:
        """Raise `NonlinError` if the model, the data and the recipe do not suit each other."""
        shape = input_shape(data)
        if len(shape) == 1 and (recipe.crop or recipe.flip):
            raise NonlinError(f"crop and flip need images, but {data.name} holds feature vectors.")
        if len(shape) == 3 and recipe.crop >= min(shape[1:]):
            raise NonlinError(
                f"crop={recipe.crop} would shift the {shape[1]}×{shape[2]} images of {data.name} "
                "out of view. It is the largest shift in pixels, not the size of the result."
            )
