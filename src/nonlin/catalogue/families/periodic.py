"""Functions that oscillate, for signals and fields that do."""

from nonlin.catalogue.definition import Definition

DEFINITIONS = (
    Definition(
        "sine",
        "sin(omega*x)",
        "The activation of SIREN, which fits images and shapes with ω = 30.",
        {"omega": 1.0},
        aliases=("sin",),
        keywords={"w0": "omega"},
    ),
    Definition(
        "snake",
        "x + sin(alpha*x)^2/alpha",
        "The identity with a ripple, so that a network can extend a periodic signal (BigVGAN).",
        {"alpha": 1.0},
        keywords={"a": "alpha"},
        nonzero=("alpha",),
    ),
    Definition(
        "gcu",
        "x*cos(x)",
        "The growing cosine unit. One neuron with it can learn XOR.",
        aliases=("growing_cosine",),
    ),
)
