"""A training step of each task beyond classification, against stock PyTorch, on one core.

Both sides are charged for their training steps alone. The peer is the same network and batches in
stock operations, with a fused optimiser and, for the equation, derivatives by autograd. Its best
is that of float32, bfloat16 and compiled; PyTorch cannot compile the equation's second derivatives.
Against that, nonlin runs in float32 and in mixed precision.
"""

import argparse
import time
from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch
from stock import trial_of, with_stock_dropout
from timing import as_a_worker, geometric_mean, print_table
from torch import Tensor

from nonlin.kernels.vector.machine import MULTIPLIES_BFLOAT16
from nonlin.models import resolve
from nonlin.nn.custom import Function
from nonlin.nn.execution import execution
from nonlin.study import Recipe
from nonlin.tasks import TASKS, Task, load_task_data
from nonlin.training.loop import train

UNTIMED_STEPS = 5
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
# Sizes that no kernel was tuned for: the data, a model and a batch size.
OTHER_SIZES = [
    ("shakespeare", "gpt(depth=2, width=96, heads=3, context=200)", 4),
    ("shakespeare", "gpt(depth=1, width=250, heads=5, context=17)", 31),
    ("housing", "mlp(depth=5, width=77)", 100),
    ("housing", "mlp(depth=2, width=1000)", 32),
    ("china", "mlp(depth=2, width=300)", 500),
    ("burgers", "mlp(depth=6, width=20)", 1000),
]


def our_step(task: Task[Any, Any], activation: str, recipe: Recipe, **settings: str) -> float:
    """The mean over a real trial's steps, except the first few and those after a validation."""
    trial = trial_of(activation, task.model.name, task.data, recipe)
    ends: list[float] = []
    train(
        trial.with_changes(tuning=True, **settings),
        model=task.model,
        data=task.data,
        on_progress=lambda _: ends.append(time.process_time()),
    )
    steps = (step for epoch in recipe.epoch_steps(task.examples) for step in epoch[1:])
    return fmean(ends[step] - ends[step - 1] for step in steps if step >= UNTIMED_STEPS)


def stock_step(
    task: Task[Any, Any],
    activation: str,
    recipe: Recipe,
    *,
    bfloat16: bool = False,
    compile_mode: str | None = None,
) -> float:
    """Seconds a step: the processor's on a CPU, and the wall's on a card."""
    ports, steps, device = task.ports, recipe.steps or 0, task.device
    network = task.model.build(
        lambda *_, **__: Function(STOCK[activation]),
        ports.input_shape,
        len(ports.outputs),
        **task.offered(task.model, ports, recipe),
    )
    network = with_stock_dropout(network).to(memory_format=torch.channels_last)
    model = task.predictor(network, ports, channels_last=True)
    task.prepare(model, recipe)
    optimizer = torch.optim.AdamW(model.to(device).parameters(), recipe.lr, fused=True)
    if compile_mode:
        torch.compiler.reset()
        network.compile(mode=compile_mode, dynamic=False)
    batches = list(task.batches(recipe, 0, 1, steps + UNTIMED_STEPS))
    with execution("reference"):
        for step, batch in enumerate(batches):
            if step == UNTIMED_STEPS:
                started = _now(device)
            optimizer.zero_grad()
            with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
                loss = task.loss(model, batch, recipe)["loss"]
            loss.backward()
            if recipe.clip:
                torch.nn.utils.clip_grad_norm_(model.parameters(), recipe.clip)
            optimizer.step()
    return (_now(device) - started) / steps


def _now(device: torch.device) -> float:
    if device.type == "cpu":
        return time.process_time()
    torch.cuda.synchronize(device)
    return time.perf_counter()


def other_modes(task: Task[Any, Any]) -> list[dict[str, Any]]:
    """A processor without bfloat16 products emulates them, many times more slowly."""
    precisions = (False, True) if MULTIPLIES_BFLOAT16 else (False,)
    compile_modes = (None,) if task.name == "pde" else (None, "default")
    modes = [{"bfloat16": p, "compile_mode": c} for p in precisions for c in compile_modes]
    return modes[1:]


def other_sizes() -> None:
    rows = []
    for source, model, batch_size in OTHER_SIZES:
        data = load_task_data(source)
        task = TASKS[data.task](data, resolve(model))
        steps = 30 if data.task == "text" else 200
        recipe = task.recipe().with_values(steps=steps, batch_size=batch_size)
        ours, plain = our_step(task, "gelu", recipe), stock_step(task, "gelu", recipe)
        mixed = our_step(task, "gelu", recipe, precision="mixed")
        rows.append((source, model, batch_size, 1000 * ours, plain / ours, plain / mixed))
    print_table(("Data", "Model", "Batch", "nonlin, ms", "Ratio to float32", "Mixed"), rows)


def main() -> None:
    as_a_worker()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--other-sizes", action="store_true", help="untuned models, with GELU")
    torch.set_num_threads(1)
    if parser.parse_args().other_sizes:
        other_sizes()
        return
    rows = []
    for source, usual, steps in CASES:
        data = load_task_data(source)
        task = TASKS[data.task](data, resolve(TASKS[data.task].usual_model(data)))
        recipe = task.recipe().with_values(steps=steps)
        for activation in (usual, TYPED):
            ours, plain = our_step(task, activation, recipe), stock_step(task, activation, recipe)
            others = [stock_step(task, activation, recipe, **mode) for mode in other_modes(task)]
            mixed = our_step(task, activation, recipe, precision="mixed")
            best = min([plain, *others])
            times, ratios = (ours, mixed, plain, best), (plain / ours, best / ours, best / mixed)
            rows.append((data.task, activation, *(1000 * one for one in times), *ratios))
    header = "nonlin, ms", "Mixed", "PyTorch", "Its best", "Ratio", "To the best", "Mixed to best"
    print_table(("Task", "Activation", *header), rows)
    for name, some in ("usual", rows[::2]), ("typed", rows[1::2]):
        means = (geometric_mean(row[column] for row in some) for column in (-3, -2, -1))
        print("Geometric means, {}: {:.2f}, {:.2f} and {:.2f}".format(name, *means))


if __name__ == "__main__":
    main()
