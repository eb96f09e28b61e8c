"""Where a training step of the paper's CNN spends its time, and its share of a core's peak."""

import argparse
import time
from collections import defaultdict
from statistics import median
from typing import Annotated, Any
from unittest.mock import patch

import numpy as np
import torch
from learnable import training_step
from timing import as_a_worker, best_of, print_table

from nonlin.kernels.buffers import Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import WIDTH, Block, block_shape
from nonlin.kernels.vector.flow import loop
from nonlin.kernels.vector.lanes import Lanes
from nonlin.kernels.vector.memory import Pointer

BATCH, PIXELS, TILES, WINDOWS = 64, 30 * 30, 7 * 7, 14 * 14
FIRST, DENSE = BATCH * PIXELS * 27 * 32, BATCH * 12544 * 128
# By kernel: what it does, and the multiply-adds in its products where only dropout makes zeros.
PARTS = {
    "direct.convolve_and_activate": ("First convolution and activation", FIRST),
    "winograd.convolve_and_pool": ("Second convolution to dropout", BATCH * TILES * 36 * 32 * 64),
    "matmul._multiply": ("Dense layer", DENSE),
    "matmul_sparse._multiply": ("Dense layer, backward", DENSE),
    "sparse.pooled_gradients": ("Second convolution, backward", BATCH * WINDOWS * 48 * 288 * 2),
    "direct.activated_gradients": ("First convolution, backward", FIRST),
    "adam._update": ("Adam", 0),
}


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
    (rows, columns), depth = block_shape(4 * WIDTH), 10**7
    numbers = np.zeros((1 + rows) * columns, np.float32)
    return rows * columns * depth / best_of(lambda: _only_multiply(1, numbers, numbers.size, depth))


def seconds_by_kernel(activation: str) -> tuple[dict[str, float], float]:
    """Medians over 100 steps: in each kernel, and in the whole step."""
    step, usual = training_step(activation), Kernel.__call__
    steps: list[dict[str, float]] = []

    def timed(kernel: Kernel, *arguments: Any, **constants: Any) -> None:
        started, body = time.perf_counter(), kernel._body
        usual(kernel, *arguments, **constants)
        name = f"{body.__module__.rpartition('.')[2]}.{body.__name__}"
        steps[-1][name] += time.perf_counter() - started

    with patch.object(Kernel, "__call__", timed):
        for _ in range(100):
            steps.append(defaultdict(float))
            started = time.perf_counter()
            step()
            steps[-1]["whole"] = time.perf_counter() - started
    times = {name: median(one[name] for one in steps) for name in (*PARTS, "whole")}
    return times, times.pop("whole")


def main() -> None:
    as_a_worker()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("activation", nargs="?", default="spline")
    torch.set_flush_denormal(True)
    times, whole = seconds_by_kernel(parser.parse_args().activation)
    peak, products = peak_products(), sum(count for _, count in PARTS.values())
    rows = [
        (title, 1e3 * times[name], 1e3 * count / peak) for name, (title, count) in PARTS.items()
    ]
    rows += [("Python, PyTorch and small layers", 1e3 * (whole - sum(times.values())), 0.0)]
    print_table(("part", "ms", "ms at peak"), [*rows, ("Step", 1e3 * whole, 1e3 * products / peak)])
    print(f"Peak: {2 * peak / 1e9:.0f} GFLOP/s. Share of it: {products / whole / peak:.0%}")


if __name__ == "__main__":
    main()
