"""The training loop, the same for every model and device."""

import math
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

from nonlin.data import Dataset
from nonlin.models.spec import ModelSpec
from nonlin.nn import ActivationLike, learned_values, penalty
from nonlin.study.outcome import EpochRecord, Outcome, Progress
from nonlin.study.trial import Trial
from nonlin.training.activations import compile_formulas, own_noise, sites
from nonlin.training.checkpoint import History, resume, save_checkpoint
from nonlin.training.classifier import Classifier, Task, build
from nonlin.training.conditions import autocast, clock, conditions
from nonlin.training.diagnostics import diagnose, probe_batch
from nonlin.training.evaluation import evaluate
from nonlin.training.examples import Examples
from nonlin.training.latency import latency_ms
from nonlin.training.optimizer import Optimizer
from nonlin.training.streams import Stream, seeded
from nonlin.training.weights import save_model

# Reading the loss makes a GPU wait, so it is not read at every step.
_STEPS_BETWEEN_CHECKS = 8


def train(
    trial: Trial,
    *,
    model: ModelSpec,
    data: Dataset,
    activation: ActivationLike | None = None,
    device: str = "cpu",
    checkpoint: Path | None = None,
    checkpoint_seconds: float = 2.0,
    weights: Path | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Outcome:
    """Train and test one network. Divergence is an outcome; exceptions are the caller's.

    `activation` defaults to the trial's formula. The trial resumes from `checkpoint`, and writes
    it after an epoch that leaves `checkpoint_seconds` of work unsaved. The trained model goes to
    `weights`. `on_progress` is called after every step.
    """
    recipe, place = trial.recipe, torch.empty(0, device=device).device
    with conditions(trial, place), seeded(trial.seed, Stream.MEASUREMENT, device=place):
        classifier = build(trial, model, activation, Task.of(data))
        fit_split, validation_split = data.training_splits()
        if recipe.normalize:
            classifier.standardize_for(fit_split.images)
        classifier.to(place)
        if place.type == "cuda" and trial.engine == "fast":
            compile_formulas(classifier)
        fit, validation = Examples(fit_split, place), Examples(validation_split, place)
        probe = probe_batch(fit)
        optimizer = Optimizer(classifier, recipe)
        resumed = checkpoint and resume(checkpoint, classifier, optimizer)
        history = resumed or History(initial_layers=diagnose(classifier, probe))
        saved_seconds = history.seconds

        for epoch in range(len(history.epochs) + 1, recipe.epochs + 1):
            with seeded(trial.seed, Stream.DROPOUT, epoch, device=place):
                origin = clock() - history.seconds
                train_loss, train_accuracy = _train_epoch(
                    trial, epoch, classifier, optimizer, fit, origin, on_progress
                )
                if not math.isfinite(train_loss):
                    return history.diverged(f"The training loss was {train_loss} in epoch {epoch}.")
                val = evaluate(classifier, validation, trial.precision)
                if not math.isfinite(val.loss):
                    return history.diverged(f"The validation loss was {val.loss} in epoch {epoch}.")
                record = EpochRecord(
                    epoch=epoch,
                    train_loss=train_loss,
                    train_accuracy=train_accuracy,
                    val_loss=val.loss,
                    val_accuracy=val.accuracy,
                    seconds=clock() - origin - history.seconds,
                    layers=diagnose(classifier, probe),
                )
            history.epochs.append(record)
            unsaved = history.seconds - saved_seconds
            if checkpoint and epoch < recipe.epochs and unsaved >= checkpoint_seconds:
                save_checkpoint(checkpoint, classifier, optimizer, history)
                saved_seconds = history.seconds

        outcome = Outcome(
            status="ok",
            val_accuracy=history.epochs[-1].val_accuracy,
            val_loss=history.epochs[-1].val_loss,
            train_seconds=history.seconds,
            parameters=sum(parameter.numel() for parameter in classifier.parameters()),
            epochs=tuple(history.epochs),
            initial_layers=history.initial_layers,
            learned=learned_values(classifier.network),
        )
        if trial.tuning:
            return outcome
        with seeded(trial.seed, Stream.DROPOUT, 0, device=place):
            test = evaluate(classifier, Examples(data.test, place), trial.precision)
        if not math.isfinite(test.loss):
            return history.diverged(f"The test loss was {test.loss}.")
        if weights:
            save_model(weights, classifier)
        return Outcome(
            **outcome.model_dump(exclude_unset=True),
            test_accuracy=test.accuracy,
            test_loss=test.loss,
            test_top5=test.top5,
            predictions=test.predictions.numpy(),
            latency_ms=latency_ms(classifier, validation),
        )


def _train_epoch(
    trial: Trial,
    epoch: int,
    classifier: Classifier,
    optimizer: Optimizer,
    examples: Examples,
    origin: float,
    on_progress: Callable[[Progress], None],
) -> tuple[float, float]:
    """Return the mean loss and accuracy; stop early once the loss is not finite."""
    recipe, device = trial.recipe, examples.device
    per_epoch = recipe.steps_per_epoch(len(examples))
    steps = per_epoch * recipe.epochs
    total_loss = torch.zeros((), device=device)
    correct = torch.zeros((), dtype=torch.int64, device=device)
    batches = examples.shuffled(recipe, trial.seed, epoch)
    activations = nn.ModuleList(sites(classifier).values())
    classifier.train()
    with own_noise(classifier, trial.seed, epoch, device):
        for step, (inputs, labels) in enumerate(batches, start=(epoch - 1) * per_epoch):
            with autocast(trial.precision, device):
                scores = classifier(inputs)
                loss = F.cross_entropy(scores, labels, label_smoothing=recipe.label_smoothing)
            torch.autograd.backward(loss + penalty(activations))
            optimizer.step(step, steps)

            total_loss.add_(loss.detach(), alpha=len(labels))
            correct += (scores.argmax(1) == labels).sum()
            on_progress(Progress(step + 1, steps, epoch, clock() - origin))
            if step % _STEPS_BETWEEN_CHECKS == 0 and not math.isfinite(total_loss):
                break
    return total_loss.item() / len(examples), correct.item() / len(examples)
