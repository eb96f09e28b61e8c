"""Smooth functions that grow without bound: softplus and its kind."""

import math
from collections.abc import Mapping

from nonlin.catalogue.definition import Definition
from nonlin.formula import Value


def _softplus(values: Mapping[str, Value]) -> str:
    smooth = "log(1 + exp(beta*x))/beta"
    return smooth if values["threshold"] == math.inf else f"x if beta*x > threshold else {smooth}"


def _stable_softplus(values: Mapping[str, Value]) -> str:
    if values == {"beta": 1, "threshold": math.inf}:
        return "softplus(x)"
    # From 40 on it is x to the last digit, even where βx overflows.
    threshold = "40" if values["threshold"] == math.inf else "min(threshold, 40)"
    return f"x if beta*x > {threshold} else softplus(beta*x)/beta"


def _stable_squareplus(values: Mapping[str, Value]) -> str:
    if values["b"] in (0, 4):
        return "squareplus(x)" if values["b"] else "max(x, 0)"
    return "x if x > 1e9*sqrt(b) else sqrt(b)/2*squareplus(2/sqrt(b)*x)"


DEFINITIONS = (
    Definition(
        "softplus",
        _softplus,
        "A smooth ReLU whose slope is the sigmoid. A larger β sharpens the corner.",
        {"beta": 1.0, "threshold": math.inf},
        stable=_stable_softplus,
        nonzero=("beta",),
        differences=("PyTorch returns x itself once βx passes 20, as threshold=20 does here.",),
    ),
    Definition(
        "sqrt_softplus",
        "sqrt(log(1 + exp(x)))",
        "Positive and slowly growing. It scores the experts in some mixture-of-experts routers.",
        stable="exp(x/2) if x < -40 else sqrt(softplus(x))",
    ),
    Definition(
        "log_sigmoid",
        "log(sigmoid(x))",
        "Softplus turned half a circle: the log-probability that a logit stands for.",
    ),
    Definition(
        "squareplus",
        "(x + sqrt(x^2 + b))/2",
        "Close to softplus, with a square root in place of the exponential and the logarithm.",
        {"b": 4.0},
        stable=_stable_squareplus,
        requires="b >= 0",
    ),
    Definition(
        "isrlu",
        "x if x > 0 else x/sqrt(1 + alpha*x^2)",
        "Shaped like ELU, with ISRU for its negative side.",
        {"alpha": 1.0},
        stable="x if x > 0 else isru(sqrt(alpha)*x)/sqrt(alpha)",
        requires="alpha > 0",
        nonzero=("alpha",),
    ),
    Definition(
        "bent_identity",
        "(sqrt(x^2 + 1) - 1)/2 + x",
        "The identity with a gentle bend: its slope rises from 1/2 to 3/2.",
    ),
    Definition(
        "tanh_shrink",
        "x - tanh(x)",
        "A smooth soft_shrink: as flat as x³/3 near zero, and x ∓ 1 far from it.",
    ),
    Definition(
        "asinh",
        "asinh(x)",
        "Linear near zero and logarithmic far from it, so it never quite saturates.",
        aliases=("arcsinh",),
    ),
)
