"""From the same weights and batches, with dropout off, do 20 steps give Keras's losses?

python benchmarks/keras_fidelity.py path/to/python-with-tensorflow
"""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from stock import trial_of
from timing import print_table

from nonlin.data import Dataset, load_data
from nonlin.models import resolve
from nonlin.study.recipe import PAPER
from nonlin.training.classifier import Classifier, Task, build
from nonlin.training.examples import Batch, Examples
from nonlin.training.optimizer import Optimizer
from nonlin.training.streams import CPU

ACTIVATIONS = ("relu", "spline")
STEPS = 20
TOLERANCE = 1e-3


def untrained(activation: str, data: Dataset) -> Classifier:
    trial = trial_of(activation, "paper-cnn", data, PAPER)
    return build(trial, resolve(trial.model), None, Task.of(data))


def our_losses(classifier: Classifier, batches: list[Batch]) -> list[float]:
    classifier.eval()  # turns dropout off, and nothing else
    optimizer, losses = Optimizer(classifier, PAPER), []
    for step, (images, labels) in enumerate(batches):
        loss = F.cross_entropy(classifier(images), labels)
        loss.backward()
        optimizer.step(step, len(batches))
        losses.append(loss.item())
    return losses


def keras_losses(python: str, start: Classifier, batches: list[Batch]) -> dict[str, list[float]]:
    keras_axes = {1: (0,), 2: (1, 0), 4: (2, 3, 1, 0)}
    weights = [p.detach().permute(keras_axes[p.ndim]).numpy() for p in start.parameters()]
    images, labels = (torch.stack(part).numpy() for part in zip(*batches, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        given = Path(folder) / "given.npz"
        np.savez(given, *weights, images=images, labels=labels)
        command = [
            python,
            str(Path(__file__).with_name("keras_steps.py")),
            str(given),
            *ACTIVATIONS,
        ]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return dict(json.loads(printed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has Keras and TensorFlow")
    parser.add_argument("--quick", action="store_true", help="use digits, not CIFAR-10")
    arguments = parser.parse_args()
    data = load_data("digits" if arguments.quick else "cifar10")
    batches = list(islice(Examples(data.train, CPU).shuffled(PAPER, seed=0, epoch=1), STEPS))

    rows = []
    for name, theirs in keras_losses(arguments.python, untrained("relu", data), batches).items():
        ours = our_losses(untrained(name, data), batches)
        gap = float(np.abs(np.subtract(ours, theirs)).max())
        rows.append((name, f"{ours[-1]:.6f}", f"{theirs[-1]:.6f}", gap))
    print_table(("activation", "last loss", "last loss in Keras", "largest gap"), rows)
    if not all(gap <= TOLERANCE for *_, gap in rows):
        sys.exit(f"A loss differs from Keras's by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
