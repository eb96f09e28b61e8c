"""The training loop, the same for every task, model and device."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from nonlin.models import ModelSpec
from nonlin.nn import ActivationLike, learned_values
from nonlin.streams import Stream, seeded
from nonlin.study import EpochRecord, Outcome, Recipe, Trial
from nonlin.study.outcome import LayerDiagnostics
from nonlin.tasks import TASKS, Task, TaskData
from nonlin.tasks.predictor import Predictor
from nonlin.tasks.task import Evaluation, HeldOut
from nonlin.training.building import built
from nonlin.training.checkpoint import TrainingLog, resume, save_checkpoint
from nonlin.training.conditions import autocast, clock, conditions
from nonlin.training.diagnostics import diagnose
from nonlin.training.kept import save_model
from nonlin.training.latency import latency_ms
from nonlin.training.noise import own_noise
from nonlin.training.optimizer import Optimizer
from nonlin.training.placing import move_to
from nonlin.training.replay import Replayed
from nonlin.training.step import TrainingStep

# Reading the loss makes a GPU wait, so it is not read at every step.
_STEPS_BETWEEN_CHECKS = 8


class _DivergedError(Exception):
    pass


def train(
    trial: Trial,
    *,
    model: ModelSpec,
    data: TaskData,
    activation: ActivationLike | None = None,
    device: str = "cpu",
    compiled: bool = False,
    checkpoint: Path | None = None,
    checkpoint_seconds: float = 2.0,
    weights: Path | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Outcome:
    """Train and test one network. Divergence is an outcome; exceptions are the caller's.

    `activation` defaults to the trial's formula. The trial resumes from `checkpoint`, and writes
    it after an epoch that leaves `checkpoint_seconds` of work unsaved. The trained model goes to
    `weights`. `on_progress` gets the share of the steps that is done, after every step.
    """
    place = torch.empty(0, device=device).device
    task = TASKS[trial.task](data, model, place)
    with (
        conditions(trial, place),
        seeded(trial.seed, Stream.MEASUREMENT, device=place),
        built(trial, type(task), model, activation, task.ports) as predictor,
    ):
        training = _Training(trial, task, predictor, compiled, on_progress)
        resumed = checkpoint and resume(checkpoint, predictor, training.optimizer)
        log = resumed or TrainingLog(initial_layers=training.diagnose())
        saved_seconds = log.seconds
        try:
            for epoch in range(len(log.epochs) + 1, len(training.epochs) + 1):
                log.epochs.append(training.run_epoch(epoch))
                due = log.seconds - saved_seconds >= checkpoint_seconds
                if checkpoint and due and epoch < len(training.epochs):
                    save_checkpoint(checkpoint, predictor, training.optimizer, log)
                    saved_seconds = log.seconds
            return training.finish(log, weights)
        except _DivergedError as error:
            return log.diverged(str(error))


class _Training:
    def __init__(
        self,
        trial: Trial,
        task: Task[Any, Any],
        model: Predictor,
        compiled: bool,
        on_progress: Callable[[float], None],
    ) -> None:
        assert trial.recipe
        self.trial, self.recipe, self.task, self.model = trial, trial.recipe, task, model
        self.device, self.on_progress = task.device, on_progress
        task.prepare(model, self.recipe)
        move_to(self.device, model, compiled)
        self.optimizer = Optimizer(model, self.recipe)
        self.epochs = self.recipe.epoch_steps(task.examples)
        self.probe = task.probe()
        step = TrainingStep(task, model, self.optimizer, trial)
        self._sums = step.sums
        self._take_step = Replayed(step, step.state) if step.is_repeatable else step

    def run_epoch(self, epoch: int) -> EpochRecord:
        steps = self.epochs[epoch - 1]
        when = f"by step {steps.stop}" if self.recipe.steps else f"in epoch {epoch}"
        with seeded(self.trial.seed, Stream.DROPOUT, epoch, device=self.device):
            started = clock()
            scores = _named("train", self._take_steps(epoch, steps), when)
            scores |= _named("val", self._evaluate("val").scores, when)
            return EpochRecord(
                epoch=epoch,
                step=steps.stop if self.recipe.steps else None,
                scores=scores,
                seconds=clock() - started,
                layers=self.diagnose(),
            )

    def _take_steps(self, epoch: int, steps: range) -> dict[str, float]:
        """Return the means over the epoch's examples; stop early once the loss is not finite."""
        seed, total = self.trial.seed, self.epochs[-1].stop
        batches = self.task.batches(self.recipe, seed, epoch, len(steps))
        schedule = self.optimizer.schedule(steps, total)
        examples = 0
        for value in self._sums.values():
            value.zero_()
        self.model.train()
        with own_noise(self.model, seed, epoch, self.device):
            for step, batch, settings in zip(steps, batches, schedule, strict=True):
                self._take_step(*batch, settings)
                examples += len(batch[0])
                self.on_progress((step + 1) / total)
                if step % _STEPS_BETWEEN_CHECKS == 0 and not math.isfinite(self._sums["loss"]):
                    break
        return {name: value.item() / examples for name, value in self._sums.items()}

    def _evaluate(self, split: HeldOut) -> Evaluation:
        self.model.eval()
        with torch.no_grad(), autocast(self.trial, self.task):
            return self.task.evaluate(self.model, split)

    def diagnose(self) -> tuple[LayerDiagnostics, ...]:
        def summed_loss() -> Tensor:
            # The plain recipe has no label smoothing.
            return self.task.loss(self.model, self.probe, Recipe())["loss"] * len(self.probe[0])

        return diagnose(self.model, summed_loss)

    def finish(self, log: TrainingLog, weights: Path | None) -> Outcome:
        outcome = Outcome(
            status="ok",
            scores={k: v for k, v in log.epochs[-1].scores.items() if k.startswith("val_")},
            train_seconds=log.seconds,
            parameters=sum(parameter.numel() for parameter in self.model.parameters()),
            epochs=tuple(log.epochs),
            initial_layers=log.initial_layers,
            learned=learned_values(self.model.network),
        )
        if self.trial.tuning:
            return outcome
        with seeded(self.trial.seed, Stream.DROPOUT, 0, device=self.device), torch.no_grad():
            test = self._evaluate("test")
            scores = outcome.scores | _named("test", test.scores, "after training")
            picture = self.task.picture(self.model)
        if weights:
            save_model(weights, self.model)
        tested = {
            "scores": scores,
            "predictions": test.predictions,
            "picture": picture,
            "latency_ms": latency_ms(self.model, self.probe[0]),
        }
        return Outcome.model_validate(dict(outcome) | tested)


def _named(split: str, scores: dict[str, float], when: str) -> dict[str, float]:
    for name, value in sorted(scores.items(), key=lambda item: item[0] != "loss"):
        if not math.isfinite(value):
            words = {"train": "training", "val": "validation"}.get(split, split)
            raise _DivergedError(f"The {words} {name.replace('_', ' ')} was {value} {when}.")
    return {f"{split}_{name}": value for name, value in scores.items()}
