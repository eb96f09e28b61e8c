"""Timing and printing that the benchmarks share."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nonlin.runner.pool import WORKER_ENVIRONMENT

__all__ = ["as_a_worker", "best_of", "best_of_each", "geometric_mean", "print_table"]


def as_a_worker() -> None:
    """Start this script again on one thread, with the allocator's settings that a trial has."""
    if not WORKER_ENVIRONMENT.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | WORKER_ENVIRONMENT)


def best_of(function: Callable[[], object], *, rounds: int = 5, seconds: float = 0.04) -> float:
    """Seconds a call, in the fastest of several rounds that each last at least `seconds`."""
    return best_of_each([function], rounds=rounds, seconds=seconds)[0]


def best_of_each(
    functions: Sequence[Callable[[], object]], *, rounds: int = 5, seconds: float = 0.04
) -> list[float]:
    """`best_of` for rivals. They take turns, so that a slow spell of the machine hits them all."""
    for function in functions:
        function()  # compiles, and fills caches
    times = [[_one_round(function, seconds) for function in functions] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def _one_round(function: Callable[[], object], seconds: float) -> float:
    calls, started = 0, time.perf_counter()
    while True:
        function()
        calls += 1
        if (elapsed := time.perf_counter() - started) >= seconds:
            return elapsed / calls


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print rows as a Markdown table, with floats to three significant digits."""
    table = Table(box=box.MARKDOWN, title=title or None, title_justify="left")
    for number, name in enumerate(header):
        table.add_column(Text(name), justify="right" if number else "left")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=160).print(table)


def _cell(value: object) -> str:
    if not isinstance(value, float) or value == 0 or not math.isfinite(value):
        return str(value)
    return f"{value:.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"
