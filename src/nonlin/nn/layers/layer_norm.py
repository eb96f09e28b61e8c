"""Layer normalisation over the last dimension, in the kernels."""

from array import array
from dataclasses import dataclass

from torch import Tensor, nn

from nonlin.kernels.network import layer_norm
from nonlin.kernels.network.block import parts_for
from nonlin.nn.kernel_gate import uses_float32_kernels
from nonlin.nn.layers.parts import ELEMENT_WORK, summed_parts
from nonlin.nn.layers.stock import as_stock
from nonlin.nn.operation import Gradients, Operation, Outputs

_FEWEST_ELEMENTS = 1 << 15  # below this, PyTorch's single call is quicker


class LayerNorm(nn.LayerNorm):
    """`torch.nn.LayerNorm`, in the kernels when it has weights and spans one dimension."""

    def forward(self, x: Tensor) -> Tensor:
        weight, bias, shape = self.weight, self.bias, self.normalized_shape
        if (
            uses_float32_kernels(x, weight, bias)
            and weight is not None
            and x.shape[-1:] == weight.shape == shape
            and (bias is None or bias.shape == shape)
            and x.numel() >= _FEWEST_ELEMENTS
        ):
            return _RowNormalisation(self.eps)(x.contiguous(), weight, bias)
        return as_stock(
            self, lambda x: nn.functional.layer_norm(x, shape, weight, bias, self.eps), x
        )


@dataclass
class _RowNormalisation(Operation):
    epsilon: float

    def stock(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return nn.functional.layer_norm(x, weight.shape, weight, bias, self.epsilon)

    def forward(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Outputs:
        rows = x.numel() // len(weight)
        out, statistics = x.new_empty(x.shape), x.new_empty(rows, 2)
        layer_norm.normalise(
            parts_for(x.numel() * ELEMENT_WORK),
            x=x,
            weight=weight,
            bias=bias,
            epsilon=array("f", [self.epsilon]),
            out=out,
            statistics=statistics,
            rows=rows,
            width=len(weight),
            has_bias=bias is not None,
        )
        return out, statistics

    def backward(
        self, upstream: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, statistics: Tensor
    ) -> Gradients:
        parts, width = parts_for(x.numel() * ELEMENT_WORK), len(weight)
        for_x, sums = x.new_empty(x.shape), x.new_empty(parts, 2, width)
        layer_norm.gradients(
            parts, x, weight, statistics, upstream, for_x, sums, len(statistics), width=width
        )
        return for_x, *summed_parts(sums)
