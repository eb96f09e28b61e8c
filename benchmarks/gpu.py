"""Trials an hour on one CUDA card, for the paper's study and for text, against stock PyTorch.

nonlin's time is that of a whole study, with start-up, validation, tests and the report. A peer is
charged only for its warm training steps, with the batches ready on the card, and with PyTorch's
default of TF32 in convolutions. One peer is a plain loop; the other is compiled and replays graphs.
"""

import argparse
import tempfile
import time
from statistics import mean

import torch
import torch.nn.functional as F
from stock import spline
from tasks import STOCK, TYPED, stock_step
from timing import print_table

import nonlin
from nonlin.models import resolve
from nonlin.runner.devices import describe, devices
from nonlin.tasks import TASKS, load_task_data

STOCK.update(relu=F.relu, spline=spline)
STUDIES = {"cifar10": ["relu", "spline"], "shakespeare": ["gelu", TYPED]}
TIMED_STEPS = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    device, rows = devices(arguments.device)[0], []
    for source, names in STUDIES.items():
        data = load_task_data(source)
        kind = TASKS[data.task]
        task = kind(data, resolve(kind.usual_model(data)), torch.device(device))
        recipe = task.recipe("paper" if source == "cifar10" else None)

        with tempfile.TemporaryDirectory() as folder:
            settings = {"seeds": arguments.seeds, "workers": arguments.workers, "device": device}
            started = time.perf_counter()
            study = nonlin.compare(
                names, source, tune=False, out=folder, progress=False, **settings
            )
            ours = (time.perf_counter() - started) / len(study.records)
        assert all(r.outcome.status == "ok" and not r.outcome.caution for r in study.records)

        timed, steps = recipe.with_values(steps=TIMED_STEPS), recipe.total_steps(task.examples)
        peers = [
            steps * mean(stock_step(task, name, timed, compile_mode=mode) for name in names)
            for mode in (None, "reduce-overhead")
        ]
        rows.append((source, *(3600 / one for one in (ours, *peers)), *(p / ours for p in peers)))
    header = "Trials an hour", "nonlin", "Plain", "Graphed", "Ratio to plain", "To graphed"
    print_table(header, rows, describe(device))


if __name__ == "__main__":
    main()
