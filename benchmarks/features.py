"""Whole studies with each feature, on sizes that no kernel was tuned for, beside a peer.

Each is timed from an empty folder to its report: as a command, and as a call in a Python that has
imported what it needs. The peer is the same call with `engine="reference"`, which trains in stock
operations, so start-up and the report count on both sides. The last column leaves them out.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from timing import print_table

import nonlin

TYPED = "x * tanh(softplus(x)) + 0.1 * sin(x)"
OWN_CODE = """
import torch
from torch import nn

x = torch.rand(3000, 7)
y = x.sum(1, keepdim=True).sin()

def network(activation, in_channels, outputs):
    layers = nn.Linear(in_channels, 190), activation(190), nn.Linear(190, 190), activation(190)
    return nn.Sequential(*layers, nn.Linear(190, outputs))

def train(activation, steps=300):
    model = network(activation, 7, 1)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    for _ in range(steps):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x[:700]), y[:700]).backward()
        optimizer.step()
    return nn.functional.mse_loss(model(x[700:]), y[700:])
"""
TWO_TRIALS = {"activations": ["gelu", TYPED], "seeds": 1, "tune": False}
ROWS = {"data": "rows.csv", "target": "y", "model": "mlp(depth=3, width=90)", "batch_size": 100}
GPT = {"data": "text.txt", "model": "gpt(depth=2, width=72, heads=3, context=50)", "steps": 150}
FEATURES: dict[str, dict[str, Any]] = {
    "A tiny study": {**ROWS, "steps": 20},
    "Tuning": {**ROWS, "steps": 400, "tune": True},
    "Seeds until decided": {**ROWS, "steps": 200, "seeds": "auto", "max_seeds": 10},
    "A sweep": {**ROWS, "steps": 300, "model": "mlp", "sweep": {"depth": [1, 3, 9]}},
    "A table's classes": {**ROWS, "steps": 2000, "target": "kind"},
    "A large table": {**ROWS, "steps": 600, "data": "large.csv", "batch_size": 1500},
    "A text": GPT,
    "Gates": {**GPT, "activations": ["swiglu", f"gated({TYPED})"]},
    "A photo": {"data": "photo.png", "task": "field", "steps": 400, "batch_size": 3000},
    "One for each layer": {
        "activations": ["sine then relu", "tanh then sine then gelu"],
        "task": "field",
        "model": "mlp(depth=4, width=100)",
        "steps": 400,
    },
    "Burgers": {"data": "burgers", "model": "mlp(depth=5, width=37)", "steps": 400},
    "An own model": {**ROWS, "steps": 1500, "model": "own.py:network"},
    "An own experiment": {"experiment": "own.py:train", "metric": "mse", "tune": None},
}


def write_inputs() -> None:
    draws = np.random.default_rng(0)
    for name, rows in ("rows.csv", 5_003), ("large.csv", 200_003):
        numbers = draws.normal(size=(rows, 13)).round(4)
        words = draws.choice(["north", "south", "west"], (rows, 2))
        header = ",".join([*(f"x{n}" for n in range(12)), "y", "place", "kind"])
        np.savetxt(name, np.hstack([numbers, words]), "%s", ",", header=header, comments="")
    Path("text.txt").write_text("".join(draws.choice(list("etaoin shrdlu.\n"), 300_007)))
    Image.fromarray(draws.integers(0, 256, (311, 457, 3), np.uint8)).save("photo.png")
    Path("own.py").write_text(OWN_CODE)


def as_words(settings: dict[str, Any]) -> list[str]:
    words = []
    for name, value in settings.items():
        if name == "activations":
            words += value
        elif name == "sweep":
            words += [f"--sweep={key}={','.join(map(str, value[key]))}" for key in value]
        elif isinstance(value, bool):
            words.append(f"--{name}" if value else f"--no-{name}")
        elif value is not None:
            words.append(f"--{name.replace('_', '-')}={value}")
    return words


def command_seconds(settings: dict[str, Any]) -> float:
    command = [sys.executable, "-m", "nonlin", "compare", *as_words(settings), "--quiet"]
    started = time.perf_counter()
    subprocess.run([*command, "--out", tempfile.mkdtemp(dir=".")], check=True, capture_output=True)
    return time.perf_counter() - started


def call_seconds(settings: dict[str, Any]) -> tuple[float, float, int]:
    """Return the whole call's time, a trial's mean time in training, and the number of trials."""
    started = time.perf_counter()
    results = nonlin.compare(**settings, out=tempfile.mkdtemp(dir="."), progress=False)
    whole, records = time.perf_counter() - started, [*results.records, *results.tuning]
    assert not results.failed
    return whole, float(np.mean([r.outcome.train_seconds for r in records])), len(records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", default=list(FEATURES))
    names, rows = parser.parse_args().features, []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs()
        call_seconds(TWO_TRIALS | FEATURES["A tiny study"])
        for name in names:
            settings = TWO_TRIALS | FEATURES[name]
            command = command_seconds(settings)
            ours, training, trials = call_seconds(settings)
            theirs, their_training, _ = call_seconds(settings | {"engine": "reference"})
            rows.append((name, trials, command, ours, theirs / ours, their_training / training))
    header = "Feature", "Trials", "Command, s", "Python, s", "Ratio", "In training alone"
    print_table(header, rows)


if __name__ == "__main__":
    main()
