"""Predicting numbers from a row of features or an image, scored by RMSE."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nonlin.stats import Metric, metric_named
from nonlin.study import Recipe
from nonlin.tasks.predictor import Ports, ScalingPredictor
from nonlin.tasks.supervised import Supervised
from nonlin.tasks.task import Batch, Evaluation, HeldOut

_MARGIN = 0.005  # of the target's standard deviation


class Regressor(ScalingPredictor):
    """Gives N×outputs values in the data's own units. The network learns them standardised."""

    target_shift: Tensor
    target_scale: Tensor

    def __init__(self, network: nn.Module, ports: Ports, channels_last: bool = False) -> None:
        super().__init__(network, ports, channels_last)
        self.register_buffer("target_shift", torch.zeros(len(ports.outputs)))
        self.register_buffer("target_scale", torch.ones(len(ports.outputs)))

    def network_output(self, examples: Tensor) -> Tensor:
        output = super().network_output(examples)
        # Many networks with a single output drop its axis.
        return output[:, None] if isinstance(output, Tensor) and output.ndim == 1 else output

    def forward(self, examples: Tensor) -> Tensor:
        return self.network_output(examples) * self.target_scale + self.target_shift


class Regression(Supervised[Regressor]):
    name = "regression"
    usual_data = "housing"
    predictor = Regressor
    network_size: ClassVar = {"depth": 3, "width": 256, "dropout": 0.1}

    @property
    def ports(self) -> Ports:
        return self.ports_for(tuple(map(str, range(self.training.targets.shape[1]))))

    def metrics(self) -> tuple[Metric, ...]:
        spread = math.sqrt(self.training.targets.var(0, dtype=np.float64).mean()) or 1.0
        rmse = replace(
            metric_named("rmse"),
            margin=float(f"{_MARGIN * spread:.0e}"),
            diverged=math.sqrt(self.error_of_the_mean()),
        )
        return rmse, metric_named("r2")

    def error_of_the_mean(self) -> float:
        """The squared error of a model that learned nothing but the training data's mean."""
        mean = self.training.targets.mean(0, dtype=np.float64)
        return float(np.square(self.data.test.targets - mean).mean())

    def usual_recipe(self) -> str:
        by_rows = self.model.recipe == "general" and self.ports.kind == "feature vectors"
        return "table" if by_rows else self.model.recipe

    def prepare(self, model: Regressor, recipe: Recipe) -> None:
        super().prepare(model, recipe)
        targets = torch.tensor(self.training.targets, dtype=torch.float64)
        spread, mean = torch.std_mean(targets, 0, correction=0)
        model.target_shift.copy_(mean)
        model.target_scale.copy_(spread.where(spread > 0, 1))

    def loss(self, model: Regressor, batch: Batch, recipe: Recipe) -> dict[str, Tensor]:
        wanted = (batch[1] - model.target_shift) / model.target_scale
        return {"loss": F.mse_loss(model.network_output(batch[0]), wanted)}

    def evaluate(self, model: Regressor, split: HeldOut) -> Evaluation:
        given, wanted = (values.double() for values in self.answers(model, split))
        errors, variances = (given - wanted).square().mean(0), wanted.var(0, correction=0)
        scores = {
            "rmse": errors.mean().sqrt().item(),
            "loss": (errors / model.target_scale.cpu().double().square()).mean().item(),
        }
        if variances.sum() > 0:
            scores["r2"] = 1 - (errors.sum() / variances.sum()).item()
        return Evaluation(scores)
