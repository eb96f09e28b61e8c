"""How a model is trained."""

import math
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from nonlin.errors import NonlinError, suggest
from nonlin.study.validation import explaining_bad_settings

# A rate that suits SGD wrecks Adam, so these follow the optimiser unless they are given too.
_USUAL_FOR_OPTIMIZER: dict[str, dict[str, Any]] = {
    "adam": {"lr": 1e-3, "weight_decay": 0.0},
    "adamw": {"lr": 1e-3, "weight_decay": 0.05},
    "sgd": {"lr": 0.05, "weight_decay": 5e-4},
}
_EPOCHS_IN_STEPS = 10


class Recipe(BaseModel):
    """Every training setting. Trials' keys leave out the defaults, so these never change."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    epochs: int = Field(default=5, ge=1, le=1_000_000, description="Passes over the training data.")
    steps: int | None = Field(default=None, ge=1, description="A budget in place of epochs.")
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
    beta2: float = Field(default=0.999, gt=0, lt=1, description="Adam's beta 2.")
    clip: float | None = Field(default=None, gt=0, description="The largest norm of a gradient.")
    weight_decay: float = Field(default=0.0, ge=0, description="Never applied to activations.")
    schedule: Literal["constant", "cosine"] = Field(
        default="constant", description="constant or cosine."
    )
    warmup: float = Field(
        default=0.0, ge=0, lt=1, description="Share of steps over which the rate rises."
    )
    decay_to: float = Field(
        default=0.0, ge=0, le=1, description="Share of the rate at which the cosine ends."
    )
    frequency: float | None = Field(
        default=None, gt=0, description="Multiplies the first layer of a coordinate network."
    )
    label_smoothing: float = Field(default=0.0, ge=0, lt=1, description="Applied in training only.")
    normalize: bool = Field(default=False, description="Standardise each channel or feature.")
    crop: int = Field(
        default=0, ge=0, description="Shift training images by up to this many pixels."
    )
    flip: bool = Field(default=False, description="Mirror half of the training images.")
    scale_by_gain: bool = Field(
        default=False, description="Scale the initial weights by the activation's gain."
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
        if "epochs" in values and values.get("steps"):
            raise NonlinError("epochs and steps are two ways to set one budget; give only one.")
        if "epochs" in values:
            values["steps"] = None
        with explaining_bad_settings():
            return Recipe(**{**self.model_dump(), **usual, **values})

    def in_use(self) -> dict[str, Any]:
        """The settings by name. Of `epochs` and `steps`, the one that is not the budget is None."""
        return dict(self) | ({"epochs": None} if self.steps else {})

    def steps_per_pass(self, examples: int) -> int:
        """Count the batches. A short last one is kept, but a lone example joins the one before."""
        whole, rest = divmod(examples, self.batch_size)
        return max(1, whole + (rest > 1))

    def total_steps(self, examples: int) -> int:
        return self.steps or self.epochs * self.steps_per_pass(examples)

    def epoch_steps(self, examples: int) -> list[range]:
        """The steps of each epoch. With a budget in steps, a tenth of them counts as an epoch."""
        total = self.total_steps(examples)
        epochs = min(total, _EPOCHS_IN_STEPS) if self.steps else self.epochs
        return [range(total * i // epochs, total * (i + 1) // epochs) for i in range(epochs)]

    def rate_factor(self, step: int, steps: int) -> float:
        """Return the share of the peak learning rate to use at `step` (from 0) of `steps`."""
        rising = int(self.warmup * steps)
        if step < rising:
            return (step + 1) / rising
        if self.schedule == "cosine":
            falling = (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2
            return self.decay_to + (1 - self.decay_to) * falling
        return 1.0
