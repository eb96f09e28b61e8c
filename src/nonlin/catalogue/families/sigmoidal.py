"""S-shaped functions."""

from nonlin.catalogue.definition import Definition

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
        "0.5*(1 + erf((x - mu)/(sigma*sqrt(2))))",
        "A normal distribution function, fitted to ReLU squared near 0.7 but bounded (MEGA).",
        {"mu": 0.707107, "sigma": 0.282095},
        stable="normal_cdf((x - mu)/sigma)",
        nonzero=("sigma",),
    ),
    Definition(
        "cloglog",
        "1 - exp(-exp(x))",
        "The inverse of the complementary log-log link: a lopsided sigmoid.",
    ),
)
