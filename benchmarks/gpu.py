"""Trials per hour on one CUDA card for the paper's study, against two stock PyTorch loops.

Targets: 10x the plain loop, and 2x the one that is compiled and replayed from CUDA graphs.
The peers run each activation once after a warm-up; nonlin's time is that of the whole study.
"""

import argparse
import tempfile
import time
from collections.abc import Callable

import torch
from stock import stock_trial
from timing import print_table
from torch import Tensor, nn

import nonlin
from nonlin.data import Dataset
from nonlin.runner.devices import describe, devices
from nonlin.study import Recipe

ACTIVATIONS = [
    "relu", "spline", "sigmoid", "tanh", "elu", "selu", "softplus", "softsign", "swish", "gelu",
]  # fmt: skip


def peer_seconds(name: str, data: Dataset, recipe: Recipe, device: str, compiled: bool) -> float:
    def prepare(network: nn.Module) -> Callable[[Tensor], Tensor]:
        return (
            torch.compile(network, mode="reduce-overhead", dynamic=False) if compiled else network
        )

    torch.compiler.reset()
    stock_trial(name, "paper-cnn", data, recipe.with_values(epochs=1), device, prepare)
    started = time.perf_counter()
    stock_trial(name, "paper-cnn", data, recipe, device, prepare)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0", help="cpu checks the script without a card")
    parser.add_argument("--quick", action="store_true", help="one short trial on digits")
    arguments = parser.parse_args()
    try:
        device = devices(arguments.device)[0]
    except nonlin.NonlinError as error:
        parser.error(str(error))
    names, seeds, epochs = (ACTIVATIONS[:1], 1, 1) if arguments.quick else (ACTIVATIONS, 5, 5)
    data = nonlin.load_data("digits" if arguments.quick else "cifar10")
    recipe = Recipe(epochs=epochs)  # The defaults are the paper's.

    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        settings = {"seeds": seeds, "epochs": epochs, "recipe": "paper", "tune": False}
        nonlin.compare(names, data, "paper-cnn", device=device, out=folder, **settings)
        ours = 3600 * len(names) * seeds / (time.perf_counter() - started)
    rows: list[tuple[object, ...]] = [("nonlin", ours, "", "")]
    for label, compiled, target in [("plain", False, 10), ("compiled, graphed", True, 2)]:
        seconds = sum(peer_seconds(name, data, recipe, device, compiled) for name in names)
        theirs = 3600 * len(names) / seconds
        rows.append((f"PyTorch, {label}", theirs, ours / theirs, target))
    print_table(("loop", "trials an hour", "nonlin's ratio", "target"), rows, describe(device))


if __name__ == "__main__":
    main()
