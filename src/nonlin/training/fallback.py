"""Training in the quickest way that passes a check: compiled, uncompiled, or on the CPU."""

import logging
from typing import Any, NamedTuple

import torch

from nonlin.errors import NonlinError
from nonlin.study import Outcome, Trial
from nonlin.tasks import TASKS
from nonlin.training.device_check import DeviceCheck, Parts, headline
from nonlin.training.loop import train


class _Way(NamedTuple):
    device: str
    compiled: bool = False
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
        where: dict[str, Any] = {"device": way.device, "compiled": way.compiled}
        outcome = train(trial, model=model, data=data, activation=activation, **where, **options)
        return outcome.model_copy(update={"caution": way.caution or outcome.caution}), way.device

    if device == "cpu":
        return run(_Way(device))
    if kind not in _chosen:
        _chosen[kind] = _choose(parts, device)
    way = _chosen[kind]
    try:
        return run(way)
    except Exception as error:  # Each new shape of input may be compiled, and fail, anew.
        if not way.compiled or isinstance(error, NonlinError | OSError | torch.OutOfMemoryError):
            raise
        way = _uncompiled(device, headline(error))
    result = run(way)
    _chosen[kind] = way  # Only now is it clear that the fault was the compiler's.
    return result


def _choose(parts: Parts, device: str) -> _Way:
    check = DeviceCheck(parts)
    if fault := check.fault(device, compiled=False):
        caution = (
            f"The device {device} failed its check with {parts.trial.model_call} ({fault}), "
            "so those trials ran on the CPU."
        )
        logging.getLogger("nonlin").warning(caution)  # Now, since the study will be far slower.
        return _Way("cpu", caution=caution)
    if not _compiles(parts.trial, device):
        return _Way(device)
    fault = check.fault(device, compiled=True)
    return _uncompiled(device, fault) if fault else _Way(device, compiled=True)


def _compiles(trial: Trial, device: str) -> bool:
    wanted = trial.engine == "fast" and device.startswith("cuda")
    return wanted and not TASKS[trial.task].differentiates_twice


def _uncompiled(device: str, fault: str) -> _Way:
    caution = (
        f"Compiling for the card failed ({fault}), so activations ran uncompiled. "
        "That changes their times, and their scores only by rounding."
    )
    return _Way(device, caution=caution)
