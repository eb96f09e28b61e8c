"""The one part of a network that varies, kept from disturbing the parts that must not."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count

import torch
from torch import Tensor, nn

from nonlin.errors import NonlinError
from nonlin.nn import ActivationFactory, ActivationLike, ActivationModule, factory
from nonlin.nn.execution import execution
from nonlin.training.streams import CPU, Stream, seeded

# An attribute, not a list of modules, because some models deep-copy their layers.
_MARK = "_is_under_study"


def trial_factory(activation: ActivationLike, seed: int) -> ActivationFactory:
    """Return a factory whose modules `sites` finds, and which leaves the weights' stream alone."""
    make_plain, numbers = factory(activation), count()

    def make(channels: int | None = None, channel_dim: int = 1) -> nn.Module:
        if isinstance(channels, Tensor):
            raise NonlinError(
                "A model's factory receives a maker of modules, not a function of tensors: "
                "make self.act = activation() in __init__, and call self.act(x) in forward."
            )
        with seeded(seed, Stream.ACTIVATION_WEIGHTS, next(numbers), device=CPU):
            module = make_plain(channels, channel_dim)
        setattr(module, _MARK, True)
        return module

    make.__wrapped__ = make_plain  # type: ignore[attr-defined]
    return make


def sites(network: nn.Module) -> dict[str, nn.Module]:
    """The modules that came from a `trial_factory`, by path."""
    return {path: module for path, module in network.named_modules() if hasattr(module, _MARK)}


@contextmanager
def own_noise(network: nn.Module, seed: int, epoch: int, device: torch.device) -> Iterator[None]:
    """Give activations that may draw random numbers their own, so that dropout's stay the same."""
    calls = count()
    with ExitStack() as hooks, ExitStack() as running:

        def enter(*_: object) -> None:
            stream = seeded(seed, Stream.ACTIVATION_NOISE, epoch, next(calls), device=device)
            running.enter_context(stream)

        for site in sites(network).values():
            if not (isinstance(site, ActivationModule) and site.fusable):
                hooks.enter_context(site.register_forward_pre_hook(enter))
                hooks.enter_context(site.register_forward_hook(lambda *_: running.close()))
        yield


def compile_formulas(network: nn.Module) -> None:
    """Have torch.compile fuse each formula into one kernel each way: the fast engine on CUDA."""
    for site in sites(network).values():
        if isinstance(site, ActivationModule):
            site.forward = torch.compile(site.forward, dynamic=True)  # type: ignore[method-assign]


@torch.no_grad()
def gain(activation: ActivationFactory) -> float:
    """Return 1 / sqrt(E[f(z)²]) for standard normal z, by the midpoint rule.

    Unlike the catalogue's `gain_of`, which reads a formula, this serves any module.
    """
    width = 1 / 1024
    z = (torch.arange(-12, 12, width) + width / 2).view(-1, 1)
    density = torch.exp(-(z.double() ** 2) / 2) / math.sqrt(2 * math.pi)
    with execution("reference"):
        values: Tensor = activation(1).eval()(z)
    factor = (values.double() ** 2 * density * width).sum().rsqrt().item()
    if not 0 < factor < math.inf:
        raise NonlinError("scale_by_gain needs an activation with a finite, positive mean square.")
    return factor
