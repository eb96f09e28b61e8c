"""An activation applied to values together with their slopes and Laplacian.

A jet is a tensor of [coordinates + 2, rows, channels]: the values, their slope along each
coordinate, and the sum of their second derivatives along the first `curved` coordinates. Carrying
one through a network takes a single pass, where autograd needs one for each derivative.
"""

import torch
from torch import Tensor

from nonlin.formula import Formula
from nonlin.kernels.activation import jets
from nonlin.nn.activation import ActivationModule
from nonlin.nn.functional import activate
from nonlin.nn.kernel_gate import uses_float32_kernels
from nonlin.nn.operation import Gradients, Operation, Outputs


def activate_jet(activation: ActivationModule, jet: Tensor, bias: Tensor, curved: int) -> Tensor:
    """Return the jet of the activation of the values plus `bias`."""
    table = activation.parameter_values()
    if table is None and bias.shape == jet.shape[2:] and uses_float32_kernels(jet, bias):
        return _JetKernels(activation.formula, curved)(jet, bias)
    return _by_chain_rule(activation.formula, table, jet, bias, curved)


def _by_chain_rule(
    formula: Formula, table: Tensor | None, jet: Tensor, bias: Tensor, curved: int
) -> Tensor:
    x, slopes, curvature = jet[0] + bias, jet[1:-1], jet[-1]
    value, first, second = (activate(formula, x, table, order=order) for order in range(3))
    bent = second * slopes[:curved].square().sum(0) + first * curvature
    return torch.cat([value[None], first * slopes, bent[None]])


class _JetKernels(Operation):
    def __init__(self, formula: Formula, curved: int) -> None:
        self.formula, self.curved = formula, curved

    def stock(self, jet: Tensor, bias: Tensor) -> Tensor:
        return _by_chain_rule(self.formula, None, jet, bias, self.curved)

    def forward(self, jet: Tensor, bias: Tensor) -> Outputs:
        out = jet.new_empty(jet.shape)
        jets.forward(self.formula, jet, bias, out, jet.shape, self.curved)
        return (out,)

    def backward(self, upstream: Tensor, jet: Tensor, bias: Tensor) -> Gradients:
        out = jet.new_empty(jet.shape)
        jets.backward(self.formula, jet, bias, upstream, out, jet.shape, self.curved)
        return out, out[0].sum(0)
