"""The headline: the paper's study in nonlin, against Keras and the best-tuned stock PyTorch.

python benchmarks/paper_study.py path/to/python-with-tensorflow

nonlin's figure is the wall time of `nonlin reproduce --seeds 1`, with start-up, validation, tests
and the report. A peer's is only its time for a warm training step, times the study's steps.
PyTorch runs one process a core, and each activation counts at the fastest of its settings.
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

from timing import print_table

import nonlin
from nonlin.kernels.vector.machine import MULTIPLIES_BFLOAT16
from nonlin.study import Record

STEPS = 3520
CORES = os.cpu_count() or 1
TORCH_SETTINGS = {"float32": [], "compiled": ["--compile"]}
if MULTIPLIES_BFLOAT16:  # Other processors emulate it, many times more slowly.
    TORCH_SETTINGS |= {"bfloat16": ["--bf16"], "compiled bfloat16": ["--compile", "--bf16"]}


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
        warm_up = ("--seeds=1", "--epochs=1", "--subset=1000", "--no-tune")  # compiles the kernels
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
    trials_an_hour = 3600 / STEPS / ours
    memory = max(record.environment.peak_memory or 0 for record in records)
    print(
        f"nonlin: {seconds:.0f} s, {ours * 1e3:.2f} ms a step, {trials_an_hour:.0f} trials an hour"
    )
    print(f"Largest worker: {memory / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
