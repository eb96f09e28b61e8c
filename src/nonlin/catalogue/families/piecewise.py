"""Lines and parabolas, joined. Each piece's condition says which slope a joint takes."""

from nonlin.catalogue.definition import Definition

_LAMBDA = {"lambd": "lambda", "threshold": "lambda"}

DEFINITIONS = (
    Definition(
        "identity",
        "x",
        "No activation at all: layers joined by it collapse into one linear map.",
        aliases=("linear",),
    ),
    Definition(
        "spline",
        "0.01x^2 if x < 0 else x if x < 1 else 0.1(x - 1) + 1",
        "The spline of the comparative study that `nonlin reproduce` runs. It is not monotonic, "
        "and its slope jumps at 0 and at 1.",
        aliases=("paper_spline",),
    ),
    Definition(
        "hard_tanh",
        "min_val if x <= min_val else max_val if x >= max_val else x",
        "The identity, cut off at two bounds.",
        {"min_val": -1.0, "max_val": 1.0},
        keywords={"min": "min_val", "max": "max_val"},
        requires="min_val <= max_val",
        differences=("JAX takes slope 1 at the two bounds.",),
    ),
    Definition(
        "hard_sigmoid",
        "0 if x <= -3 else 1 if x >= 3 else (x + 3)/6",
        "A straight ramp in place of the sigmoid, from MobileNetV3.",
        aliases=("hsigmoid",),
        differences=("Keras 2's ramp was steeper: 0.2x + 0.5, from −2.5 to 2.5.",),
    ),
    Definition(
        "sparse_sigmoid",
        "0 if x <= -1 else 1 if x >= 1 else (x + 1)/2",
        "A ramp from −1 to 1: the derivative of sparse_plus.",
    ),
    Definition(
        "hard_swish",
        "0 if x <= -3 else x if x >= 3 else x*(x + 3)/6",
        "x times the hard sigmoid: SiLU without an exponential, from MobileNetV3.",
        aliases=("hard_silu", "hswish"),
    ),
    Definition(
        "hard_mish",
        "0 if x < -2 else x*(x + 2)/2 if x <= 0 else x",
        "A parabola in place of Mish's dip, from timm.",
    ),
    Definition(
        "hard_shrink",
        "0 if abs(x) <= lambda else x",
        "Sets small inputs to zero and leaves the others alone.",
        {"lambda": 0.5},
        keywords=_LAMBDA,
    ),
    Definition(
        "soft_shrink",
        "0 if abs(x) <= lambda else x - lambda if x > lambda else x + lambda",
        "Moves every input toward zero by λ: the proximal step of an L1 penalty.",
        {"lambda": 0.5},
        keywords=_LAMBDA,
        stable="0 if abs(x) <= lambda else x - lambda if x > 0 else x + lambda",
        requires="lambda >= 0",
    ),
    Definition(
        "sparse_plus",
        "0 if x <= -1 else x if x >= 1 else (x + 1)^2/4",
        "ReLU with its corner rounded by a parabola, and exactly zero below −1.",
    ),
    Definition(
        "smelu",
        "0 if x <= -beta else x if x >= beta else (x + beta)^2/(4*beta)",
        "Smooth ReLU, proposed to make repeated training runs agree more closely.",
        {"beta": 1.0},
        aliases=("smooth_relu",),
        requires="beta > 0",
        nonzero=("beta",),
    ),
    Definition(
        "step",
        "1 if x >= 0 else 0",
        "The perceptron's threshold. Its slope is zero everywhere, so gradients cannot train it.",
        aliases=("binary_step", "heaviside"),
    ),
)
