"""A function's value, slopes and Laplacian at many points, as one tensor of [4, points].

The Laplacian sums over the first `curved` of the two coordinates.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from nonlin.models.parts import Flatten
from nonlin.nn import ActivationModule, layers
from nonlin.nn.execution import current_engine
from nonlin.nn.jets import activate_jet
from nonlin.nn.kernel_gate import only_runs
from nonlin.nn.layers.linear import dense
from nonlin.nn.layers.sequential import Scale

_IN_TURN = nn.Sequential.forward.__code__, layers.Sequential.forward.__code__
_DENSE = nn.Linear.forward.__code__, layers.Linear.forward.__code__


def jet_by_autograd(function: Callable[[Tensor], Tensor], points: Tensor, curved: int) -> Tensor:
    points = points.detach().requires_grad_()

    def gradient(values: Tensor) -> Tensor:
        if not values.requires_grad:
            return torch.zeros_like(points.T)
        (found,) = torch.autograd.grad(
            values.sum(), points, create_graph=True, materialize_grads=True
        )
        return found.T

    value = function(points)
    slopes = gradient(value).unbind()
    bends = [gradient(slopes[axis])[axis] for axis in range(curved)]
    return torch.stack([value, *slopes, sum(bends[1:], bends[0])])


def product_rule(factor: Tensor, curved: int) -> Tensor:
    """Return the matrices, [4, 4, points], that take a function's jet to that of a product."""
    rule = torch.diag_embed(factor[0].expand(4, -1).T).permute(1, 2, 0).contiguous()
    rule[:, 0] = factor
    rule[3, 1 : 1 + curved] = 2 * factor[1 : 1 + curved]
    return rule


def jet_through(network: nn.Module, inputs: Tensor, curved: int) -> Tensor | None:
    """Carry a jet of [4, points, features] through dense layers with formulas between them.

    Returns None for any other network, which autograd must then differentiate.
    """
    if current_engine() != "fast" or not only_runs(network, *_IN_TURN):
        return None
    assert isinstance(network, nn.Sequential)
    jet = inputs
    waiting: tuple[Tensor, Tensor] | None = None  # the weight and bias that are yet to be applied
    for layer in network:
        if not waiting and only_runs(layer, *_DENSE) and isinstance(layer, nn.Linear):
            bias = layer.weight.new_zeros(layer.out_features) if layer.bias is None else layer.bias
            waiting = layer.weight, bias
        elif waiting and isinstance(layer, Scale) and only_runs(layer, Scale.forward.__code__):
            waiting = layer(waiting[0]), layer(waiting[1])
        elif waiting and isinstance(layer, ActivationModule) and layer.fusable:
            jet, waiting = activate_jet(layer, dense(jet, waiting[0]), waiting[1], curved), None
        elif not only_runs(layer, Flatten.forward.__code__):
            return None
    if not waiting:
        return jet[..., 0]
    last_weight, last_bias = waiting
    return jet @ last_weight[0] + nn.functional.pad(last_bias[:, None], (0, 0, 0, 3))
