"""What training does at each place where the activation under study runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import TypeGuard

import torch
from torch import nn

from nonlin.models.activations import sites
from nonlin.nn import ActivationModule
from nonlin.streams import Stream, seeded


@contextmanager
def own_noise(network: nn.Module, seed: int, epoch: int, device: torch.device) -> Iterator[None]:
    """Give activations that may draw random numbers their own, so that dropout's stay the same."""
    calls = count()
    with ExitStack() as hooks, ExitStack() as running:

        def enter(*_: object) -> None:
            stream = seeded(seed, Stream.ACTIVATION_NOISE, epoch, next(calls), device=device)
            running.enter_context(stream)

        for site in sites(network).values():
            if not is_formula(site):
                hooks.enter_context(site.register_forward_pre_hook(enter))
                hooks.enter_context(site.register_forward_hook(lambda *_: running.close()))
        yield


def is_formula(site: nn.Module) -> TypeGuard[ActivationModule]:
    return isinstance(site, ActivationModule) and site.fusable and not site.activation.random_slopes
