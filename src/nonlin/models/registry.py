"""The built-in models by name, and the choice between them and a user's own."""

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nonlin.errors import NonlinError, suggest
from nonlin.models import own
from nonlin.models.spec import MakeActivation, ModelSpec, Shape, input_shape

if TYPE_CHECKING:
    from torch import nn

    from nonlin.data import Dataset
    from nonlin.study.recipe import Recipe


@dataclass(frozen=True)
class BuiltIn(ModelSpec):
    module: str
    """The file in this package whose function of the model's name builds it."""
    smallest_side: int | None
    """The smallest image that it takes; None if it takes feature vectors too."""

    channels_last = True

    def build(self, activation: MakeActivation, input_shape: Shape, classes: int) -> "nn.Module":
        module = importlib.import_module(f"nonlin.models.{self.module}")
        network: nn.Module = getattr(module, self.name.replace("-", "_"))(
            activation, input_shape, classes
        )
        return network

    def check(self, data: "Dataset", recipe: "Recipe") -> None:
        super().check(data, recipe)
        if self.smallest_side is None:
            return
        _, *sides = input_shape(data)
        if not sides:
            raise NonlinError(
                f"{self.name} needs images, but {data.name} holds feature vectors. "
                "Choose the model mlp, or one of your own."
            )
        if min(sides) < self.smallest_side:
            raise NonlinError(
                f"{self.name} needs images of at least {self.smallest_side} pixels a side, but "
                f"those of {data.name} are {sides[0]}×{sides[1]}. Enlarge them, or choose resnet20."
            )
        if self.recipe == "convnet" and recipe.batch_size == 1:
            raise NonlinError(f"{self.name} normalises each batch, so batch_size cannot be 1.")


# Raise a model's revision when its network changes, so that stored trials are not reused.
_BUILT_IN = {
    name: BuiltIn(name, f"{name}/{revision}", recipe, module, smallest_side)
    for name, revision, recipe, module, smallest_side in [
        ("paper-cnn", 1, "small-cnn", "paper", 6),
        ("paper-cnn-padded", 1, "small-cnn", "paper", 2),
        ("mlp", 1, "general", "mlp", None),
        ("vgg", 1, "convnet", "vgg", 1),
        ("resnet20", 1, "convnet", "resnet", 1),
        ("resnet18", 1, "convnet", "resnet", 1),
        ("resnet50", 1, "convnet", "resnet", 1),
        ("vit", 1, "transformer", "vit", 1),
    ]
}
MODEL_NAMES = tuple(_BUILT_IN)
_BY_LETTERS = {name.replace("-", ""): model for name, model in _BUILT_IN.items()}


def resolve(model: object) -> ModelSpec:
    """Take a built-in's name, `module:function`, `file.py:function`, a factory or a model."""
    if isinstance(model, ModelSpec):
        return model
    if not isinstance(model, str):
        return own.from_object(model)
    if ":" in model:
        return own.from_reference(model)
    if built_in := _BY_LETTERS.get("".join(filter(str.isalnum, model.lower()))):
        return built_in
    raise NonlinError(
        f"There is no model {model!r}.{suggest(model.lower(), MODEL_NAMES)} The models are "
        f"{', '.join(MODEL_NAMES)}; name your own as file.py:function or module:function."
    )
