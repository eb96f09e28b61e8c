from typing import Annotated

import numpy as np
import pytest
import torch

from nonlin.kernels.buffers import Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.threads import set_threads
from nonlin.kernels.vector.flow import loop
from nonlin.kernels.vector.lanes import Lanes
from nonlin.kernels.vector.memory import Pointer

SIZE = 1 << 21  # long enough for every thread to win a part


@Kernel
def halve(part: Part, x: Annotated[Pointer, Writes("size")], size: Lanes):
    for at in loop(*part.range(size)):
        x[at] *= 0.5


@pytest.fixture(params=[1, 2, 5], autouse=True)
def threads(request):
    previous = set_threads(request.param)
    yield
    set_threads(previous)


@pytest.fixture(params=[np.asarray, torch.from_numpy])
def as_buffer(request):
    return request.param


@pytest.mark.parametrize("parts", [1, 3, 64])
def test_each_part_is_done_once(as_buffer, parts):
    x = np.ones(SIZE + 3, np.float32)
    halve(parts, as_buffer(x), x.size)
    assert (x == 0.5).all()


def test_every_thread_flushes_subnormals_exactly_when_the_caller_does(as_buffer):
    for flush in (False, True, False):
        x = np.full(SIZE, np.finfo(np.float32).tiny, np.float32)
        flushing = torch.set_flush_denormal(flush) and flush
        try:
            halve(64, as_buffer(x), x.size)
        finally:
            torch.set_flush_denormal(False)
        assert np.count_nonzero(x) == (0 if flushing else SIZE)
