"""A kernel gets only memory that is as it declared."""

from array import array
from typing import Annotated

import numpy as np
import pytest
import torch

from nonlin.kernels.buffers import BufferMismatch, Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.vector.flow import loop
from nonlin.kernels.vector.lanes import Lanes
from nonlin.kernels.vector.memory import Pointer


@Kernel
def copy(
    part: Part,
    source: Annotated[Pointer, Reads("rows, 3")],
    target: Annotated[Pointer, Writes("rows, 3")],
    rows: Lanes,
):
    for at in loop(0, 3 * rows):
        target[at] = source[at]


def freed():
    tensor = torch.ones(3, 3)[1:]
    tensor.untyped_storage().resize_(0)
    return tensor


def read_only():
    return np.frombuffer(bytes(24), np.float32)


CONVERTIBLE = {
    "transposed": lambda: torch.arange(6.0).view(3, 2).T,
    "expanded": lambda: torch.arange(3.0).expand(2, 3),
    "with gaps": lambda: torch.arange(12.0).view(2, 6)[:, ::2],
    "bfloat16": lambda: torch.arange(6.0).view(2, 3).bfloat16(),
    "negated by a flag": lambda: torch.arange(6.0).view(2, 3)._neg_view(),
}
UNUSABLE = {
    "too small": lambda: torch.ones(5),
    "too large": lambda: torch.ones(7),
    "missing": lambda: None,
    "on another device": lambda: torch.ones(2, 3, device="meta"),
    "zeros without memory": lambda: torch._efficientzerotensor(3, 3)[1:],
    "freed": freed,
    "an array of float64": lambda: np.ones(6),
    "an array with gaps": lambda: np.ones(12, np.float32)[::2],
    "a short array": lambda: array("f", [1]),
}


@pytest.mark.parametrize("make", CONVERTIBLE.values(), ids=CONVERTIBLE)
def test_an_input_is_converted(make):
    target = torch.empty(2, 3)
    copy(1, source=make(), target=target, rows=2)
    assert torch.equal(target, make().float())


@pytest.mark.parametrize("make", UNUSABLE.values(), ids=UNUSABLE)
def test_an_input_that_cannot_be_converted_is_refused(make):
    with pytest.raises(BufferMismatch):
        copy(1, source=make(), target=torch.empty(2, 3), rows=2)


@pytest.mark.parametrize("make", [*CONVERTIBLE.values(), *UNUSABLE.values(), read_only])
def test_an_output_is_never_converted(make):
    with pytest.raises(BufferMismatch):
        copy(1, source=torch.ones(2, 3), target=make(), rows=2)
