"""Fitting a photo as a function from coordinates to colour, scored by PSNR on unseen pixels."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch

from nonlin.stats import Metric, metric_named
from nonlin.study import Picture, Recipe
from nonlin.tasks.pictures import photo
from nonlin.tasks.regression import Regression, Regressor
from nonlin.tasks.task import Evaluation, HeldOut

_LONGEST_SIDE_SHOWN = 256
_PIXELS_PER_BATCH = 4096
_SMALLEST_ERROR = 1e-10  # 100 dB, so that a perfect fit has a finite score


class Field(Regression):
    name = "field"
    usual_data = "china"
    own_settings = ("frequency",)
    tuned = ("frequency",)
    network_size: ClassVar = {"depth": 3, "width": 128, "dropout": 0.0}

    def metrics(self) -> tuple[Metric, ...]:
        return (replace(metric_named("psnr"), diverged=_psnr(self.error_of_the_mean())),)

    def usual_recipe(self) -> str:
        return "field"

    def prepare(self, model: Regressor, recipe: Recipe) -> None:
        model.target_shift.fill_(0.5)

    def evaluate(self, model: Regressor, split: HeldOut) -> Evaluation:
        error = super().evaluate(model, split).scores["loss"]
        return Evaluation({"psnr": _psnr(error), "loss": error})

    def picture(self, model: Regressor | None = None) -> Picture:
        assert self.data.picture
        height, width = self.data.picture
        stride = math.ceil(max(height, width) / _LONGEST_SIDE_SHOWN)
        if model is None:
            return photo(self._whole_photo(height, width)[::stride, ::stride], "The photo")
        rows, columns = (torch.linspace(-1, 1, side)[::stride] for side in (height, width))
        places = torch.cartesian_prod(rows, columns).to(self.device)
        colours = torch.cat([model(some) for some in torch.split(places, _PIXELS_PER_BATCH)])
        return photo(colours.float().view(len(rows), len(columns), -1), "Fitted")

    def _whole_photo(self, height: int, width: int) -> torch.Tensor:
        colours = np.zeros((height, width, len(self.ports.outputs)), np.float32)
        for split in (*self.data.training_splits(), self.data.test):
            rows, columns = np.rint((split.inputs + 1) / 2 * (height - 1, width - 1)).astype(int).T
            colours[rows, columns] = split.targets
        return torch.from_numpy(colours)


def _psnr(squared_error: float) -> float:
    return -10 * math.log10(max(squared_error, _SMALLEST_ERROR))
