"""How a model is trained: the settings, and named sets of them fitted to the data."""

import math
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nonlin.errors import NonlinError, suggest

if TYPE_CHECKING:
    from nonlin.data import Dataset

# A rate that suits SGD wrecks Adam, so these follow the optimiser unless they are given too.
_USUAL_FOR_OPTIMIZER: dict[str, dict[str, Any]] = {
    "adam": {"lr": 1e-3, "weight_decay": 0.0},
    "adamw": {"lr": 1e-3, "weight_decay": 0.05},
    "sgd": {"lr": 0.05, "weight_decay": 5e-4},
}


class Recipe(BaseModel):
    """Every training setting. The defaults are the paper's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    epochs: int = Field(default=5, ge=1, description="Passes over the training data.")
    batch_size: int = Field(default=64, ge=1, description="Examples in one step.")
    optimizer: Literal["adam", "adamw", "sgd"] = Field(
        default="adam", description="adam, adamw or sgd."
    )
    lr: float = Field(default=1e-3, gt=0, description="Peak learning rate.")
    activation_lr: float | None = Field(
        default=None, gt=0, description="Peak learning rate of the activation's own parameters."
    )
    momentum: float = Field(
        default=0.9, ge=0, lt=1, description="SGD's momentum, or Adam's beta 1."
    )
    weight_decay: float = Field(default=0.0, ge=0, description="Never applied to activations.")
    schedule: Literal["constant", "cosine"] = Field(
        default="constant", description="constant or cosine."
    )
    warmup: float = Field(
        default=0.0, ge=0, lt=1, description="Share of steps over which the rate rises."
    )
    label_smoothing: float = Field(default=0.0, ge=0, lt=1, description="Applied in training only.")
    normalize: bool = Field(default=False, description="Standardise each channel or feature.")
    crop: int = Field(
        default=0, ge=0, description="Shift training images by up to this many pixels."
    )
    flip: bool = Field(default=False, description="Mirror half of the training images.")
    scale_by_gain: bool = Field(
        default=False, description="Multiply the initial weights by the activation's gain."
    )

    def with_values(self, **values: Any) -> "Recipe":
        """Return a checked copy with these settings changed."""
        for name, value in values.items():
            if name not in Recipe.model_fields:
                raise NonlinError(
                    f"A recipe has no setting {name!r}.{suggest(name, Recipe.model_fields)}"
                )
            if isinstance(value, bool) and Recipe.model_fields[name].annotation is not bool:
                raise NonlinError(f"{name} cannot be {value}. It is not a switch: give it a value.")
        values = {k: v.strip().lower() if isinstance(v, str) else v for k, v in values.items()}
        optimizer = str(values.get("optimizer", self.optimizer))
        usual = _USUAL_FOR_OPTIMIZER.get(optimizer, {}) if optimizer != self.optimizer else {}
        try:
            return Recipe(**{**self.model_dump(), **usual, **values})
        except ValidationError as error:
            first = error.errors()[0]
            raise NonlinError(
                f"{first['loc'][0]} cannot be {first['input']!r}. {first['msg']}."
            ) from None

    def steps_per_epoch(self, examples: int) -> int:
        """Count the batches. A short last one is kept, but a lone example joins the one before."""
        whole, rest = divmod(examples, self.batch_size)
        return max(1, whole + (rest > 1))

    def rate_factor(self, step: int, steps: int) -> float:
        """Return the share of the peak learning rate to use at `step` (from 0) of `steps`."""
        rising = int(self.warmup * steps)
        if step < rising:
            return (step + 1) / rising
        if self.schedule == "cosine":
            return (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2
        return 1.0


PAPER = Recipe()

_ANNEALED = Recipe(
    epochs=30, batch_size=128, optimizer="adamw", schedule="cosine", warmup=0.1, normalize=True
)
_RECIPES = {
    "paper": PAPER,
    "small-cnn": PAPER,
    "general": _ANNEALED.with_values(epochs=20, weight_decay=0.01),
    "convnet": _ANNEALED.with_values(optimizer="sgd", lr=0.1),
    "transformer": _ANNEALED.with_values(weight_decay=0.05, label_smoothing=0.1),
    "fine-tune": _ANNEALED.with_values(epochs=5, batch_size=32, lr=1e-4, weight_decay=0.01),
}

_AUGMENTED = ("convnet", "transformer")
_SMALL_DATA = 10_000
_SMALL_DATA_BATCH = 32
_ENOUGH_STEPS = 400
_MOST_EPOCHS = 30


def recipe_name(typed: object) -> str:
    name = str(typed).strip().lower()
    if name not in _RECIPES:
        raise NonlinError(
            f"There is no recipe {name!r}.{suggest(name, _RECIPES)} "
            f"The recipes are {', '.join(_RECIPES)}."
        )
    return name


def named_recipe(name: str, data: "Dataset") -> Recipe:
    """Return the named recipe fitted to the data. Only "paper" is the same for all data."""
    name = recipe_name(name)
    recipe = _RECIPES[name]
    if name == "paper":
        return recipe
    images = data.training_splits()[0].images
    if name == "small-cnn":
        # Five epochs of a small data set are too few steps to learn it.
        epochs = math.ceil(_ENOUGH_STEPS / recipe.steps_per_epoch(len(images)))
        return recipe.with_values(epochs=min(max(epochs, recipe.epochs), _MOST_EPOCHS))
    if len(images) < _SMALL_DATA:
        recipe = recipe.with_values(batch_size=_SMALL_DATA_BATCH)
    if name in _AUGMENTED and images.ndim == 4:
        # An eighth of the side, in even pixels: 4 for CIFAR, and none where a pixel is a stroke.
        recipe = recipe.with_values(crop=min(images.shape[1:3]) // 16 * 2, flip=data.flips)
    return recipe
