"""Loading a text of 100 MB and a table of a million rows, each in a new process.

Targets: under 30 seconds and 1.5 GB for the first start, imports included. Not for Windows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table

from nonlin.files import cache_folder

NUMBER_COLUMNS = 16
# A child inherits its parent's peak memory, so this small process starts the one that loads.
MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-c", sys.argv[1]], check=True, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def write_text(path: Path, size: int) -> None:
    letters = list("abcdefghijklmnopqrstuvwxyz     .,\né’")
    block = "".join(np.random.default_rng(0).choice(letters, 100_000)).encode()
    path.write_bytes(block * (size // len(block)))


def make_table(rows: int) -> pd.DataFrame:
    """An id, numbers of which one has gaps, two columns of text, a date and a target."""
    draws = np.random.default_rng(0)
    table = pd.DataFrame(draws.lognormal(size=(rows, NUMBER_COLUMNS)).round(4)).add_prefix("x")
    return table.assign(
        id=np.arange(rows),
        x0=table.x0.mask(draws.random(rows) < 0.05),
        colour=draws.choice(["red", "green", "blue"], rows),
        town=draws.choice([f"town {number}" for number in range(30)], rows),
        sold=np.datetime64("2020-01-01") + draws.integers(0, 1500, rows),
        price=(table.x1 * table.x2).round(2),
    )


def measure(path: Path, target: str | None) -> list[float]:
    code = f"import nonlin; nonlin.load_data({str(path)!r}, target={target!r})"
    figures = [path.stat().st_size / 1e6]
    for _ in ("first start", "second start"):
        started = time.perf_counter()
        cpu, memory = subprocess.check_output([sys.executable, "-c", MEASURE, code]).split()
        figures += [time.perf_counter() - started, float(cpu), float(memory) / 1e6]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a hundredth of the size")
    scale = 10_000 if parser.parse_args().quick else 1_000_000
    with tempfile.TemporaryDirectory(dir=cache_folder("")) as name:
        os.environ["NONLIN_CACHE"], work = name, Path(name)
        write_text(work / "text.txt", 100 * scale)
        table = make_table(scale)
        table.to_csv(work / "commas.csv", index=False)
        table.to_csv(work / "semicolons.csv", index=False, sep=";", decimal=",")
        table.to_parquet(work / "table.parquet")
        with_gaps = table.assign(
            **{name: x.mask(x > 10) for name, x in table.filter(like="x").items()}
        )
        with_gaps.assign(owner="Owner " + table.id.astype(str)).to_csv(
            work / "gaps.csv", na_rep="NA"
        )
        files = ("commas.csv", "semicolons.csv", "gaps.csv", "table.parquet")
        targets = {"text.txt": None} | dict.fromkeys(files, "price")
        rows = [(file, *measure(work / file, target)) for file, target in targets.items()]
    figures = [f"{start} {each}" for start in ("first", "second") for each in ("s", "CPU s", "MB")]
    print_table(("", "file MB", *figures), rows, f"{scale:,} rows of {table.shape[1]} columns")


if __name__ == "__main__":
    main()
