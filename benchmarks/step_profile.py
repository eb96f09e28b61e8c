"""Where each task's training step spends its time on one core, beside its products at the peak."""

import argparse
import inspect
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from statistics import median
from timeit import repeat
from typing import Annotated, Any
from unittest.mock import patch

import numpy as np
from stock import trial_of
from timing import as_a_worker, print_table

from nonlin.kernels import jit
from nonlin.kernels.buffers import Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import WIDTH, Block, block_shape
from nonlin.kernels.vector.flow import loop
from nonlin.kernels.vector.lanes import Lanes
from nonlin.kernels.vector.memory import Pointer
from nonlin.models import resolve
from nonlin.tasks import TASKS, load_task_data
from nonlin.training.loop import train

# By data: the usual activation, and the steps to time.
CASES = {
    "cifar10": ("spline", 60),
    "shakespeare": ("gelu", 40),
    "housing": ("gelu", 300),
    "china": ("sine", 200),
    "helmholtz": ("tanh", 300),
}
# By kernel: what it does, and its multiply-adds where only the paper's dropout makes zeros.
FIRST = "images * (height - 2) * (width - 2) * 9 * inputs * outputs"
WINDOWS = "images * (height // 2 - 1) * (width // 2 - 1) * inputs * outputs"
SCORES = "sequences * heads * size * tokens * (tokens + 1) / 2"
PARTS = {
    "direct.convolve_and_activate": ("First convolution and activation", FIRST),
    "winograd.convolve_and_pool": ("Second convolution to dropout", f"{WINDOWS} * 36 / 4"),
    "sparse.pooled_gradients": ("Second convolution, backward", f"{WINDOWS} * 2 * 9 * 0.75"),
    "direct.activated_gradients": ("First convolution, backward", FIRST),
    "matmul._multiply": ("Dense products", "rows * columns * depth"),
    "matmul_sparse._multiply": ("Dense products that skip zeros", "rows * columns * depth / 2"),
    "attention.attend": ("Attention", f"2 * {SCORES}"),
    "attention.gradients": ("Attention", f"5 * {SCORES}"),
    "layer_norm.normalise": ("Layer normalisation", "0"),
    "layer_norm.gradients": ("Layer normalisation", "0"),
    "adam._update": ("Adam", "0"),
}
OTHER_KERNELS = "Activations and dropout", "0"


@Kernel
def _only_multiply(
    part: Part, numbers: Annotated[Pointer, Writes("size")], size: Lanes, depth: Lanes
) -> None:
    rows, columns = block_shape(4 * WIDTH)
    block, no_step = Block(rows, columns), depth >> 62  # zero, but the compiler cannot know
    block.add_product([numbers + i for i in range(rows)], no_step, numbers, no_step, loop(0, depth))
    block.store([numbers + (1 + i) * columns for i in range(rows)])


def peak_products() -> float:
    """Multiply-adds a second, where the operands never leave the first-level cache."""
    (rows, columns), depth = block_shape(4 * WIDTH), 10**6
    numbers = np.zeros((1 + rows) * columns, np.float32)
    multiply = partial(_only_multiply, 1, numbers, numbers.size, depth)
    seconds = min(repeat(multiply, timer=time.thread_time, repeat=100, number=1))
    return rows * columns * depth / seconds


class _EnoughError(Exception):
    pass


class Profile:
    """Times a trial's kernels, also when its step is replayed."""

    def __init__(self, steps: int) -> None:
        self.products: dict[str, float] = defaultdict(float)
        self._steps = steps
        self._seconds: list[dict[str, float]] = [defaultdict(float)]
        self._ends: list[float] = []
        self._titles: dict[int, str] = {}  # by the identity of a kernel's machine code
        self._calling: str | None = None

    def take(self, source: str, activation: str) -> None:
        data = load_task_data(source)
        task = TASKS[data.task](data, resolve(TASKS[data.task].usual_model(data)))
        trial = trial_of(activation, task.model.name, data, task.recipe())
        with (
            patch.object(Kernel, "__call__", self._naming(Kernel.__call__)),
            patch.object(jit, "run", self._timing(jit.run)),  # type: ignore[attr-defined]
            suppress(_EnoughError),
        ):
            train(trial, model=task.model, data=data, on_progress=self._end_step)

    def medians(self) -> tuple[dict[str, float], float]:
        """The seconds in each part, and in a whole step."""
        parts = {title: median(one[title] for one in self._seconds) for title in self.products}
        return parts, median(end - start for start, end in pairwise(self._ends))

    def _naming(self, usual: Callable[..., None]) -> Callable[..., None]:
        def call(kernel: Kernel, parts: int, *arguments: Any, **named: Any) -> None:
            body = kernel._body
            name = f"{body.__module__.rpartition('.')[2]}.{body.__name__}"
            self._calling, count = PARTS.get(name, OTHER_KERNELS)
            if len(self._ends) == 1:  # The second step is not yet a replay.
                names = inspect.signature(body).parameters
                given = dict(zip(names, (parts, *arguments), strict=False)) | named
                self.products[self._calling] += eval(count, given)
            usual(kernel, parts, *arguments, **named)
            self._calling = None

        return call

    def _timing(self, usual: Callable[..., None]) -> Callable[..., None]:
        def run(function: object, *arguments: Any) -> None:
            if self._calling:
                self._titles[id(function)] = self._calling
            started = time.thread_time()
            usual(function, *arguments)
            self._seconds[-1][self._titles[id(function)]] += time.thread_time() - started

        return run

    def _end_step(self, _: float) -> None:
        self._ends.append(time.thread_time())
        if len(self._ends) == self._steps:
            raise _EnoughError
        self._seconds.append(defaultdict(float))


def main() -> None:
    as_a_worker()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("activation", nargs="?", help="in place of each task's usual one")
    parser.add_argument("--data", nargs="+", choices=CASES, default=list(CASES))
    options, peak = parser.parse_args(), peak_products()
    print(f"Peak: {2 * peak / 1e9:.0f} GFLOP/s")
    for source in options.data:
        usual, steps = CASES[source]
        profile = Profile(steps)
        profile.take(source, options.activation or usual)
        times, whole = profile.medians()
        rows = [(title, times[title], count / peak) for title, count in profile.products.items()]
        rows.append(("PyTorch, batches and Python", whole - sum(times.values()), 0.0))
        rows.append(("Step", whole, sum(profile.products.values()) / peak))
        in_ms = [(title, 1e3 * taken, 1e3 * least or "") for title, taken, least in rows]
        print_table((f"{source}, {options.activation or usual}", "ms", "ms at peak"), in_ms)


if __name__ == "__main__":
    main()
