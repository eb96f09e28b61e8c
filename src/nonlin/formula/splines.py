"""Uniform B-splines as operators: `cubic_bspline(t, c0, c1, ...)`, with knots at t = 0, 1, 2...

Outside its knots a spline follows its tangent. Nothing is looked up by index, which vector units
do slowly: each step of a binary search for t's piece keeps one half of the coefficients. The
gradients of the coefficients go back through the same steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise

from nonlin.errors import NonlinError
from nonlin.formula.tree import ONE, ZERO, Node, apply, number, select

DEGREES = {"linear_bspline": 1, "cubic_bspline": 3}

# By degree, the basis functions on one piece: polynomials on [0, 1], highest power first.
_POLYNOMIALS: tuple[tuple[tuple[float, ...], ...], ...] = (
    ((1,),),
    ((-1, 1), (1, 0)),
    ((1 / 2, -1, 1 / 2), (-1, 1, 1 / 2), (1 / 2, 0, 0)),
    (
        (-1 / 6, 1 / 2, -1 / 2, 1 / 6),
        (1 / 2, -1, 0, 2 / 3),
        (-1 / 2, 1 / 2, 1 / 2, 1 / 6),
        (1 / 6, 0, 0, 0),
    ),
)
_SLOPE_AT_KNOT = {1: (-1, 1), 3: (-1 / 2, 0, 1 / 2)}  # in the coefficients around it


@dataclass(frozen=True)
class Spline:
    """The operator for a spline, or for its derivative of some order."""

    family: str
    order: int

    @property
    def name(self) -> str:
        return f"{self.family}_d{self.order}" if self.order else self.family

    def definition(self, t: Node, *coefficients: Node) -> Node:
        return _Piece(t, self.family, len(coefficients)).evaluate(coefficients, self.order)

    def derivative(self, args: Sequence[Node], slopes: Sequence[Node]) -> Node:
        (t, *coefficients), is_last = args, self.order == DEGREES[self.family]
        along_t = ZERO if is_last else apply(Spline(self.family, self.order + 1).name, *args)
        basis = _Piece(t, self.family, len(coefficients)).basis(self.order)
        return _dot([along_t, *basis], slopes)


SPLINES = [Spline(name, order) for name, degree in DEGREES.items() for order in range(degree + 1)]


class _Piece:
    """The piece (k, k + 1] that holds t, or the nearest one."""

    def __init__(self, t: Node, family: str, coefficients: int) -> None:
        self._degree, self._count = DEGREES[family], coefficients
        pieces = coefficients - self._degree
        if pieces < 1:
            raise NonlinError(
                f"{family} needs a position and {self._degree + 1} coefficients or more."
            )
        end = number(pieces)
        self._is_below = apply("lt", t, ZERO)
        offset = select(self._is_below, ZERO, t)
        offset = select(apply("gt", offset, end), end, offset)
        self._excess = apply("sub", t, offset)
        self._steps: list[tuple[int, Node]] = []  # how far each step moves, and whether it does
        for power in reversed(range((pieces - 1).bit_length())):
            step = number(2**power)
            moves = apply("gt", offset, step)
            offset = select(moves, apply("sub", offset, step), offset)
            self._steps.append((2**power, moves))
        self._offset = offset

    def evaluate(self, coefficients: Sequence[Node], order: int) -> Node:
        window = list(coefficients)
        for step, moves in self._steps:
            kept = window[: step + self._degree]
            window = list(map(partial(select, moves), window[step:], kept))
            window += kept[len(window) :]  # what a move would take from past the end is not used
        for _ in range(order):
            window = [apply("sub", right, left) for left, right in pairwise(window)]
        inside = _dot(self._polynomials(order), window)
        if order:
            return self._straightened(inside, order)
        left, right = (_dot(weights, coefficients) for weights in self._end_slopes())
        slope = select(self._is_below, left, right)
        tangent = apply("add", inside, apply("mul", slope, self._excess))
        return select(apply("eq", slope, ZERO), inside, tangent)  # a flat end stays flat at ∞

    def basis(self, order: int) -> list[Node]:
        """The derivative with respect to each coefficient."""
        weights = self._weights(order)
        for step, moves in reversed(self._steps):
            gap = [ZERO] * step
            weights = list(map(partial(select, moves), gap + weights, weights + gap))
        weights = weights[: self._count]
        if order:
            return weights
        below, above = apply("min", self._excess, ZERO), apply("max", self._excess, ZERO)
        rows = zip(weights, *self._end_slopes(), strict=True)
        return [_dot(row, [ONE, below, above]) for row in rows]

    def _end_slopes(self) -> tuple[list[Node], list[Node]]:
        """What multiplies each coefficient in the slopes at the first and last knots."""
        own = [number(weight) for weight in _SLOPE_AT_KNOT[self._degree]]
        others = [ZERO] * (self._count - len(own))
        return own + others, others + own

    def _weights(self, order: int) -> list[Node]:
        """What multiplies each of the piece's own coefficients."""
        weights = self._polynomials(order)
        for _ in range(order):
            weights = [
                apply("sub", left, right) for left, right in pairwise([ZERO, *weights, ZERO])
            ]
        return [self._straightened(weight, order) for weight in weights]

    def _polynomials(self, order: int) -> list[Node]:
        """A derivative is a spline of lower degree, in the differences of the coefficients."""

        def horner(total: Node, term: Node) -> Node:
            return _dot([total, term], [self._offset, ONE])

        return [reduce(horner, map(number, terms)) for terms in _POLYNOMIALS[self._degree - order]]

    def _straightened(self, derivative: Node, order: int) -> Node:
        if order < 2:
            return derivative
        return select(apply("gt", apply("abs", self._excess), ZERO), ZERO, derivative)


def _dot(lefts: Sequence[Node], rights: Sequence[Node]) -> Node:
    terms = [
        right if left is ONE else left if right is ONE else apply("mul", left, right)
        for left, right in zip(lefts, rights, strict=True)
        if ZERO not in (left, right)
    ]
    return reduce(partial(apply, "add"), terms) if terms else ZERO
