"""A training step of each task beyond classification, against stock PyTorch, on one core.

Both sides are charged for their training steps alone. The peer is the same network and batches in
stock operations, with a fused optimiser and, for the equation, derivatives by autograd.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import torch
from stock import trial_of, with_stock_dropout
from timing import as_a_worker, geometric_mean, print_table
from torch import Tensor

from nonlin.models import resolve
from nonlin.nn.custom import Function
from nonlin.nn.execution import execution
from nonlin.study import Recipe
from nonlin.tasks import TASKS, Task, load_task_data
from nonlin.training.loop import train

TYPED = "x * tanh(softplus(x)) + 0.1 * sin(x)"
STOCK: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": torch.nn.functional.gelu,
    "sine": torch.sin,
    "tanh": torch.tanh,
    TYPED: lambda x: x * torch.nn.functional.softplus(x).tanh() + 0.1 * x.sin(),
}
# The data, its usual activation, and the steps to time.
CASES = [
    ("shakespeare", "gelu", 40),
    ("housing", "gelu", 600),
    ("china", "sine", 300),
    ("helmholtz", "tanh", 400),
]


def our_step(task: Task[Any, Any], activation: str, recipe: Recipe) -> float:
    """The difference between a trial and one twice as long, which cancels what both do once."""
    seconds = []
    for steps in (10, recipe.steps, 2 * (recipe.steps or 0)):  # The first compiles the kernels.
        trial = trial_of(activation, task.model.name, task.data, recipe.with_values(steps=steps))
        started = time.process_time()
        train(trial.with_changes(tuning=True), model=task.model, data=task.data)
        seconds.append(time.process_time() - started)
    return (seconds[2] - seconds[1]) / (recipe.steps or 1)


def stock_step(task: Task[Any, Any], activation: str, recipe: Recipe) -> float:
    ports, steps = task.ports, recipe.steps or 0
    network = task.model.build(
        lambda *_, **__: Function(STOCK[activation]),
        ports.input_shape,
        len(ports.outputs),
        **task.offered(task.model, ports, recipe),
    )
    model = task.predictor(with_stock_dropout(network), ports)
    task.prepare(model, recipe)
    optimizer = torch.optim.AdamW(model.parameters(), recipe.lr, fused=True)
    batches = list(task.batches(recipe, 0, 1, steps + 10))
    with execution("reference"):
        for step, batch in enumerate(batches):
            if step == 10:
                started = time.process_time()
            optimizer.zero_grad()
            task.loss(model, batch, recipe)["loss"].backward()
            if recipe.clip:
                torch.nn.utils.clip_grad_norm_(model.parameters(), recipe.clip)
            optimizer.step()
    return (time.process_time() - started) / steps


def main() -> None:
    as_a_worker()
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.set_num_threads(1)
    rows, ratios = [], []
    for source, usual, steps in CASES:
        data = load_task_data(source)
        task = TASKS[data.task](data, resolve(TASKS[data.task].usual_model(data)))
        recipe = task.recipe().with_values(steps=steps)
        for activation in (usual, TYPED):
            ours, theirs = (
                1000 * step(task, activation, recipe) for step in (our_step, stock_step)
            )
            ratios.append(theirs / ours)
            rows.append((data.task, activation, ours, theirs, ratios[-1]))
    print_table(("Task", "Activation", "nonlin, ms", "PyTorch, ms", "Ratio"), rows)
    print(f"Geometric mean: {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
