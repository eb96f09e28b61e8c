"""What a study adds to each trial, shown on an experiment that does nothing.

All is counted: planning, starting the workers, messages, storage, trials.csv and the report.
"""

import argparse
import tempfile
import time
from collections.abc import Callable

from timing import print_table

import nonlin


def nothing(activation: Callable[[], object], seed: int) -> float:
    activation()
    return 1.0 + seed % 7


def measure(trials: int) -> list[object]:
    with tempfile.TemporaryDirectory(dir=".") as out:  # On a real disk, as /tmp may not be.

        def seconds() -> float:
            started = time.perf_counter()
            settings = {"metric": "loss", "seeds": trials // 2, "out": out, "progress": False}
            nonlin.compare(["relu", "tanh"], experiment=nothing, **settings)
            return time.perf_counter() - started

        whole, again = seconds(), seconds()
    return [trials, whole, 1000 * whole / trials, again]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", type=int, default=[500, 5000])
    rows = [measure(trials) for trials in parser.parse_args().trials]
    print_table(["Trials", "Study (s)", "A trial (ms)", "With all stored (s)"], rows)


if __name__ == "__main__":
    main()
