"""The headline: the paper's study in nonlin, against Keras and the best-tuned stock PyTorch.

python benchmarks/paper_study.py path/to/python-with-tensorflow

nonlin's figure is the wall time of `nonlin reproduce --seeds 1`, with start-up, validation, tests
and the report. A peer's is only its time for a warm training step, times the study's steps.
PyTorch runs one process a core, and each activation counts at the fastest of four settings.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import harmonic_mean, mean

import numpy as np
from timing import best_of, print_table

import nonlin
from nonlin.kernels.block import WIDTH, Block, block_shape
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.lanes import Lanes
from nonlin.kernels.memory import Pointer
from nonlin.study import Record

STEPS = 3520
DIRECT_FLOP = 6.4e9  # of one step done directly
KERNEL_FLOP = 2.0e9  # in the products that the kernels compute, if no slope is zero
CORES = os.cpu_count() or 1
TORCH_SETTINGS = {
    "float32": [],
    "bfloat16": ["--bf16"],
    "compiled": ["--compile"],
    "compiled bfloat16": ["--compile", "--bf16"],
}


def step_times(command: list[str], copies: int = 1) -> dict[str, float]:
    """Milliseconds a step for the whole machine, by activation, from copies that run at once."""
    running = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(copies)]
    printed = [process.communicate()[0].splitlines() for process in running]
    if any(process.returncode for process in running):
        sys.exit(f"Failed: {command}")
    times = {}
    for lines in zip(*printed, strict=True):
        runs = [json.loads(line) for line in lines]
        times[runs[0]["activation"]] = harmonic_mean(run["ms_per_step"] for run in runs) / copies
    return times


def timed_command(*arguments: str, out: Path) -> tuple[float, list[Record]]:
    started = time.perf_counter()
    command = [sys.executable, "-m", "nonlin", *arguments, "--out", str(out)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - started, list(nonlin.load(out).records)


@Kernel
def _only_multiply(part: Part, numbers: Pointer, depth: Lanes) -> None:
    rows, columns = block_shape(4 * WIDTH)
    block = Block(rows, columns)
    block.add_product([numbers + row for row in range(rows)], 0, numbers, depth >> 62, depth)
    block.store([numbers + (1 + part.number * rows + row) * columns for row in range(rows)])


def peak_flops() -> float:
    """What all cores reach on multiply-adds whose operands never leave the first-level cache."""
    (rows, columns), depth = block_shape(4 * WIDTH), 10**7
    numbers = np.zeros((1 + CORES * rows) * columns, np.float32)
    return (
        2 * CORES * rows * columns * depth / best_of(lambda: _only_multiply(CORES, numbers, depth))
    )


def main() -> None:
    here = Path(__file__).parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has Keras and TensorFlow")
    parser.add_argument("--keras", default=here / "step_times_keras.py", help="another peer")
    parser.add_argument("--torch", default=here / "step_times_torch.py", help="another peer")
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the study")
    arguments = parser.parse_args()

    keras = step_times([arguments.python, arguments.keras, "--steps", "60"])
    with tempfile.TemporaryDirectory() as folder:
        warm_up = ("--seeds=1", "--epochs=1", "--subset=1000")  # compiles the kernels
        timed_command("compare", *keras, *warm_up, out=Path(folder, "warm"))
        out = arguments.out or Path(folder, "study")
        seconds, records = timed_command("reproduce", "--seeds=1", out=out)
    torch_command = [sys.executable, arguments.torch, "--steps", "60", "--threads", "1"]
    stock = {
        name: step_times(torch_command + flags, CORES) for name, flags in TORCH_SETTINGS.items()
    }
    best = {name: min(times[name] for times in stock.values()) for name in keras}

    peers = {"Keras": keras, **stock, "best PyTorch": best}
    rows = [(name, *(times[name] for times in peers.values())) for name in keras]
    means, ours = [mean(times.values()) for times in peers.values()], seconds / len(keras) / STEPS
    rows += [("mean", *means), ("nonlin is faster by", *(ms / 1e3 / ours for ms in means))]
    print_table(("ms a step", *peers), rows)
    peak, memory = peak_flops(), max(record.environment.peak_memory or 0 for record in records)
    trials_an_hour = 3600 / STEPS / ours
    print(
        f"nonlin: {seconds:.0f} s, {ours * 1e3:.2f} ms a step, {trials_an_hour:.0f} trials an hour"
    )
    print(f"Largest worker: {memory / 1e9:.2f} GB. Peak arithmetic: {peak / 1e9:.0f} GFLOP/s")
    for name, flop in (("computed", KERNEL_FLOP), ("counted as if direct", DIRECT_FLOP)):
        print(f"Share of the peak, {name}: {flop / ours / peak:.0%}")


if __name__ == "__main__":
    main()
