"""S-shaped functions."""

import math
from collections.abc import Mapping
from decimal import Decimal

from nonlin.catalogue.definition import Definition
from nonlin.formula import Value


def _stable_laplace(values: Mapping[str, Value]) -> str:
    """In the tail, erfc magnifies the rounding of its argument w, so this corrects for it."""
    mu, sigma = values["mu"], values["sigma"]
    if not (isinstance(mu, float) and isinstance(sigma, float) and math.isfinite(mu / sigma)):
        return "normal_cdf((x - mu)/sigma)"
    scale = 1 / (Decimal(repr(sigma)) * Decimal(2).sqrt())
    at_zero = Decimal(repr(mu)) * scale
    high = round(at_zero * 1024) / 1024  # exact in float32
    return (
        f"0.5*erfc(w) - ({high} - w - s + {at_zero - Decimal(high)})/sqrt(pi)*exp(-w^2); "
        f"w = {at_zero} - s; s = {scale}*x"
    )


DEFINITIONS = (
    Definition(
        "sigmoid",
        "1/(1 + exp(-x))",
        "The logistic function. Its slope is at most 1/4, so gradients fade through many layers.",
        aliases=("logistic", "expit"),
        stable="sigmoid(x)",
    ),
    Definition(
        "tanh",
        "tanh(x)",
        "The sigmoid, stretched to run from −1 to 1 with slope 1 at zero.",
    ),
    Definition(
        "lecun_tanh",
        "1.7159*tanh(2/3*x)",
        "tanh, scaled so that ±1 map nearly to themselves.",
        aliases=("scaled_tanh",),
    ),
    Definition(
        "penalized_tanh",
        "tanh(x) if x > 0 else alpha*tanh(x)",
        "tanh with its negative side flattened, as leaky ReLU does to the identity.",
        {"alpha": 0.25},
    ),
    Definition(
        "softsign",
        "x/(1 + abs(x))",
        "Shaped like tanh, but it nears ±1 as 1/x does, so it saturates far later.",
    ),
    Definition(
        "elliott",
        "0.5*x/(1 + abs(x)) + 0.5",
        "Softsign moved into (0, 1): a sigmoid without an exponential.",
        aliases=("elliot",),
        stable="0.5/(1 - x) if x < 0 else 1 - 0.5/(1 + x)",
        differences=("Some papers give this name to softsign itself, which runs from −1 to 1.",),
    ),
    Definition(
        "isru",
        "x/sqrt(1 + alpha*x^2)",
        "The inverse square root unit: a cheap S-shape that levels off at ±1/√α.",
        {"alpha": 1.0},
        stable="isru(sqrt(alpha)*x)/sqrt(alpha)",
        requires="alpha > 0",
        nonzero=("alpha",),
    ),
    Definition(
        "arctan",
        "atan(x)",
        "An S-shape between ±π/2, whose slope fades as 1/x².",
        aliases=("atan",),
    ),
    Definition(
        "erf",
        "erf(x)",
        "The error function. Infinitely wide networks that use it have a kernel in closed form.",
    ),
    Definition(
        "laplace",
        "Phi((x - mu)/sigma)",
        "A normal distribution function, fitted to ReLU squared near 0.7 but bounded (MEGA).",
        {"mu": 0.707107, "sigma": 0.282095},
        stable=_stable_laplace,
        nonzero=("sigma",),
    ),
    Definition(
        "cloglog",
        "1 - exp(-exp(x))",
        "The inverse of the complementary log-log link: a lopsided sigmoid.",
    ),
)
