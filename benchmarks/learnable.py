"""What learning the activation adds to a training step of the paper's CNN, on one core."""

import argparse
from collections.abc import Callable

import torch
import torch.nn.functional as F
from timing import as_a_worker, best_of_each, print_table

import nonlin
from nonlin.models.cnn import paper_cnn
from nonlin.nn import penalty
from nonlin.study.recipe import Recipe
from nonlin.training.optimizer import Optimizer

LIMITS = {
    "prelu": 1.25,
    "elu(alpha=learn(1))": 1.25,
    "x * sigmoid(b*x); b=learn(1)": 1.25,
    "x * sigmoid(b*x); b=learn(1, per_channel=True)": 1.25,
    "learnable_spline": 1.25,
    "rational": 1.25,
    "linear_spline": 1.5,
    "cubic_spline": 1.5,
    "cubic_spline(smoothness=0.001, per_channel=True)": 1.5,
}


def training_step(spec: str) -> Callable[[], None]:
    """One step on a batch of noise, with the layers and optimiser that a study uses."""
    torch.manual_seed(0)
    network = paper_cnn(nonlin.get(spec).module, (3, 32, 32), 10)
    optimizer = Optimizer(network, Recipe())
    images, labels = torch.rand(64, 32, 32, 3).permute(0, 3, 1, 2), torch.randint(10, (64,))

    def step() -> None:
        torch.autograd.backward(F.cross_entropy(network(images), labels) + penalty(network))
        optimizer.step(0, 1)

    return step


def main() -> None:
    as_a_worker()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="check that the script runs")
    quick = parser.parse_args().quick
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    specs = ["linear_spline"] if quick else list(LIMITS)
    steps = [training_step(spec) for spec in ["relu", *specs]]
    relu, *times = best_of_each(steps, rounds=1 if quick else 10, seconds=0.2)
    rows = [
        [spec, 1e3 * time, time / relu, LIMITS[spec]]
        for spec, time in zip(specs, times, strict=True)
    ]
    header = ["Activation", "ms a step", "Times ReLU", "Target"]
    print_table(header, [["relu", 1e3 * relu, 1.0, ""], *rows])


if __name__ == "__main__":
    main()
