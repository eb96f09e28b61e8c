"""The transforms of Winograd's F(4×4, 3×3), which convolves with 36 products instead of 144.

A tile of output is from_products(to_factors(input) * FILTER_TRANSFORM · filter). The points of
interpolation are 0, ±A, ±B and infinity: these round less than the usual ±1 and ±2.
"""

from collections.abc import Callable, Sequence

import numpy as np

from nonlin.kernels.vector.lanes import Lanes, fma

A, B = 0.625, 1.5
Square = Sequence[Sequence[Lanes]]

_POINTS = (0, A, -A, B, -B)
_ONE_AXIS = np.array(
    [np.array([1, p, p * p]) / np.prod([p - q for q in _POINTS if q != p]) for p in _POINTS]
    + [[0, 0, 1]]
)
FILTER_TRANSFORM = np.kron(_ONE_AXIS, _ONE_AXIS).astype(np.float32)  # [36, 9]


def _on_both_axes(
    transform: Callable[[Sequence[Lanes]], list[Lanes]],
) -> Callable[[Square], Square]:
    def transform_square(square: Square) -> Square:
        columns = [transform(column) for column in zip(*square, strict=True)]
        return [transform(row) for row in zip(*columns, strict=True)]

    return transform_square


def _plus_and_minus(even: Lanes, point: float, odd: Lanes) -> list[Lanes]:
    return [fma(point, odd, even), fma(-point, odd, even)]


@_on_both_axes
def to_factors(x: Sequence[Lanes]) -> list[Lanes]:
    """Six inputs become six factors."""
    at_zero, at_infinity = (
        fma(A * A * B * B, x[i], fma(-A * A - B * B, x[i + 2], x[i + 4])) for i in (0, 1)
    )
    at_a = _plus_and_minus(fma(-B * B, x[2], x[4]), A, fma(-B * B, x[1], x[3]))
    at_b = _plus_and_minus(fma(-A * A, x[2], x[4]), B, fma(-A * A, x[1], x[3]))
    return [at_zero, *at_a, *at_b, at_infinity]


@_on_both_axes
def from_products(m: Sequence[Lanes]) -> list[Lanes]:
    """Six products become four outputs."""
    even_a, odd_a, even_b, odd_b = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return [
        m[0] + even_a + even_b,
        fma(A, odd_a, B * odd_b),
        fma(A**2, even_a, B**2 * even_b),
        fma(A**3, odd_a, fma(B**3, odd_b, m[5])),
    ]


@_on_both_axes
def to_products(y: Sequence[Lanes]) -> list[Lanes]:
    """The transpose of `from_products`: four outputs' gradients become six products'."""
    at_a, at_b = (
        _plus_and_minus(fma(p * p, y[2], y[0]), p, fma(p * p, y[3], y[1])) for p in (A, B)
    )
    return [y[0], *at_a, *at_b, y[3]]
