"""Keeping an activation's random numbers apart from those of the rest of the network."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count

import torch
from torch import nn

from nonlin.models.activations import sites
from nonlin.streams import Stream, seeded
from nonlin.training.compiling import is_compiled, is_plain_formula


@contextmanager
def own_noise(network: nn.Module, seed: int, epoch: int, device: torch.device) -> Iterator[None]:
    """Give each activation that may draw random numbers its own stream, apart from dropout's."""
    calls = count()
    with ExitStack() as hooks, ExitStack() as running:

        def enter(*_: object) -> None:
            stream = seeded(seed, Stream.ACTIVATION_NOISE, epoch, next(calls), device=device)
            running.enter_context(stream)

        for site in sites(network).values():
            if not (is_plain_formula(site) or is_compiled(site)):
                hooks.enter_context(site.register_forward_pre_hook(enter))
                hooks.enter_context(site.register_forward_hook(lambda *_: running.close()))
        yield
