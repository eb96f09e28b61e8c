"""Time `nonlin report` on 5,000 stored trials. The aim is under 30 seconds.

The trials are simulated, each with predictions for 10,000 test examples and diagnostics for five
epochs. The time is that of the whole command in a new process: imports, reading, and writing.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import print_table

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from simulated import Study, around

TARGET_SECONDS = 30


def store_study(folder: Path, activations: int, settings: int, seeds: int) -> None:
    study = Study(folder, examples=10_000)
    names = ["relu", *(f"leaky_relu(alpha={n / 100})" for n in range(1, activations))]
    for setting in range(settings):
        for index, name in enumerate(names):
            scores = around(0.68 - index / 2000, seeds, seed=setting * activations + index)
            study.add(name, scores, model=f"model-{setting}", seconds=40 + index % 7)
    study.store()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--activations", type=int, default=50)
    parser.add_argument("--settings", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    options = parser.parse_args()
    shape = (3, 1, 2) if options.quick else (options.activations, options.settings, options.seeds)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        store_study(folder, *shape)
        started = time.perf_counter()
        command = [sys.executable, "-m", "nonlin", "report", scratch]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - started
        megabytes = (folder / "report.html").stat().st_size / 1e6

    header = ["Trials", "Activations", "Settings", "Seeds", "Seconds", "Target", "Report (MB)"]
    trials = shape[0] * shape[1] * shape[2]
    print_table(header, [[trials, *shape, seconds, TARGET_SECONDS, megabytes]])


if __name__ == "__main__":
    main()
