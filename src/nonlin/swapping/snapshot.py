"""Put a model back as it was, after a trial run or a swap that failed."""

import copy
import random
from collections import OrderedDict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class Snapshot:
    """The class, attributes, children and hooks of every module; not the tensors' contents."""

    def __init__(self, model: nn.Module) -> None:
        self._classes = {module: type(module) for module in model.modules()}
        attributes = [vars(module) for module in self._classes]
        members = [value for each in attributes for value in each.values()]
        containers: list[Any] = [
            c for c in attributes + members if type(c) in (dict, OrderedDict, list, set)
        ]
        self._contents = [(container, copy.copy(container)) for container in containers]
        self._flags = {module: module.training for module in self._classes}

    def restore(self) -> None:
        for module, cls in self._classes.items():
            module.__class__ = cls
        for container, contents in self._contents:
            if isinstance(container, list):
                container[:] = contents
            else:
                container.clear()
                container.update(contents)
        for module, flag in self._flags.items():  # TorchScript keeps it outside __dict__.
            module.training = flag


@contextmanager
def rehearsal(model: nn.Module) -> Iterator[None]:
    """Run a model in evaluation mode, leaving no trace on it or on any random generator."""
    snapshot = Snapshot(model)
    accelerators = {
        weight.device for weight in model.parameters() if weight.device.index is not None
    }
    try:
        with same_random_state(accelerators), torch.inference_mode(False), torch.no_grad():
            for module in model.modules():
                module.training = False
                _work_on_copies(module._buffers)
                _work_on_copies(vars(module))
            yield
    finally:
        snapshot.restore()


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


def _work_on_copies(members: dict[str, Any]) -> None:
    if isinstance(members, dict):  # TorchScript's are out of a snapshot's reach.
        members |= {name: value.clone() for name, value in members.items() if type(value) is Tensor}
