"""A peer of paper_study.py: the time of a warm training step in tuned stock PyTorch."""

import argparse
import json
import time

import torch
import torch.nn.functional as F
from stock import stock_network

from nonlin.data import load_data
from nonlin.nn.execution import execution

PAPER = (
    "spline",
    "swish",
    "elu",
    "relu",
    "gelu",
    "softsign",
    "selu",
    "tanh",
    "softplus",
    "sigmoid",
)
UNTIMED_STEPS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--bf16", action="store_true")
    parser.add_argument("--compile", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    data, count = load_data("cifar10"), (UNTIMED_STEPS + arguments.steps) * 64
    images, labels = (
        torch.tensor(data.train.images[:count]),
        torch.tensor(data.train.labels[:count]),
    )

    for name in PAPER:
        torch.compiler.reset()
        network, finished = stock_network(name, "paper-cnn", data), []
        optimizer = torch.optim.Adam(network.parameters(), fused=True)
        if arguments.compile:
            network.compile()
        for pixels, classes in zip(images.split(64), labels.split(64), strict=True):
            with execution("reference"), torch.autocast("cpu", enabled=arguments.bf16):
                loss = F.cross_entropy(network(pixels.movedim(-1, 1) / 255), classes)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            finished.append(time.perf_counter())
        seconds = (finished[-1] - finished[UNTIMED_STEPS - 1]) / arguments.steps
        print(json.dumps({"activation": name, "ms_per_step": seconds * 1e3}), flush=True)


if __name__ == "__main__":
    main()
