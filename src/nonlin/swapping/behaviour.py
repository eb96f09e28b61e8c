"""Recognise a hand-written activation by what it does to a small tensor."""

import copy
import random
import warnings
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nonlin.swapping import internals
from nonlin.swapping.names import SQUASHING, Kind
from nonlin.swapping.running.snapshot import same_random_state

Elementwise = Callable[[Tensor], Tensor]

_POINTS = (-30, -9, -4.1, -2.3, -1.2, -0.6, -0.1, 0, 0.2, 0.7, 1.3, 2.6, 4.4, 8, 30)
_PLAIN = ["relu", "relu6", "gelu", "silu", "mish", "hardswish", "elu", "selu", "tanhshrink"]
_FAMILIAR: list[tuple[str, Elementwise]] = [
    *((name, getattr(F, name)) for name in [*_PLAIN, *sorted(SQUASHING - {"glu"})]),
    ("gelu", partial(F.gelu, approximate="tanh")),
    ("gelu", lambda x: x * torch.sigmoid(1.702 * x)),
    *(("leaky_relu", partial(F.leaky_relu, negative_slope=slope)) for slope in (0.01, 0.1, 0.2)),
]


def observe_function(function: Elementwise, name: str, channels: int = 2) -> Kind | None:
    """Its kind if the function is element-wise and curved: a familiar one, or else `name`."""
    points = torch.tensor(_POINTS, dtype=torch.float64, device="cpu")
    with same_random_state(), torch.no_grad(), warnings.catch_warnings(action="ignore"):
        for shape in [(channels,), (channels, 2, 2), (channels, 2)]:
            x = points.view(-1, *(1 for _ in shape)).repeat(1, *shape)
            try:
                return _kind(function, x, name)
            except Exception:  # Anyone's code, on a shape that it may not take.
                continue
    return None


def observe_module(module: nn.Module) -> Kind | None:
    """`observe_function` for a module, of which only a throwaway copy is run."""
    channels = max([2, *(tensor.numel() for tensor in (*module.parameters(), *module.buffers()))])
    return observe_function(lambda x: _stand_in(module).forward(x), type(module).__name__, channels)


def _kind(function: Elementwise, x: Tensor, name: str) -> Kind | None:
    given, before = x.clone(), _random_state()
    y = function(given).double()
    if _random_state() != before:  # Stochastic depth looks like a curve when it drops little.
        return None
    if y.shape != x.shape or not y.isfinite().all() or not _is_elementwise(function, x, y):
        return None
    points, curve = x.flatten(1)[:, 0], y.flatten(1)[:, 0]
    chord = torch.lerp(curve[0], curve[-1], (points - points[0]) / (points[-1] - points[0]))
    is_staircase = torch.equal(function(x + 1e-5), function(x + 2e-5))
    if is_staircase or torch.allclose(curve, chord, rtol=1e-2, atol=1e-4):
        return None
    inplace = not torch.equal(given, x)
    for familiar, reference in _FAMILIAR:
        if torch.allclose(curve, reference(points), rtol=1e-4, atol=1e-7):
            return Kind(familiar, familiar in SQUASHING, inplace)
    rectifies = curve[-1] > 3 and curve[points == 0].abs() < 1e-3
    return Kind(name, not rectifies, inplace)


def _random_state() -> object:
    return torch.get_rng_state().numpy().tobytes(), random.getstate()


def _is_elementwise(function: Elementwise, x: Tensor, y: Tensor) -> bool:
    """Whether disturbing half of the inputs leaves the other half of the outputs alone."""
    draws = torch.rand(x.shape, generator=torch.Generator().manual_seed(0), device="cpu")
    spared = draws < 0.5
    disturbed = function(torch.where(spared, x, 2 * x + draws)).double()
    return torch.allclose(disturbed[spared], y[spared], rtol=1e-9, atol=1e-12)


def _stand_in(module: nn.Module) -> nn.Module:
    """A float64 CPU copy in training mode, where dropout and batch statistics show themselves."""
    twin = object.__new__(type(module))
    for name, value in vars(module).items():
        vars(twin)[name] = copy.copy(value) if isinstance(value, list | dict | set) else value
    for tensors in (internals.parameters(twin), internals.buffers(twin), vars(twin)):
        for name, value in tensors.items():
            if isinstance(value, Tensor):
                dtype = torch.float64 if value.is_floating_point() else value.dtype
                tensors[name] = value.detach().to("cpu", dtype, copy=True)
    for name, child in module.named_children():
        internals.children(twin)[name] = _stand_in(child)
    vars(twin).update({name: {} for name in internals.hooks(twin)})
    twin.training = True
    return twin
