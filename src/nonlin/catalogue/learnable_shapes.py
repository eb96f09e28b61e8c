"""The ready-made learnable functions: their formulas, and initial values fitted to a `start`."""

from functools import reduce
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nonlin.catalogue.activation import Activation
from nonlin.errors import NonlinError

Array: TypeAlias = NDArray[np.float64]
Shape: TypeAlias = tuple[str, dict[str, float]]  # a formula, and its parameters' initial values

_FAR = 1e4  # where the square of the denominator still fits in float32
# First guesses for the fit. None is all zeros, where the absolute value passes no gradient.
_FIRST_DENOMINATORS = np.array([[0, 4, 0, 0], [0, 4, 0, 16], [4, 0, 16, 0], [-1, 0.5, 0, 0]])


def paper_spline(start: Activation, span: float) -> Shape:
    x = span * np.linspace(-1, 1, 161)
    y, below = _sampled(start, x), np.minimum(x, 0) ** 2

    def with_knee(knee: float) -> tuple[float, dict[str, float]]:
        basis, rest = np.stack([below, np.maximum(x - knee, 0)], 1), y - x.clip(0, knee)
        curvature, slope = fitted = np.linalg.lstsq(basis, rest)[0]
        error = round(float(np.mean((basis @ fitted - rest) ** 2)), 12)
        return error, {"curvature": curvature, "knee": knee, "slope": slope}

    # The first wins a tie, so a straight line keeps the paper's knee.
    _, values = min(map(with_knee, [1.0, *x[80:-1]]), key=lambda fit: fit[0])
    return "curvature*x^2 if x < 0 else x if x < knee else slope*(x - knee) + knee", values


def linear_spline(start: Activation, span: float, knots: int) -> Shape:
    return _spline("linear_bspline", span, knots, _sampled(start, np.linspace(-span, span, knots)))


def cubic_spline(start: Activation, span: float, knots: int) -> Shape:
    """Through the start's values at the knots, and with its slopes at both ends."""
    x = np.linspace(-span, span, knots)
    system = sum(weight / 6 * np.eye(knots + 2, k=k) for k, weight in ((-1, 1), (0, 4), (1, 1)))
    system[0, :3] = system[-1, -3:] = np.array([-0.5, 0, 0.5]) / (x[1] - x[0])  # type: ignore[index]
    left, right = np.nan_to_num(
        [start.derivative(-span), start.derivative(span)], posinf=0, neginf=0
    )
    targets = [left, *_sampled(start, x), right]
    return _spline("cubic_bspline", span, knots, np.linalg.solve(system, targets))


def rational(start: Activation, span: float) -> Shape:
    """Degree 5 over 1 + |degree 4|. Far out it is continued in proportion, not to overflow."""
    u = np.sinh(np.linspace(-3, 3, 201)) / 2  # x over span: the tails count a little too
    y = _sampled(start, span * u)
    weights = np.where(np.abs(u) <= 1, 1, 0.1 / np.maximum(span, np.abs(y)))
    fits = (_fit_rational(u, y, weights, denominator) for denominator in _FIRST_DENOMINATORS)
    _, fitted = min(fits, key=lambda fit: fit[0])
    names = {f"p{power}": power for power in range(6)} | {
        f"q{power}": power for power in range(1, 5)
    }
    values = {
        name: value / span**power
        for (name, power), value in zip(names.items(), fitted, strict=True)
    }
    above, below = (_horner([name for name in names if name[0] == letter]) for letter in "pq")
    ratio = f"({above}) * (1 + abs(u*({below})))^-1"  # its partials then share one division
    return f"{ratio} * max(1, {1 / _FAR}*abs(x)); u=clip(x, -{_FAR}, {_FAR})", values


def _fit_rational(u: Array, y: Array, weights: Array, denominator: Array) -> tuple[float, Array]:
    """Levenberg–Marquardt, in NumPy because listing the catalogue may not wait for SciPy."""
    above = np.vander(u, 6, increasing=True)
    below = above[:, 1:5]

    def linearised(values: Array) -> tuple[Array, Array]:
        inside = below @ values[6:]
        divisor = 1 + np.abs(inside)
        ratio = above @ values[:6] / divisor
        partials = np.hstack([above, -(ratio * np.sign(inside))[:, None] * below])
        return weights * (y - ratio), (weights / divisor)[:, None] * partials

    fitted = np.concatenate([np.zeros(6), denominator])
    errors, partials = linearised(fitted)
    fitted[:6] = np.linalg.lstsq(partials[:, :6], errors)[0]
    (errors, partials), damping = linearised(fitted), 1e-3
    for _ in range(40):
        normal = partials.T @ partials
        normal += damping * np.diag(normal.diagonal() + 1e-9)
        trial = fitted + np.linalg.solve(normal, partials.T @ errors)
        if np.linalg.norm((at_trial := linearised(trial))[0]) < np.linalg.norm(errors):
            fitted, (errors, partials), damping = trial, at_trial, max(damping / 10, 1e-12)
        else:
            damping *= 10
    return round(float(np.linalg.norm(errors)), 9), fitted


def _horner(names: list[str]) -> str:
    return reduce(lambda inner, name: f"{name} + u*({inner})", reversed(names))


def _spline(operator: str, span: float, knots: int, coefficients: Array) -> Shape:
    values = {f"c{number}": value for number, value in enumerate(coefficients)}
    middle = (knots - 1) / 2
    return f"{operator}({middle / span!r}*x + {middle!r}, {', '.join(values)})", values


def _sampled(start: Activation, x: Array) -> Array:
    """The start's values. Where it has none, those of its neighbours stand in."""
    y = np.array([start(point) for point in x.tolist()])
    known = np.abs(y) < 1e30
    if not known.any():
        raise NonlinError(f"{start.label} has no finite value to start from.")
    return np.asarray(np.interp(x, x[known], y[known]))
