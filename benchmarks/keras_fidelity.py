"""From the same weights and batches, with dropout off, do 20 steps give Keras's losses?

python benchmarks/keras_fidelity.py path/to/python-with-tensorflow

Kinks and pooling amplify rounding from step to step. To show how much, the last column compares
Keras with itself after each initial weight is nudged to the next float32. The rows in float64
leave almost no rounding to amplify, so a gap there would be a difference of network or recipe.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from stock import trial_of
from timing import print_table

from nonlin.data import Dataset, load_data
from nonlin.models import resolve
from nonlin.streams import CPU
from nonlin.tasks.classification import Classification
from nonlin.tasks.examples import Examples
from nonlin.tasks.predictor import Predictor
from nonlin.tasks.recipes import RECIPES
from nonlin.tasks.task import Batch
from nonlin.training.building import built
from nonlin.training.optimizer import Optimizer

PAPER = RECIPES["paper"]
ACTIVATIONS = ("relu", "spline")
STEPS = 20


def untrained(activation: str, data: Dataset, seed: int) -> Predictor:
    trial = trial_of(activation, "paper-cnn", data, PAPER).with_changes(seed=seed)
    task = Classification(data, resolve(trial.model))
    with built(trial, Classification, task.model, None, task.ports) as predictor:
        return predictor


def our_losses(classifier: Predictor, batches: list[Batch], dtype: torch.dtype) -> list[float]:
    network = classifier.network.to(dtype).eval()  # turns dropout off, and nothing else
    optimizer, losses = Optimizer(network, PAPER), []
    for step, (images, labels) in enumerate(batches):
        loss = F.cross_entropy(network(images.permute(0, 3, 1, 2).to(dtype) / 255), labels)
        torch.autograd.backward(loss)
        optimizer.step(step, len(batches))
        losses.append(loss.item())
    return losses


def keras_losses(
    python: str, start: Predictor, batches: list[Batch], dtype: str
) -> dict[str, list[list[float]]]:
    """For each activation: the losses from these weights and, in float32, from nudged ones."""
    keras_axes = {1: (0,), 2: (1, 0), 4: (2, 3, 1, 0)}
    weights = [p.detach().permute(keras_axes[p.ndim]).numpy() for p in start.parameters()]
    images, labels = (torch.stack(part).numpy() for part in zip(*batches, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        given, script = Path(folder) / "given.npz", Path(__file__).with_name("keras_steps.py")
        np.savez(given, *weights, images=images, labels=labels)
        command = [python, str(script), str(given), dtype, *ACTIVATIONS]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return dict(json.loads(printed))


def gaps(python: str, data: Dataset, seed: int, dtype: str) -> Iterator[tuple[object, ...]]:
    batches = list(Examples(data.train, CPU).shuffled(PAPER, seed, epoch=1, count=STEPS))
    runs = keras_losses(python, untrained("relu", data, seed), batches, dtype)
    for name, (theirs, *nudged) in runs.items():
        ours = our_losses(untrained(name, data, seed), batches, getattr(torch, dtype))
        found = np.abs(np.subtract(ours, theirs))
        figures = [found[:5].max(), found[:10].max(), found.max()]
        figures += [np.abs(np.subtract(run, theirs)).max() for run in nudged]
        yield dtype, name, seed, *(f"{figure:.1e}" for figure in figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has Keras and TensorFlow")
    parser.add_argument("--seeds", type=int, default=3, help="in float32; float64 takes one")
    parser.add_argument("--quick", action="store_true", help="one seed, on digits")
    arguments = parser.parse_args()
    data = load_data("digits" if arguments.quick else "cifar10")
    runs = [(seed, "float32") for seed in range(1 if arguments.quick else arguments.seeds)]
    rows = [row for run in [*runs, (0, "float64")] for row in gaps(arguments.python, data, *run)]
    header = ("type", "activation", "seed", "5 steps", "10 steps", "20 steps", "Keras nudged")
    print_table(header, sorted(rows), "Largest gap from Keras's loss (target: about 1e-3)")


if __name__ == "__main__":
    main()
