"""What the tasks share whose data is a set of examples, each with its target."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor

from nonlin.data import Dataset, Split
from nonlin.errors import NonlinError
from nonlin.study import Recipe
from nonlin.tasks.examples import Examples
from nonlin.tasks.predictor import Ports, ScalingPredictor
from nonlin.tasks.task import Batch, HeldOut, Task

# The probe grows with the data, so that it stays a small part of an epoch.
_EXAMPLES_PER_PROBE = 500
_SMALLEST_PROBE, _LARGEST_PROBE = 16, 32
_AUGMENTED_RECIPES = ("convnet", "transformer")

Model = TypeVar("Model", bound=ScalingPredictor)


class Supervised(Task[Dataset, Model]):
    own_settings: ClassVar[tuple[str, ...]] = ("crop", "flip", "normalize")

    @classmethod
    def usual_model(cls, data: Dataset) -> str:
        return "paper-cnn" if len(data.input_shape) > 1 else "mlp"

    @cached_property
    def training(self) -> Split:
        return self.data.training_splits()[0]

    @property
    def examples(self) -> int:
        return len(self.training)

    def ports_for(self, outputs: tuple[str, ...]) -> Ports:
        *sides, channels = self.data.input_shape
        return Ports((channels, *sides), outputs, self.training.inputs.dtype.name)

    def recipe(self, name: str | None = None) -> Recipe:
        recipe, sides = super().recipe(name), self.data.input_shape[:-1]
        if sides and (name or self.usual_recipe()) in _AUGMENTED_RECIPES:
            # An eighth of the side, in even pixels: 4 for CIFAR, none where a pixel is a stroke.
            return recipe.with_values(crop=min(sides) // 16 * 2, flip=self.data.flips)
        return recipe

    def check(self, recipe: Recipe) -> None:
        sides = self.data.input_shape[:-1]
        if not sides and (recipe.crop or recipe.flip):
            raise NonlinError(
                f"crop and flip need images, but {self.data.name} holds feature vectors."
            )
        if sides and recipe.crop >= min(sides):
            raise NonlinError(
                f"crop={recipe.crop} would shift the {sides[0]}×{sides[1]} images of "
                f"{self.data.name} out of view. It is the largest shift in pixels, not the size "
                "of the result."
            )
        super().check(recipe)

    def prepare(self, model: Model, recipe: Recipe) -> None:
        if recipe.normalize:
            model.standardize_for(self.training.inputs)

    def batches(self, recipe: Recipe, seed: int, epoch: int, count: int) -> Iterator[Batch]:
        return self._training.shuffled(recipe, seed, epoch, count)

    def probe(self) -> Batch:
        """Evenly spaced, so that sorted data gives examples of many kinds."""
        size = min(max(self.examples // _EXAMPLES_PER_PROBE, _SMALLEST_PROBE), _LARGEST_PROBE)
        spaced = np.linspace(0, self.examples - 1, min(size, self.examples))
        return self._training.take(spaced.astype(int))

    def answers(self, model: Model, split: HeldOut) -> tuple[Tensor, Tensor]:
        """The model's answers to a held-out split, and the right ones, on the CPU."""
        examples = self._validation if split == "val" else Examples(self.data.test, self.device)
        given = torch.cat([model(inputs).float() for inputs, _ in examples.in_order()])
        return given.cpu(), examples.targets.cpu()

    @cached_property
    def _training(self) -> Examples:
        return Examples(self.training, self.device)

    @cached_property
    def _validation(self) -> Examples:
        return Examples(self.data.training_splits()[1], self.device)
