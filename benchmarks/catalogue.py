"""Time the look-up commands as a user meets them, each in a new process.

`nonlin list` should answer in under half a second, with or without filters.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial

from timing import best_of_each, print_table

COMMANDS = [
    "list",
    "list --monotonic --no-smooth",
    "show gelu",
    "plot relu -o a.png",
    "gallery site",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one round, as a smoke test")
    rounds = 1 if parser.parse_args().quick else 5
    commands = {"python -c 'import numpy'": ["-c", "import numpy"]}
    commands |= {f"nonlin {words}": ["-m", "nonlin", *words.split()] for words in COMMANDS}
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        calls = [partial(run, [sys.executable, *words]) for words in commands.values()]
        times = best_of_each(calls, rounds=rounds)
    rows = [(name, taken, taken / times[0]) for name, taken in zip(commands, times, strict=True)]
    print_table(["Command", "Seconds", "Times NumPy's import"], rows)


if __name__ == "__main__":
    main()
