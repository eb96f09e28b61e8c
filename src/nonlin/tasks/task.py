"""What the training loop, and the planning of a study, ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor

from nonlin.catalogue import Activation
from nonlin.errors import NonlinError
from nonlin.models import ModelSpec
from nonlin.stats import Metric
from nonlin.streams import CPU
from nonlin.study import DataSummary, Picture, Recipe
from nonlin.tasks.predictor import Ports, Predictor
from nonlin.tasks.recipes import named_recipe

Batch: TypeAlias = tuple[Tensor, Tensor]
"""What a model is given, and what it should answer."""

HeldOut = Literal["val", "test"]

SPECIAL_SETTINGS = ("crop", "flip", "frequency", "label_smoothing", "normalize")
"""The settings of a recipe that only some tasks have a use for."""


class TaskData(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def task(self) -> str: ...
    @property
    def fingerprint(self) -> str: ...
    @property
    def test_hidden(self) -> bool: ...


class Evaluation(NamedTuple):
    scores: dict[str, float]
    """By name: each of the task's metrics, and "loss"."""
    predictions: np.ndarray | None = None


Data = TypeVar("Data", bound=TaskData)
Model = TypeVar("Model", bound=Predictor)


class Task(ABC, Generic[Data, Model]):
    """One kind of question, about one data set and one model, on one device."""

    name: ClassVar[str]
    usual_data: ClassVar[str]
    usual_baseline: ClassVar[str] = "relu"
    predictor: ClassVar[type[Predictor]]
    """Wraps a network so that it takes and gives what the data holds."""
    differentiates_twice: ClassVar[bool] = False
    """Whether the loss holds derivatives of the model, which `torch.compile` cannot train."""
    own_settings: ClassVar[tuple[str, ...]] = ()
    """Those of `SPECIAL_SETTINGS` that mean something here."""
    tuned: ClassVar[tuple[str, ...]] = ()
    """The settings that are tuned for each activation, besides the learning rate."""
    network_size: ClassVar[Mapping[str, Any]] = {}
    """The arguments that the built-in `mlp` takes here by default."""

    def __init__(self, data: Data, model: ModelSpec, device: torch.device = CPU) -> None:
        self.data, self.model, self.device = data, model, device

    @classmethod
    @abstractmethod
    def usual_model(cls, data: Data) -> str: ...

    @property
    @abstractmethod
    def ports(self) -> Ports: ...

    @property
    @abstractmethod
    def examples(self) -> int:
        """The number of examples in one pass over the training data; 0 if there is no end."""

    @abstractmethod
    def metrics(self) -> tuple[Metric, ...]:
        """Verdicts rest on the first, which must say what a divergence scores."""

    @abstractmethod
    def batches(self, recipe: Recipe, seed: int, epoch: int, count: int) -> Iterator[Batch]:
        """The `count` training batches of an epoch, which depend on nothing but the arguments."""

    @abstractmethod
    def probe(self) -> Batch:
        """A few fixed training examples, for the diagnostics."""

    @abstractmethod
    def loss(self, model: Model, batch: Batch, recipe: Recipe) -> dict[str, Tensor]:
        """A batch's mean "loss", which is minimised, and any other means for the learning curve."""

    @abstractmethod
    def evaluate(self, model: Model, split: HeldOut) -> Evaluation: ...

    def prepare(self, model: Model, recipe: Recipe) -> None:
        """Give a new model what it takes from the training data, such as the scale of inputs."""

    def picture(self, model: Model | None = None) -> Picture | None:
        """Show what a trained model does or, without one, what it should do."""
        return None

    def why_unfit(self, activation: Activation) -> str | None:
        """Say why an activation cannot learn this task at all, if that is so."""
        return None

    def usual_recipe(self) -> str:
        return self.model.recipe

    def recipe(self, name: str | None = None) -> Recipe:
        """Return the named recipe, or else the usual one, fitted to the data."""
        usual = named_recipe(self.usual_recipe(), self.examples)
        plain = Recipe()
        foreign = {key: getattr(plain, key) for key in self._foreign_settings()}
        # A model that has no use for a tuned setting is not given it.
        tuned = {
            key: (self.model.defaults[key] or getattr(usual, key))
            if key in self.model.defaults and key not in self.model.arguments
            else None
            for key in self.tuned
        }
        chosen = named_recipe(name, self.examples) if name else usual
        return chosen.with_values(**foreign, **tuned)

    def _foreign_settings(self) -> list[str]:
        return [name for name in SPECIAL_SETTINGS if name not in self.own_settings]

    def check(self, recipe: Recipe) -> None:
        """Raise `NonlinError` if the model, the data and the recipe do not suit each other."""
        for name in self._foreign_settings():
            if getattr(recipe, name):
                raise NonlinError(f"{name} does not apply to the task {self.name}.")
        for name in self.tuned:
            if getattr(recipe, name) and name not in self.model.defaults:
                raise NonlinError(f"{name} is given, but {self.model.name} has no such argument.")
        if not (self.examples or recipe.steps):
            raise NonlinError(f"{self.data.name} has no epochs. Give the budget as steps.")
        self.model.check(self.ports.kind, self.ports.input_shape, self.data.name, recipe)
        self.model.check_arguments(self.offered(self.model, self.ports, recipe))

    @classmethod
    def offered(cls, model: ModelSpec, ports: Ports, recipe: Recipe) -> dict[str, Any]:
        """What a model is told as it is built, if it has a parameter of that name."""
        offered = dict(cls.network_size) if model.name == "mlp" and model.built_in else {}
        return offered | ({"frequency": recipe.frequency} if recipe.frequency else {})

    def summary(self) -> DataSummary:
        return DataSummary(
            name=self.data.name,
            task=self.name,
            metrics=self.metrics(),
            scored_on="validation" if self.data.test_hidden else "test",
            usual_baseline=self.usual_baseline,
            train_size=self.examples,
            picture=self.picture(),
        )
