"""Functions that oscillate, for signals and fields that do."""

import math

from nonlin.catalogue.definition import Definition

# Taylor's series in s = u², for near zero, where the slope of sin(u)/u cancels.
_SINC_SERIES = " - s*(".join(f"1/{math.factorial(2 * k + 1)}" for k in range(12)) + ")" * 11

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
        "sinc",
        "1 if x == 0 else sin(omega*x)/(omega*x)",
        "A bump at zero with ripples that fade as 1/x: the kernel of ideal interpolation.",
        {"omega": 1.0},
        stable=f"sin(u)/u if abs(u) > 1.5 else {_SINC_SERIES}; u = omega*x; s = u^2",
        differences=("The sinc of PyTorch and NumPy is sinc(omega=pi).",),
        nonzero=("omega",),
    ),
    Definition(
        "snake",
        "x + sin(alpha*x)^2/alpha",
        "The identity with a ripple, so that a network can extend a periodic signal (BigVGAN).",
        {"alpha": 1.0},
        stable=lambda values: "x + sin(x)^2" if values["alpha"] == 1 else "sine_ripple(x, alpha)",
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
