"""Put a model back as it was, after a rehearsal or a swap that failed."""

import copy
import random
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nonlin.swapping import internals


@contextmanager
def undone_on_error(model: nn.Module) -> Iterator[None]:
    restore = _snapshot(model)
    try:
        yield
    except BaseException:
        restore()
        raise


@contextmanager
def rehearsal(model: nn.Module) -> Iterator[None]:
    """Run a model in evaluation mode, leaving no trace on it or on any random generator."""
    restore = _snapshot(model)
    accelerators = {w.device for w in model.parameters() if w.device.index is not None}
    try:
        with same_random_state(accelerators), torch.inference_mode(False), torch.no_grad():
            for module in model.modules():
                module.training = False
                _work_on_copies(internals.buffers(module))
                _work_on_copies(vars(module))
            yield
    finally:
        restore()


@contextmanager
def same_random_state(accelerators: Collection[torch.device] = ()) -> Iterator[None]:
    """Undo the draws from Python's, NumPy's and PyTorch's global generators."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(accelerators):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _snapshot(model: nn.Module) -> Callable[[], None]:
    """Return a function that restores each module's class, attributes, children and hooks."""
    states = [(module, type(module), module.training) for module in model.modules()]
    attributes = [vars(module) for module in model.modules()]
    members = [value for each in attributes for value in each.values()]
    mutable = (dict, OrderedDict, list, set)
    contents = [(each, copy.copy(each)) for each in attributes + members if type(each) in mutable]

    def restore() -> None:
        for container, items in contents:
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(items)
        for module, cls, training in states:  # TorchScript keeps the flag outside __dict__.
            module.__class__, module.training = cls, training

    return restore


def _work_on_copies(members: dict[str, Any]) -> None:
    if isinstance(members, dict):  # TorchScript's are out of a snapshot's reach.
        members |= {name: value.clone() for name, value in members.items() if type(value) is Tensor}
