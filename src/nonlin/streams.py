"""A trial's separate streams of random numbers.

Each is seeded afresh from the trial's seed and the epoch. So no activation can shift another
stream by drawing from its own, and a resumed trial needs no saved generator.
"""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import IntEnum

import numpy as np
import torch

from nonlin.nn.torch_internals import mps_generators

CPU = torch.device("cpu")


class Stream(IntEnum):
    WEIGHTS = 0
    ORDER = 1
    AUGMENTATION = 2
    DROPOUT = 3
    ACTIVATION_WEIGHTS = 4
    ACTIVATION_NOISE = 5
    MEASUREMENT = 6
    IMPORTS = 7


def generator(seed: int, stream: Stream, *position: int) -> np.random.Generator:
    return np.random.default_rng([stream, *position, seed])


def seeded(
    seed: int, stream: Stream, *position: int, device: torch.device = CPU
) -> AbstractContextManager[None]:
    """Point every global generator that a model might use at the stream, in this block."""
    number = int(np.random.SeedSequence([stream, *position, seed]).generate_state(1)[0])
    return global_seed(number, device)


@contextmanager
def global_seed(number: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and PyTorch, and restore them afterwards."""
    generators = [torch.default_generator]
    if device.type == "cuda":
        generators.append(torch.cuda.default_generators[device.index])
    elif device.type == "mps":
        generators += mps_generators()
    states = [source.get_state() for source in generators]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    for source in generators:
        source.manual_seed(number)
    random.seed(number)
    np.random.seed(number)
    try:
        yield
    finally:
        for source, state in zip(generators, states, strict=True):
            source.set_state(state)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
