"""Activations inside compiled code, which can be named but not reached."""

from typing import Any

import torch
from torch import nn

from nonlin.swapping.names import Kind, is_builtin, kind_within, kinds_in_graph
from nonlin.swapping.sites import Role, Site

_NORMALISERS = nn.Softmax | nn.LogSoftmax | nn.Softmin | nn.Softmax2d


def closed_sites(module: nn.Module, path: str) -> list[Site]:
    """The sites in TorchScript, in recurrent layers, and in fused or quantised ones."""
    name = type(module).__name__
    role, obstacle = Role.UNKNOWN, f"built into PyTorch's {name}"
    if isinstance(module, torch.jit.ScriptModule):
        kinds, obstacle = _scripted_kinds(module), "inside TorchScript: swap before scripting"
    elif isinstance(module, nn.RNN | nn.RNNCell):
        kinds = [Kind(module.nonlinearity, squashes=False)]
    elif isinstance(module, nn.RNNBase | nn.RNNCellBase):
        kinds, role = [Kind("sigmoid", squashes=True), Kind("tanh", squashes=True)], Role.GATE
    elif isinstance(module, _NORMALISERS):
        kinds, role = [Kind(name.lower(), squashes=True)], Role.NORMALISER
    else:
        is_fused = is_builtin(type(module)) and not isinstance(module, nn.Sequential)
        kinds = [kind] if is_fused and (kind := kind_within(name)) else []
    return [Site(path, kind, module, role=role, obstacle=obstacle) for kind in kinds]


def _scripted_kinds(module: nn.Module) -> list[Kind]:
    compiled: list[Any] = [part._c for part in module.modules()]
    methods = [part._get_method(name) for part in compiled for name in part._method_names()]
    return kinds_in_graph([method.inlined_graph for method in methods])
