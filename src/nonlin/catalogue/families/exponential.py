"""ELU and the other functions that are built on one exponential."""

from nonlin.catalogue.definition import Definition
from nonlin.formula import Parameter

DEFINITIONS = (
    Definition(
        "elu",
        "x if x > 0 else alpha*(exp(x) - 1)",
        "The exponential linear unit. It levels off at −α, which draws the mean output toward 0.",
        {"alpha": 1.0},
        keywords={"a": "alpha"},
    ),
    Definition(
        "celu",
        "x if x > 0 else alpha*(exp(x/alpha) - 1)",
        "ELU, rescaled so that its slope is continuous for every α.",
        {"alpha": 1.0},
        nonzero=("alpha",),
    ),
    Definition(
        "selu",
        "lambda*x if x > 0 else lambda*alpha*(exp(x) - 1)",
        "ELU with the two constants that hold a deep dense network at mean 0 and variance 1.",
        {"lambda": 1.0507009873554805, "alpha": 1.6732632423543772},
        keywords={"scale": "lambda"},
    ),
    Definition(
        "mpelu",
        "x if x > 0 else alpha*(exp(beta*x) - 1)",
        "ELU with separate parameters for the depth and the steepness of its negative side.",
        {"alpha": Parameter("alpha", 1.0), "beta": Parameter("beta", 1.0, low=0.0)},
    ),
    Definition(
        "pdelu",
        "x if x > 0 else -alpha if (1 - t)*x <= -1 else alpha*((1 + (1 - t)*x)^(1/(1 - t)) - 1)",
        "ELU with a deformed exponential, which reaches −α at x = −1/(1 − t) and stays there.",
        {"alpha": 1.0, "t": 0.9},
        stable="x if x > 0 else -alpha if s*x <= -1 else alpha*expm1(log1p(s*x)/s); s = 1 - t",
        requires="t != 1",
    ),
    Definition(
        "xielu",
        "alpha_p*x^2 + beta*x if x > 0 else alpha_n*(exp(x) - 1 - x) + beta*x",
        "The integral of a scaled and shifted ELU, with a learned scale on each side (Apertus).",
        {
            "alpha_p": Parameter("alpha_p", 0.8, low=0.0),
            "alpha_n": Parameter("alpha_n", 0.8, low=0.5),
            "beta": 0.5,
        },
        stable="x*(alpha_p*x + beta) if x > 0 "
        "else alpha_n*(exp(x) - (1 + x)) + beta*x if -2 < x < -0.5 "
        "else alpha_n*expm1(x) + (beta - alpha_n)*x",
        differences=(
            "transformers holds x below −1e-6 inside the exponential, so its value at 0 is −8e-7, "
            "and by default rounds the parameters to bfloat16.",
        ),
    ),
    Definition(
        "soft_root_sign",
        "x/(x/alpha + exp(-x/beta))",
        "Bounded on both sides and not monotonic: it dips, then rises toward α.",
        {"alpha": 2.0, "beta": 3.0},
        aliases=("srs",),
        stable="alpha/(1 + alpha*(exp(-x/beta)/x)) if x > 1 else g/(1 + g/alpha); "
        "g = x*exp(x/beta)",
        requires="0 < beta < e*alpha",
        nonzero=("alpha", "beta"),
    ),
    Definition(
        "exponential",
        "exp(x)",
        "Always positive, so it suits an output that is a rate or a variance.",
        aliases=("exp",),
    ),
    Definition(
        "log1mexp",
        "log(1 - exp(-x))",
        "The log-probability that an event with hazard x has happened. NaN below zero.",
    ),
    Definition(
        "gaussian",
        "exp(-x^2)",
        "A bump around zero, as in radial basis function networks.",
    ),
)
