"""Solving an equation with a physics-informed network, scored against the exact solution."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from nonlin.catalogue import Activation
from nonlin.stats import Metric, metric_named
from nonlin.streams import Stream, generator
from nonlin.study import Picture, Recipe
from nonlin.tasks.equations import EQUATIONS, Equation
from nonlin.tasks.examples import to_device
from nonlin.tasks.jets import jet_by_autograd, jet_through, product_rule
from nonlin.tasks.pictures import grey_map
from nonlin.tasks.predictor import Ports, Predictor
from nonlin.tasks.task import Batch, Evaluation, HeldOut, Task

_TEST_SIDE = 101
_VALIDATION_SIDE = 50
_PROBED_POINTS = 32
_POINTS_PREPARED_AT_ONCE = 16_384


class Solution(Predictor):
    """Takes N×2 points and gives N values. The network sees the points scaled to ±1."""

    centre: Tensor
    reach: Tensor

    def __init__(self, network: nn.Module, ports: Ports, channels_last: bool = False) -> None:
        super().__init__(network, ports, channels_last)
        self.equation = EQUATIONS[ports.outputs[0]]()
        low, high = torch.tensor(self.equation.corners)
        self.register_buffer("centre", (high + low) / 2)
        self.register_buffer("reach", (high - low) / 2)

    def answer(self) -> str:
        return "one value for each point"

    def network_input(self, examples: Tensor) -> Tensor:
        return (examples - self.centre) / self.reach

    def forward(self, examples: Tensor) -> Tensor:
        free = self.network_output(examples)[:, 0]
        return free * self.equation.freedom(examples) + self.equation.fixed(examples)

    def jet(self, points: Tensor, conditions: Tensor) -> Tensor:
        """The value, slopes and Laplacian. `conditions` is what `PDE.batches` gives for them."""
        inputs = points.new_zeros(4, *points.shape)
        inputs[0], inputs[1:3] = self.network_input(points), torch.diag(1 / self.reach)[:, None]
        free = jet_through(self.network, inputs, self.equation.curved)
        if free is None:
            return jet_by_autograd(self, points, self.equation.curved)
        return (conditions[:, :4] * free).sum(1) + conditions[:, 4]


class PDE(Task[Equation, Solution]):
    name = "pde"
    usual_data = "helmholtz"
    usual_baseline = "tanh"
    predictor = Solution
    differentiates_twice = True
    own_settings = ("frequency",)
    tuned = ("frequency",)
    network_size: ClassVar = {"depth": 3, "width": 64, "dropout": 0.0}

    @classmethod
    def usual_model(cls, data: Equation) -> str:
        return "mlp"

    @property
    def ports(self) -> Ports:
        return Ports((2,), (self.data.word,))

    @property
    def examples(self) -> int:
        return 0

    def metrics(self) -> tuple[Metric, ...]:
        return (replace(metric_named("relative_error"), diverged=1.0),)

    def usual_recipe(self) -> str:
        return "pde"

    def why_unfit(self, activation: Activation) -> str | None:
        if activation.is_piecewise_linear:
            return (
                "its second derivative is zero, and the equation is written in second derivatives"
            )
        return None

    def batches(self, recipe: Recipe, seed: int, epoch: int, count: int) -> Iterator[Batch]:
        draws = generator(seed, Stream.ORDER, epoch)
        size = recipe.batch_size
        at_once = max(1, _POINTS_PREPARED_AT_ONCE // size)
        for done in range(0, count, at_once):
            points, conditions = self._points(draws, size * min(at_once, count - done))
            yield from zip(torch.split(points, size), torch.split(conditions, size, 2), strict=True)

    def probe(self) -> Batch:
        return self._points(generator(0, Stream.MEASUREMENT), _PROBED_POINTS)

    def loss(self, model: Solution, batch: Batch, recipe: Recipe) -> dict[str, Tensor]:
        return {"loss": self.data.residual(model.jet(*batch), batch[0]).square().mean()}

    def evaluate(self, model: Solution, split: HeldOut) -> Evaluation:
        errors, exact = self._errors(model, split)
        return Evaluation({"relative_error": (errors.norm() / exact.norm()).item()})

    def picture(self, model: Solution | None = None) -> Picture:
        if model is None:
            return grey_map(self._grid("test")[1], f"The exact solution ({self.data.axes})")
        return grey_map(self._errors(model, "test")[0].abs(), "Absolute error")

    def _errors(self, model: Solution, split: HeldOut) -> tuple[Tensor, Tensor]:
        points, exact = self._grid(split)
        return model(points.to(self.device)).cpu().double().view_as(exact) - exact, exact

    def _grid(self, split: HeldOut) -> tuple[Tensor, Tensor]:
        return _solved_grid(self.data, "val" if self.data.test_hidden else split)

    def _points(self, draws: np.random.Generator, count: int) -> Batch:
        """Points anywhere in the domain, and how the conditions change a network's jet there."""
        equation = self.data
        drawn = draws.uniform(*equation.corners, (count, 2)).astype(np.float32)
        points = to_device(drawn, self.device)
        freedom, fixed = (
            jet_by_autograd(function, points, equation.curved).detach()
            for function in (equation.freedom, equation.fixed)
        )
        return points, torch.cat([product_rule(freedom, equation.curved), fixed[:, None]], 1)


@cache
def _solved_grid(equation: Equation, split: HeldOut) -> tuple[Tensor, Tensor]:
    """A grid's points, and the exact solution as a square. The two grids share no point."""
    if split == "test":
        shares = torch.linspace(0, 1, _TEST_SIDE, dtype=torch.float64)
    else:
        shares = (torch.arange(_VALIDATION_SIDE, dtype=torch.float64) + 0.25) / _VALIDATION_SIDE
    low, high = torch.tensor(equation.corners, dtype=torch.float64)
    points = low + (high - low) * torch.cartesian_prod(shares, shares)
    return points.float(), equation.exact(points).view(len(shares), -1)
