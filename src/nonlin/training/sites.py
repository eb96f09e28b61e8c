"""What training does at each place where the activation under study runs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import count
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

from nonlin.formula import Formula
from nonlin.models.activations import sites
from nonlin.nn import ActivationModule
from nonlin.nn.functional import activate
from nonlin.streams import Stream, seeded

# A formula is compiled for each rank, layout and type of input, with gradients and without.
_MOST_VERSIONS = 64


@contextmanager
def own_noise(network: nn.Module, seed: int, epoch: int, device: torch.device) -> Iterator[None]:
    """Give activations that may draw random numbers their own, so that dropout's stay the same."""
    calls = count()
    with ExitStack() as hooks, ExitStack() as running:

        def enter(*_: object) -> None:
            stream = seeded(seed, Stream.ACTIVATION_NOISE, epoch, next(calls), device=device)
            running.enter_context(stream)

        for site in sites(network).values():
            if not (is_formula(site) or isinstance(site.forward, _Compiled)):
                hooks.enter_context(site.register_forward_pre_hook(enter))
                hooks.enter_context(site.register_forward_hook(lambda *_: running.close()))
        yield


def compile_formulas(network: nn.Module) -> None:
    """Have torch.compile fuse each formula into one kernel each way: the fast engine on CUDA."""
    for site in sites(network).values():
        if is_formula(site):
            site.forward = _Compiled(site)  # type: ignore[method-assign]


def is_formula(site: nn.Module) -> TypeGuard[ActivationModule]:
    return isinstance(site, ActivationModule) and site.fusable and not site.activation.random_slopes


class _Compiled:
    """Learned values are passed as plain tensors: parameters of each size would compile anew."""

    def __init__(self, site: ActivationModule) -> None:
        self._values = site.parameter_values
        self._function = _compiled(site.formula, site.channel_dim)

    def __call__(self, x: Tensor) -> Tensor:
        return self._function(x, self._values())


@cache
def _compiled(formula: Formula, channel_dim: int) -> Callable[[Tensor, Tensor | None], Tensor]:
    def apply(x: Tensor, values: Tensor | None) -> Tensor:
        return activate(formula, x, values, channel_dim)

    apply.__code__ = apply.__code__.replace()  # Versions are counted for each code object.
    config: Any = torch.compiler.config
    config.recompile_limit = max(config.recompile_limit, _MOST_VERSIONS)
    # With fullgraph, what cannot be compiled is an error, and not a silent loss of speed.
    return torch.compile(apply, dynamic=True, fullgraph=True)
