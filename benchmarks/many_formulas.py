"""What a search asks: thousands of formulas in one process, each run forward and backward.

It prints the processor time from a formula's text to its gradient, and what has piled up.
"""

import argparse
import gc
import os
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from statistics import median

import psutil
import torch
from timing import as_a_worker, print_table

import nonlin
from nonlin.formula import Node
from nonlin.models import resolve

# Each {} is a constant.
TERMS = [
    "{}*x", "relu(x - {})", "tanh({}*x)", "sigmoid({}*x)", "softplus({}*x)", "erf({}*x)",
    "sin({}*x)", "cos({}*x)", "atan({}*x)", "exp(-{}*x^2)", "max(x, {}*x)", "softsign({}*x)",
    "log(1 + {}*x^2)", "sqrt({} + x^2)", "x/(1 - exp(-{}*x))", "log({} + exp(x))",
]  # fmt: skip
SHAPES = ["x*(A) + {}*(B)", "(A)*(B)", "max(A, B)", "x*tanh(A) + B", "A + {}*x*(B) + C"]


def formulas(variants: int) -> Iterator[tuple[bool, str]]:
    """Each form several times with other constants, and whether it is the form's first time."""
    rng, seen = random.Random(0), set()
    while True:
        form = rng.choice(SHAPES).translate({ord(gap): rng.choice(TERMS) for gap in "ABC"})
        if form not in seen:
            seen.add(form)
            for number in range(variants):
                constants = [round(rng.uniform(0.1, 2), 4) for _ in range(form.count("{}"))]
                yield number == 0, form.format(*constants)


def alone(text: str) -> None:
    nonlin.get(text).module()(torch.randn(1000, requires_grad=True)).sum().backward()


def in_the_cnn(text: str) -> None:
    network = resolve("paper-cnn").build(nonlin.get(text).module, (3, 12, 12), 10)
    network(torch.randn(4, 3, 12, 12)).sum().backward()


def timed(use: Callable[[str], None], text: str, cache: Path) -> tuple[float, bool]:
    """The seconds, and whether anything was compiled."""
    before, started = cache.stat().st_mtime_ns, time.process_time()
    use(text)
    return time.process_time() - started, cache.stat().st_mtime_ns != before


def holdings(cache: Path) -> str:
    gc.collect()
    sizes = [file.stat().st_size for file in cache.iterdir()]
    nodes = sum(type(one) is Node for one in gc.get_objects())
    memory, disk = psutil.Process().memory_info().rss / 1e6, sum(sizes) / 1e6
    return f"{memory:.0f} MB with {nodes} tree nodes; {disk:.1f} MB on disk in {len(sizes)} files"


def main() -> None:
    as_a_worker()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formulas", type=int, default=5000)
    parser.add_argument("--variants", type=int, default=4, help="sets of constants for each form")
    parser.add_argument("--quick", action="store_true", help="check that the script runs")
    args = parser.parse_args()
    count = 8 if args.quick else args.formulas
    runs = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NONLIN_CACHE"], cache = folder, Path(folder, "kernels")
        # What all formulas share: the layers, for rising ones and for others, and the interpreter.
        for text in "tanh(x)", "sin(x)*log(2 + exp(x))":
            in_the_cnn(text)
        for number, (is_new, text) in enumerate(islice(formulas(args.variants), count)):
            use = in_the_cnn if number // args.variants % 10 == 1 else alone
            runs[use.__name__, is_new].append(timed(use, text, cache))
            if (number + 1) % max(count // 10, 4) == 0:
                print(f"After {number + 1}: {holdings(cache)}", flush=True)
    rows = []
    for (name, is_new), results in runs.items():
        seconds = sorted(taken for taken, _ in results)
        title = ("A new form, " if is_new else "Other constants, ") + name.replace("_", " ")
        slow, compiled = sum(s >= 0.3 for s in seconds), sum(was for _, was in results)
        rows.append([title, len(seconds), compiled, median(seconds), seconds[-1], slow])
    print_table(["Case", "Formulas", "Compiled", "Median, s", "Longest, s", "Over 0.3 s"], rows)


if __name__ == "__main__":
    main()
