"""ReLU and its close relatives. At 0 each takes the slope on its left, as in PyTorch."""

from nonlin.catalogue.definition import Definition
from nonlin.formula import Parameter

DEFINITIONS = (
    Definition(
        "relu",
        "x if x > 0 else 0",
        "The rectified linear unit: the usual baseline. A unit stuck below zero stops learning.",
        stable="relu(x)",
    ),
    Definition(
        "relu6",
        "0 if x <= 0 else 6 if x >= 6 else x",
        "ReLU capped at 6, which suits fixed-point arithmetic. Used in MobileNet.",
    ),
    Definition(
        "relu2",
        "x^2 if x > 0 else 0",
        "ReLU squared, found by an architecture search for Transformers (Primer).",
        aliases=("squared_relu", "relu_squared"),
        stable="relu(x)^2",
    ),
    Definition(
        "leaky_relu",
        "x if x > 0 else alpha*x",
        "ReLU with a small slope below zero, so that no unit is without a gradient.",
        {"alpha": 0.01},
        aliases=("lrelu",),
        keywords={"negative_slope": "alpha", "slope": "alpha"},
        differences=(
            "Keras's leaky_relu function has a slope of 0.2, and its LeakyReLU layer 0.3.",
            "JAX takes slope 1 at x = 0.",
        ),
    ),
    Definition(
        "prelu",
        "x if x > 0 else alpha*x",
        "Leaky ReLU whose slope below zero is learned: one value a layer, unless per_channel.",
        {"alpha": Parameter("alpha", 0.25)},
        aliases=("parametric_relu", "parameterised_relu", "parameterized_relu"),
        keywords={"a": "alpha", "init": "alpha", "weight": "alpha"},
        differences=("Keras's PReLU starts at 0, and learns a slope for every element.",),
    ),
    Definition(
        "rrelu",
        "x if x > 0 else (lower + upper)/2*x",
        "Leaky ReLU with a random slope. A module in training draws one for each element; "
        "everywhere else the slope is the mean.",
        {"lower": 1 / 8, "upper": 1 / 3},
        aliases=("randomized_relu",),
        requires="lower <= upper",
    ),
    Definition(
        "threshold",
        "value if x <= threshold else x",
        "Passes what is above the threshold, and puts a constant in place of the rest.",
        {"threshold": 1.0, "value": 0.0},
        aliases=("thresholded_relu",),
        keywords={"theta": "threshold", "default_value": "value"},
        differences=("PyTorch and Keras 3 have no defaults; these are ThresholdedReLU's.",),
    ),
    Definition(
        "star_relu",
        "scale*relu(x)^2 + bias",
        "ReLU squared, scaled and shifted to mean 0 and variance 1 on normal input (MetaFormer).",
        {"scale": 0.8944, "bias": -0.4472},
        keywords={"s": "scale", "b": "bias"},
        differences=("timm's StarReLU learns both parameters, starting from 1 and 0.",),
    ),
    Definition(
        "abs",
        "abs(x)",
        "Full-wave rectification: keeps the size of the input and drops its sign.",
        aliases=("absolute",),
    ),
)
