"""How much faster one trial alone runs on all cores than on one. Target: 1.6x on two."""

import argparse
import os
import tempfile
import time

from timing import print_table

import nonlin


def seconds(activation: str, epochs: int, workers: int | None) -> tuple[float, float]:
    """Of training, and of the whole study with its start-up and report."""
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        results = nonlin.compare(
            [activation],
            seeds=1,
            tune=False,
            epochs=epochs,
            workers=workers,
            out=out,
            progress=False,
        )
        return results.records[0].outcome.train_seconds, time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("activations", nargs="*", default=["relu", "spline"])
    parser.add_argument("--epochs", type=int, default=1)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.activations:
        alone, shared = (seconds(name, arguments.epochs, workers) for workers in (1, None))
        rows.append((name, alone[0], shared[0], alone[0] / shared[0], alone[1] / shared[1]))
    header = ("activation", "1 core, s", f"{os.cpu_count()} cores, s", "ratio", "with start-up")
    print_table(header, rows, "Training the paper's CNN on CIFAR-10")


if __name__ == "__main__":
    main()
