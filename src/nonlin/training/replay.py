"""A training step makes the same calls each time, so they are recorded once and then replayed."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from nonlin.kernels.threads import thread_count
from nonlin.nn.recording import Action, record

Step = Callable[..., None]
"""It takes tensors, and leaves all its results in tensors that outlive it."""

_STEPS_BEFORE_RECORDING = 2  # They compile kernels, and make whatever is made on first use.


class Replayed:
    """Takes the steps of `step`, with the same results. Inputs of other shapes get the original.

    `state` gives every tensor that a step changes.
    """

    def __init__(self, step: Step, state: Callable[[], Sequence[Tensor]]) -> None:
        self._step, self._state = step, state
        self._inputs: list[Tensor] = []
        self._threads, self._taken = thread_count(), 0
        self._replay: Action | None = None

    def __call__(self, *inputs: Tensor) -> None:
        self._inputs = self._inputs or [torch.empty_like(one) for one in inputs]
        pairs = list(zip(self._inputs, inputs, strict=True))
        if any(fixed.shape != given.shape for fixed, given in pairs):
            self._step(*inputs)
            return
        for fixed, given in pairs:
            fixed.copy_(given)
        self._advance(partial(self._step, *self._inputs))
        self._taken += 1

    def _advance(self, take: Action) -> None:
        if self._threads != thread_count():  # Kernels cut their work to suit the threads.
            self._threads, self._taken, self._replay = thread_count(), 0, None
        if self._taken == _STEPS_BEFORE_RECORDING:
            self._replay = record(take)
        elif self._taken == _STEPS_BEFORE_RECORDING + 1 and self._replay:
            if not self._agree(self._replay, take):
                self._replay = None
        else:
            (self._replay or take)()

    def _agree(self, replay: Action, take: Action) -> bool:
        """Take one step both ways. A recording cannot see what Python does with a result."""
        state = self._state()
        before, random = [tensor.clone() for tensor in state], torch.get_rng_state()
        replay()
        replayed = [tensor.clone() for tensor in state]
        for tensor, value in zip(state, before, strict=True):
            tensor.copy_(value)
        torch.set_rng_state(random)
        take()
        return all(map(torch.equal, state, replayed))
