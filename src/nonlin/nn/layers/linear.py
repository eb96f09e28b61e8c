"""A dense layer whose three products run in the kernels."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from torch import Tensor, nn

from nonlin.kernels.network import matmul, matmul_sparse
from nonlin.nn.execution import may_round_products
from nonlin.nn.kernel_gate import uses_float32_kernels
from nonlin.nn.layers.stock import as_stock
from nonlin.nn.operation import Gradients, Operation

_FEWEST_ROWS = 8  # with fewer, copying the weights into panels does not pay
_LEAST_WORK = 1 << 20
_THIN = 16  # a layer with fewer features takes PyTorch about as long


class Linear(nn.Linear):
    """`torch.nn.Linear`, in the kernels unless its product is small."""

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        if suits_kernels(x, weight, bias):
            return _Dense()(x.contiguous(), weight, bias)
        return as_stock(self, partial(nn.functional.linear, weight=weight, bias=bias), x)


def dense(x: Tensor, weight: Tensor) -> Tensor:
    """`Linear` as a function, without a bias."""
    if suits_kernels(x, weight, None):
        return _Dense()(x.contiguous(), weight, None)
    return nn.functional.linear(x, weight)


def suits_kernels(x: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    if not uses_float32_kernels(x, weight, bias) or weight.ndim != 2:
        return False
    outputs, inputs = weight.shape
    return (
        x.shape[-1:] == (inputs,)
        and x.numel() >= _FEWEST_ROWS * inputs
        and x.numel() // inputs * max(inputs, _THIN) * max(outputs, _THIN) >= _LEAST_WORK
        and (bias is None or bias.shape == (outputs,))
    )


class _Dense(Operation):
    def stock(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return nn.functional.linear(x, weight, bias)

    def forward(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor]:
        return (dense_product(x, weight, bias),)

    def backward(
        self, upstream: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Gradients:
        upstream = upstream.contiguous().view(-1, weight.shape[0])
        for_bias = upstream.sum(0) if self.wanted[2] else None
        return *dense_gradients(upstream, x, weight, self.wanted), for_bias

    def stock_backward(
        self, upstream: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Gradients:
        for_x, for_weight, for_bias = self.wanted
        rows = upstream.reshape(-1, weight.shape[0]) if for_weight or for_bias else upstream
        return (
            upstream @ weight if for_x else None,
            rows.T @ x.reshape(-1, weight.shape[1]) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


def dense_product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """The forward pass in the kernels, for an `Operation`."""
    shape = (*x.shape[:-1], weight.shape[0])
    return _product(x, weight, shape, x.shape[-1], bias=bias, right_transposed=True)


def dense_gradients(
    upstream: Tensor, x: Tensor, weight: Tensor, wanted: Sequence[bool]
) -> Gradients:
    """The gradients of x and the weight, if they are wanted, from a matrix of the output's."""
    (rows, outputs), (for_x, for_weight, *_) = upstream.shape, wanted
    may_skip = matmul_sparse.suits(rows, x.shape[-1], outputs)
    if may_skip and _is_sparse(upstream):
        return (
            _sparse_product(upstream, weight, x.shape) if for_x else None,
            _sparse_product(upstream.T, x, weight.shape) if for_weight else None,
        )
    product = partial(_product, exact=may_skip)  # Both routes must give the same digits.
    return (
        product(upstream, weight, x.shape, outputs) if for_x else None,
        product(upstream, x, weight.shape, rows, left_transposed=True) if for_weight else None,
    )


def _is_sparse(matrix: Tensor) -> bool:
    nonzero = int(np.count_nonzero(matrix.numpy(force=True) != 0))
    return nonzero <= matmul_sparse.MOST_NONZERO * matrix.numel()


def _sparse_product(left: Tensor, right: Tensor, shape: tuple[int, ...]) -> Tensor:
    out, (rows, depth) = left.new_empty(shape), left.shape
    matmul_sparse.multiply(left, right, out, rows, shape[-1], depth)
    return out


def _product(
    left: Tensor,
    right: Tensor,
    shape: tuple[int, ...],
    depth: int,
    *,
    bias: Tensor | None = None,
    left_transposed: bool = False,
    right_transposed: bool = False,
    exact: bool = False,
) -> Tensor:
    out = left.new_empty(shape)
    matmul.multiply(
        left,
        right,
        bias,
        out,
        left.numel() // depth,
        shape[-1],
        depth,
        left_transposed=left_transposed,
        right_transposed=right_transposed,
        may_round=may_round_products() and not exact,
    )
    return out
