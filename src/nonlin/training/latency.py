"""Inference time as a deployment sees it: stock PyTorch, with its own activation if it has one."""

import time
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from nonlin.models.activations import sites
from nonlin.nn import ActivationModule
from nonlin.nn.custom import Function
from nonlin.nn.execution import execution
from nonlin.study.outcome import LATENCY_BATCH

_MOST_RUNS = 8
_ENOUGH_SECONDS = 0.05

BY_SPEC: dict[str, Callable[[], nn.Module]] = {
    "gelu": nn.GELU,
    "gelu_tanh": partial(nn.GELU, "tanh"),
    "hard_sigmoid": nn.Hardsigmoid,
    "hard_swish": nn.Hardswish,
    "identity": nn.Identity,
    "log_sigmoid": nn.LogSigmoid,
    "mish": nn.Mish,
    "relu": nn.ReLU,
    "relu6": nn.ReLU6,
    "selu": nn.SELU,
    "sigmoid": nn.Sigmoid,
    "silu": nn.SiLU,
    "sine": partial(Function, torch.sin),
    "softplus": nn.Softplus,
    "softsign": nn.Softsign,
    "swish": nn.SiLU,
    "tanh": nn.Tanh,
    "tanh_shrink": nn.Tanhshrink,
}
# These take the catalogue's parameters, in the catalogue's order.
BY_NAME: dict[str, Callable[..., nn.Module]] = {
    "celu": nn.CELU,
    "elu": nn.ELU,
    "hard_shrink": nn.Hardshrink,
    "hard_tanh": nn.Hardtanh,
    "leaky_relu": nn.LeakyReLU,
    "rrelu": lambda lower, upper: nn.LeakyReLU((lower + upper) / 2),  # Apple's GPU lacks RReLU.
    "soft_shrink": nn.Softshrink,
    "threshold": nn.Threshold,
}


def stock_module(site: nn.Module) -> nn.Module:
    """PyTorch's own module for this activation, or the same one if PyTorch has none."""
    if not isinstance(site, ActivationModule):
        return site
    name, learned = site.activation.name, site.parameter_values()
    if (
        name in ("prelu", "leaky_relu")
        and learned is not None
        and (site.channel_dim == 1 or not site.channels)
    ):
        prelu = nn.PReLU()
        prelu.weight = nn.Parameter(learned[0].detach())
        return prelu
    if name in BY_NAME and learned is None:
        return BY_NAME[name](*site.activation.parameters.values())
    return BY_SPEC.get(site.activation.spec, lambda: site)()


@torch.no_grad()
def latency_ms(model: nn.Module, inputs: Tensor) -> float:
    """The best of a few runs. This replaces the model's activations, so measure it last."""
    for path, site in sites(model).items():
        vars(site).pop("forward", None)  # undoes `compile_formulas`
        model.set_submodule(path, stock_module(site))
    model.eval()
    batch = inputs[torch.arange(LATENCY_BATCH) % len(inputs)]
    runs: list[float] = []
    with execution("reference"):
        # The first run prepares kernels and memory, so there are always two.
        while len(runs) < 2 or (len(runs) < _MOST_RUNS and sum(runs) < _ENOUGH_SECONDS):
            started = time.perf_counter()
            model(batch).cpu()
            runs.append(time.perf_counter() - started)
    return 1000 * min(runs)
