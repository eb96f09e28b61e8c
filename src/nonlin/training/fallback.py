"""Training in the quickest way that passes a check: the fast engine, the reference, or the CPU."""

import logging
from typing import Any, NamedTuple

import torch

from nonlin.errors import NonlinError
from nonlin.nn.execution import Engine
from nonlin.study import Outcome
from nonlin.training.device_check import DeviceCheck, Parts, headline
from nonlin.training.loop import train


class _Way(NamedTuple):
    device: str
    engine: Engine
    caution: str | None = None


_chosen: dict[tuple[str, ...], _Way] = {}
"""This worker's choice for each device and network, which other seeds and rates then share."""


def train_safely(parts: Parts, device: str, **options: Any) -> tuple[Outcome, str]:
    """Return the outcome, and the device that gave it. `options` are those of `train`."""
    trial, model, data, activation = parts
    assert trial.recipe
    network = trial.with_changes(seed=0, tuning=False, recipe=None).key
    kind = device, network, trial.recipe.optimizer

    def run(way: _Way) -> tuple[Outcome, str]:
        given: dict[str, Any] = {"model": model, "data": data, "activation": activation, **options}
        outcome = train(trial.with_changes(engine=way.engine), device=way.device, **given)
        return outcome.model_copy(update={"caution": way.caution or outcome.caution}), way.device

    if device == "cpu":
        return run(_Way(device, trial.engine))
    if kind not in _chosen:
        _chosen[kind] = _choose(parts, device)
    way = _chosen[kind]
    try:
        return run(way)
    except Exception as error:  # The check captures no graph, and sees few shapes of input.
        is_own = isinstance(error, NonlinError | OSError | torch.OutOfMemoryError)
        if is_own or way != _Way(device, "fast"):
            raise
        way = _in_stock_operations(device, headline(error))
    result = run(way)
    _chosen[kind] = way  # Only now is it clear that the fault was the fast engine's.
    return result


def _choose(parts: Parts, device: str) -> _Way:
    check, engine = DeviceCheck(parts), parts.trial.engine
    fault = check.fault(device, engine)
    if not fault:
        return _Way(device, engine)
    if engine == "fast" and not check.fault(device, "reference"):
        return _in_stock_operations(device, fault)
    caution = (
        f"The device {device} failed its check with {parts.trial.model_call} ({fault}), "
        "so those trials ran on the CPU."
    )
    logging.getLogger("nonlin").warning(caution)  # Now, since the study will be far slower.
    return _Way("cpu", engine, caution)


def _in_stock_operations(device: str, fault: str) -> _Way:
    caution = (
        f"The fast engine failed on the card ({fault}), so stock operations ran in its place. "
        "That changes the trials' times, and their scores only by rounding."
    )
    return _Way(device, "reference", caution)
