"""Nested and quantised tensors, which a function of ordinary tensors can serve too."""

from collections.abc import Callable

import torch
from torch import Tensor

from nonlin.nn.torch_internals import ragged_dim

Function = Callable[[Tensor], Tensor]


def map_nested(function: Function, x: Tensor) -> Tensor:
    """Apply a function that keeps shapes. It is given a batch of one, so dimensions keep places."""
    if x.layout is torch.jagged:
        values = function(x.values()[None])[0]
        return torch.nested.nested_tensor_from_jagged(
            values,
            x.offsets(),  # type: ignore[attr-defined]
            x.lengths(),  # type: ignore[attr-defined]
            jagged_dim=ragged_dim(x),
        )
    return torch.nested.as_nested_tensor([function(one[None])[0] for one in x.unbind()])


def dequantised_call(function: Function, x: Tensor) -> Tensor:
    """function(x). A quantised x is computed on as floats, and the result quantised to fit."""
    if not (isinstance(x, Tensor) and x.is_quantized):
        return function(x)
    # Some processors' int8 products overflow unless the top bit is left unused.
    seven_bits = x.dtype is torch.quint8 and bool((x.int_repr() < 128).all())
    return torch.quantize_per_tensor_dynamic(function(x.dequantize()), x.dtype, seven_bits)
