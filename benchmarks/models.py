"""Trials per hour of each model, against the same model in stock channels-last float32 PyTorch.

Each trial is one epoch, with validation and test, of a slice of CIFAR-shaped noise, on one core:
that is how both sides train the most trials. Only nonlin augments, diagnoses and measures latency.
Target: a geometric mean of 1.3x for each model, and no trial slower.
"""

import argparse
import ctypes
import platform
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from stock import stock_trial, trial_of
from timing import as_a_worker, geometric_mean, print_table

from nonlin.data import Dataset, load_data
from nonlin.models import resolve
from nonlin.tasks.classification import Classification
from nonlin.training.loop import train

ACTIVATIONS = ("relu", "gelu", "spline")
BATCH = 128
STEPS = {"mlp": 200, "vit": 30, "resnet20": 20, "vgg": 12}


def noise(steps: int) -> Dataset:
    """Splits in CIFAR-10's proportions; the test set is a fifth of its share in five epochs."""
    draws = np.random.default_rng(0)

    def split(count: int) -> tuple[np.ndarray, np.ndarray]:
        return draws.integers(0, 256, (count, 32, 32, 3), np.uint8), np.arange(count) % 10

    return load_data(tuple(split(max(10, steps * BATCH // share)) for share in (1, 9, 22)))


def rivals(activation: str, model: str, data: Dataset) -> list[Callable[[], object]]:
    recipe = Classification(data, resolve(model)).recipe().with_values(epochs=1, batch_size=BATCH)
    return [
        partial(train, trial_of(activation, model, data, recipe), model=resolve(model), data=data),
        partial(stock_trial, activation, model, data, recipe),
    ]


def cpu_seconds(trial: Callable[[], object]) -> float:
    started = time.process_time()
    trial()
    return time.process_time() - started


def keep_freed_memory() -> None:
    """Give both sides the allocator settings of nonlin's workers."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(most_mappings, 0)


def main() -> None:
    as_a_worker()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(STEPS))
    parser.add_argument("--quick", action="store_true", help="two steps with ReLU")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    rows: list[tuple[object, ...]] = []
    for model in arguments.models:
        data, ratios = noise(2 if arguments.quick else STEPS.get(model, 12)), []
        for activation in ACTIVATIONS[:1] if arguments.quick else ACTIVATIONS:
            for warm_up in rivals(activation, model, noise(1)):
                warm_up()
            ours, theirs = map(cpu_seconds, rivals(activation, model, data))
            ratios.append(theirs / ours)
            rows.append((model, activation, ours, theirs, ratios[-1]))
        rows.append((model, "geometric mean", "", "", geometric_mean(ratios)))
    print_table(("model", "activation", "nonlin, s", "PyTorch, s", "ratio"), rows)


if __name__ == "__main__":
    main()
