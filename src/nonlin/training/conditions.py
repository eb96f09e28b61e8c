"""The process-wide settings under which a trial runs, and the clock that times it."""

import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from nonlin.kernels.loading import seconds_compiling
from nonlin.kernels.vector.machine import MULTIPLIES_BFLOAT16
from nonlin.nn.execution import execution, rounded_products
from nonlin.nn.torch_internals import seconds_in_compiler
from nonlin.study.trial import Trial
from nonlin.tasks import Task
from nonlin.tasks.pde import PDE


@contextmanager
def conditions(trial: Trial, device: torch.device) -> Iterator[None]:
    """Set all that a trial's numbers depend on, whatever the caller had set, and restore it."""
    threads, was_flushing = torch.get_num_threads(), sys.float_info.min / 2 == 0
    dtype = torch.get_default_dtype()  # A user's code may change it.
    torch.set_num_threads(trial.torch_threads)
    # Saturated units and Adam's moments decay into subnormal numbers, which are very slow.
    torch.set_flush_denormal(True)
    try:
        with (
            execution(trial.engine),
            rounded_products(_is_mixed(trial)),
            torch.enable_grad(),
            _on_card(trial, device),
        ):
            yield
    finally:
        torch.set_default_dtype(dtype)
        torch.set_flush_denormal(was_flushing)
        torch.set_num_threads(threads)


@contextmanager
def _on_card(trial: Trial, device: torch.device) -> Iterator[None]:
    if device.type != "cuda":
        yield
        return
    # By default cuDNN rounds float32 to TF32, and picks algorithms that differ from run to run.
    with (
        torch.cuda.device(device),
        torch.backends.cudnn.flags(True, deterministic=True, allow_tf32=_is_mixed(trial)),
    ):
        yield


def autocast(trial: Trial, task: Task[Any, Any]) -> AbstractContextManager[object]:
    """Mixed precision is bfloat16, whose range is float32's, so that no loss needs scaling."""
    if _is_mixed(trial) and (task.device.type != "cpu" or _gains_on_cpu(task)):
        return torch.autocast(task.device.type, torch.bfloat16)
    return nullcontext()


def _is_mixed(trial: Trial) -> bool:
    """Equations stay in float32: bfloat16 puts a floor under their errors, which hides the best."""
    return trial.precision == "mixed" and trial.task != PDE.name


def _gains_on_cpu(task: Task[Any, Any]) -> bool:
    """Most processors emulate bfloat16. Built-in models use it in their own kernels."""
    return MULTIPLIES_BFLOAT16 and not task.model.built_in


def clock() -> float:
    """Seconds on a clock that stands still while kernels compile."""
    return time.perf_counter() - seconds_compiling() - seconds_in_compiler()
