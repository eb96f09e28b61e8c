"""A new formula's whole scorecard, beside the time that stock PyTorch needs for the same table.

nonlin's figure is the wall time of `nonlin bench`, from an empty folder to the finished page.

The peer's figure is not a wall time. It is scaled from steps: each function's warm training step
on each part is timed on one core, in eager float32 with a fused optimiser, and multiplied by the
steps of every trial behind the table. Those are all the stored trials and the formula's own,
tuning included. The sum is divided among the cores with no loss, and start-up, validation and tests
are free. SwiGLU is charged at SiLU's step, and narrow_spline as if it learned nothing.

With --best, every function is credited with what compiling and bfloat16 save the typed formula.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import torch
import torch.nn.functional as F
from tasks import STOCK, TYPED, other_modes, stock_step
from timing import as_a_worker, print_table
from torch import Tensor

import nonlin
from nonlin.leaderboard.board import Board, read_boards
from nonlin.models import resolve
from nonlin.tasks import TASKS, load_task_data

TIMED_STEPS = {"images": 15, "text": 20, "table": 300, "field": 100, "pde": 100}
STOCK.update(sigmoid=torch.sigmoid, swiglu=F.silu, relu2=lambda x: F.relu(x).square())


def stock_function(name: str) -> Callable[[Tensor], Tensor]:
    """PyTorch's own where it has one, and else the formula in stock operations."""
    if hasattr(F, name):
        return getattr(F, name)
    code: dict[str, Any] = {}
    exec(nonlin.get(name).code("torch"), code)
    return code[name]


def stock_seconds(board: Board, trials: dict[str, int], best: bool) -> float:
    """The core-seconds of these many trials of each function."""
    trial = board.stored.trial
    assert trial.recipe
    data = load_task_data(board.part.settings["data"], trial.task)
    task = TASKS[trial.task](data, resolve(trial.model))
    timed = trial.recipe.with_values(steps=TIMED_STEPS[board.part.name])
    STOCK.update({name: stock_function(name) for name in trials.keys() - STOCK.keys()})
    steps = trial.recipe.total_steps(task.examples)
    step = {name: stock_step(task, name, timed) for name, count in trials.items() if count}
    others = [stock_step(task, TYPED, timed, **mode) for mode in other_modes(task) if best]
    share = min([step[TYPED], *others]) / step[TYPED]
    return share * steps * sum(trials[name] * step[name] for name in step)


def main() -> None:
    as_a_worker()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", help="only these parts, joined by commas")
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the scorecard")
    parser.add_argument("--best", action="store_true", help="let the peer compile, too")
    arguments = parser.parse_args()
    boards, cores = read_boards(arguments.tasks), joblib.cpu_count()
    torch.set_num_threads(1)
    for board in boards:  # Neither side is charged for a download.
        load_task_data(board.part.settings["data"], board.stored.trial.task)

    with tempfile.TemporaryDirectory() as folder:
        out = arguments.out or Path(folder)
        parts = ",".join(board.part.name for board in boards)
        command = ["bench", TYPED, f"--tasks={parts}", f"--out={out}", "--device=cpu", "--fresh"]
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "nonlin", *command], check=True)
        ours = time.perf_counter() - started
        studies = [nonlin.load(out / board.part.name) for board in boards]

    rows = []
    for board, study in zip(boards, studies, strict=True):
        own = [*study.records, *study.tuning]
        trials = {one.name: len(one.runs) + len(one.tuning) for one in board.stored.functions}
        trials[TYPED] = len(own)
        busy = sum(record.environment.wall_seconds or 0 for record in own)
        stock = stock_seconds(board, trials, arguments.best)
        rows.append((board.part.name, len(own), busy, sum(trials.values()), stock))
    total = [sum(column) for column in list(zip(*rows, strict=True))[1:]]
    header = ("Part", "nonlin's trials", "Worker-seconds", "PyTorch's trials", "Core-seconds")
    print_table(header, [*rows, ("all", *total)])
    theirs, share = total[3] / cores, total[1] / cores / ours
    print(f"nonlin: {ours:.0f} s of wall time on {cores} cores, busy for {share:.0%} of it")
    print(f"PyTorch: {theirs:.0f} s, scaled from steps; {theirs / ours:.1f} times as long")


if __name__ == "__main__":
    main()
