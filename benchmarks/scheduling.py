"""What scheduling and storing a trial costs, in a small study and one ten times as large.

One worker trains a tiny model. Whatever part of the study's time it does not spend inside a
trial is overhead: planning, starting the worker, messages, storage and trials.csv. The final
report is timed apart.
"""

import argparse
import tempfile
import time
from collections.abc import Callable

import numpy as np
from timing import print_table
from torch import nn

import nonlin
from nonlin import report

TARGET_MS = 50


def tiny(activation: Callable[[], nn.Module]) -> nn.Module:
    return nn.Sequential(nn.Linear(4, 4), activation(), nn.Linear(4, 10))


def measure(trials: int) -> list[object]:
    # As many test examples as CIFAR-10, since a prediction for each is stored.
    features = np.random.default_rng(0).normal(size=(10_060, 4)).astype("float32")
    labels = np.arange(len(features)) % 10
    data = nonlin.load_data(((features[:60], labels[:60]), (features[60:], labels[60:])))
    with tempfile.TemporaryDirectory(dir=".") as out:  # On a real disk, as /tmp may not be.

        def study() -> tuple[nonlin.study.Results, float]:
            started = time.perf_counter()
            results = nonlin.compare(
                ["relu", "tanh"], data, tiny, seeds=trials // 2, epochs=1, out=out, workers=1,
                progress=False,
            )  # fmt: skip
            return results, time.perf_counter() - started

        results, whole = study()
        started = time.perf_counter()
        report.write(results)
        reporting = time.perf_counter() - started
        _, again = study()
    inside = sum(record.environment.wall_seconds or 0 for record in results.records)
    overhead = whole - inside - reporting
    return [trials, whole, inside, reporting, 1000 * overhead / trials, again]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only check that this runs")
    sizes = [10] if parser.parse_args().quick else [200, 2000]
    print_table(
        [
            "Trials",
            "Study (s)",
            "In trials (s)",
            "Report (s)",
            "Overhead a trial (ms)",
            "Rerun (s)",
        ],
        [measure(trials) for trials in sizes],
        f"Scheduling and storage; the target is under {TARGET_MS} ms a trial",
    )


if __name__ == "__main__":
    main()
