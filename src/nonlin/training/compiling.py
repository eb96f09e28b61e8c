"""Having torch.compile fuse each formula into one kernel each way: the fast engine on CUDA."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

from nonlin.formula import Formula
from nonlin.models.activations import sites
from nonlin.nn import ActivationModule
from nonlin.nn.functional import activate

# A formula is compiled for each rank, layout and type of input, with gradients and without.
_MOST_VERSIONS = 64


def compile_formulas(network: nn.Module) -> None:
    for site in sites(network).values():
        if is_plain_formula(site):
            site.forward = _Compiled(site)  # type: ignore[method-assign]


def is_plain_formula(site: nn.Module) -> TypeGuard[ActivationModule]:
    """Whether calling it computes a formula and nothing else: no hook, and no random slopes."""
    return isinstance(site, ActivationModule) and site.fusable and not site.activation.random_slopes


def is_compiled(site: nn.Module) -> bool:
    return isinstance(site.forward, _Compiled)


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
