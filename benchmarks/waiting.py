"""How long `nonlin compare` takes from its launch to the end of its first training step.

Each case is a new process, with a cache folder that holds only what the case says.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

from timing import print_table

# The real command, except that it ends when a worker first reports a step.
UNTIL_FIRST_STEP = """
import os
from nonlin.cli.main import main
from nonlin.runner.local import LocalWorker
from nonlin.runner.messages import Progress

def receive(worker, usual=LocalWorker.receive):
    if isinstance(event := usual(worker), Progress):
        os._exit(42)
    return event

LocalWorker.receive = receive
main()
"""
FIRST = "x * tanh(softplus(x))"
UNSEEN = ["x * sigmoid(1.3 * x) + 0.1 * tanh(x)", "x * sigmoid(b*x); b=learn(1)", "gelu"]


def seconds_for(code: str, *arguments: str, cache: str, status: int = 0) -> float:
    started = time.perf_counter()
    ran = subprocess.run(
        [sys.executable, "-c", code, *arguments], env=os.environ | {"NONLIN_CACHE": cache}
    )
    if ran.returncode != status:
        sys.exit(f"The command ended with status {ran.returncode}.")
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only check that this runs")
    quick = parser.parse_args().quick
    data = "digits" if quick else "cifar10"

    with tempfile.TemporaryDirectory() as cache:

        def wait(formula: str) -> float:
            study = ["compare", formula, "--data", data, "--out", f"{cache}/study", "--quiet"]
            return seconds_for(UNTIL_FIRST_STEP, *study, cache=cache, status=42)

        seconds_for(f"import nonlin; nonlin.load_data({data!r})", cache=cache)
        rows = [["No kernel cached at all", wait(FIRST), 10]]
        rows += [
            [f"New: {formula}", wait(formula), 10] for formula in UNSEEN[: 1 if quick else None]
        ]
        rows += [["Cached", min(wait(FIRST) for _ in range(1 if quick else 3)), 3]]
        rows += [["For scale: import torch", seconds_for("import torch", cache=cache), ""]]
    print_table(["Case", "Seconds", "Target"], rows, f"Waiting for the first step on {data}")


if __name__ == "__main__":
    main()
