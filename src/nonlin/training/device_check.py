"""A few steps of a trial's network on a device, compared with the same steps on the CPU.

Every run updates its weights with the CPU's gradients, so that the runs cannot drift apart. A
second run on the CPU, with other random numbers and weights changed by a rounding, shows how far
a sound device may differ: deep networks magnify rounding, and some models are always noisy.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from statistics import median_low
from typing import NamedTuple

import torch
from torch import Tensor

from nonlin.models import ModelSpec
from nonlin.nn import ActivationLike
from nonlin.streams import Stream, seeded
from nonlin.study import Trial
from nonlin.tasks import TASKS, TaskData
from nonlin.training.building import built
from nonlin.training.conditions import autocast, conditions
from nonlin.training.diagnostics import as_in_training_without_dropout
from nonlin.training.optimizer import Optimizer
from nonlin.training.placing import move_to

_STEPS = 3
_LARGEST_BATCH = 64
_ROUNDING = {"float32": 2**-22, "mixed": 2**-8}
# A value may be off by a share of its size, and by a multiple of the CPU's own disagreement.
_SHARE = 0.01
_MULTIPLE = 8


class Parts(NamedTuple):
    trial: Trial
    model: ModelSpec
    data: TaskData
    activation: ActivationLike | None


class _Reading(NamedTuple):
    what: str
    step: int
    value: Tensor


class DeviceCheck:
    """Making one runs the CPU's side, so an error there is the trial's own."""

    def __init__(self, parts: Parts) -> None:
        assert parts.trial.recipe
        size = min(parts.trial.recipe.batch_size, _LARGEST_BATCH)
        trial = parts.trial.with_changes(seed=0).with_settings(batch_size=size)
        self._parts = parts._replace(trial=trial)
        self._expected: dict[tuple[str, int], Tensor] = {}
        exact = trial.with_changes(engine="reference", precision="float32")
        for what, step, value in self._readings(exact, "cpu"):
            self._expected[what, step] = value
        rounded = self._errors(self._readings(exact, "cpu", rounding=_ROUNDING[trial.precision]))
        self._allowed = {what: _MULTIPLE * max(errors) for what, errors in rounded.items()}

    def fault(self, device: str, compiled: bool) -> str | None:
        """Say what goes wrong on the device, if anything does."""
        try:
            errors = self._errors(self._readings(self._parts.trial, device, compiled), _SHARE)
        except torch.OutOfMemoryError:
            raise  # That depends on the other trials, and says nothing of the device.
        except Exception as error:
            return headline(error)
        # One step may be far off by chance, as when a unit lands on the other side of a kink.
        wrong = (what for what in errors if median_low(errors[what]) > self._allowed[what])
        return next((f"{what} differs from the CPU's" for what in wrong), None)

    def _errors(self, readings: Iterator[_Reading], share: float = 0) -> dict[str, list[float]]:
        """How far each value is from the CPU's, beyond a share of its size, at each step."""
        errors = defaultdict(list)
        for what, step, value in readings:
            expected = self._expected[what, step].double()
            if math.isfinite(size := expected.norm().item()):
                error = (value - expected).norm().item() - share * size
                errors[what].append(math.inf if math.isnan(error) else error)
        return errors

    def _readings(
        self, trial: Trial, device: str, compiled: bool = False, rounding: float = 0
    ) -> Iterator[_Reading]:
        _, spec, data, activation = self._parts
        recipe = trial.recipe
        assert recipe
        place = torch.empty(0, device=device).device
        task = TASKS[trial.task](data, spec, place)
        with (
            conditions(trial, place),
            seeded(bool(rounding), Stream.MEASUREMENT, device=place),
            built(trial, type(task), spec, activation, task.ports) as model,
        ):
            task.prepare(model, recipe)
            for weights in model.parameters():
                weights.detach().mul_(1 + rounding * torch.randn_like(weights))
            move_to(place, model, compiled)
            optimizer = Optimizer(model, recipe)
            trained = {name: p for name, p in model.network.named_parameters() if p.requires_grad}
            initial = {name: _copy(weights) for name, weights in trained.items()}
            for step, batch in enumerate(task.batches(recipe, trial.seed, 1, _STEPS)):
                with torch.no_grad(), autocast(trial, task):
                    output = model.eval()(batch[0])
                yield _Reading("the output", step, _copy(output))
                with as_in_training_without_dropout(model), autocast(trial, task):
                    loss = task.loss(model, batch, recipe)["loss"]
                torch.autograd.backward(loss)
                yield _Reading("the loss", step, _copy(loss))
                for name, weights in trained.items():
                    if weights.grad is not None:
                        what = f"the gradient of {name}"
                        yield _Reading(what, step, _copy(weights.grad))
                        weights.grad.copy_(self._expected[what, step])
                optimizer.step(step, _STEPS)
            for name, weights in trained.items():
                yield _Reading(f"the update of {name}", 0, _copy(weights) - initial[name])
            # Each device draws its own dropout, so this step need only run.
            with autocast(trial, task):
                loss = task.loss(model.train(), batch, recipe)["loss"]
            torch.autograd.backward(loss)


def headline(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}".rstrip(".: ")


def _copy(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", torch.float32, copy=True)
