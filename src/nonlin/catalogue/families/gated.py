"""Self-gated functions: x times a gate that depends on x."""

from nonlin.catalogue.definition import Definition

DEFINITIONS = (
    Definition(
        "silu",
        "x*sigmoid(x)",
        "The sigmoid linear unit, or Swish with β = 1. It is the gate of SwiGLU.",
    ),
    Definition(
        "swish",
        "x*sigmoid(beta*x)",
        "SiLU with a sharpness: x/2 at β = 0, and toward ReLU as β grows.",
        {"beta": 1.0},
    ),
    Definition(
        "e_swish",
        "beta*(x*sigmoid(x))",
        "SiLU, scaled up.",
        {"beta": 1.25},
    ),
    Definition(
        "gelu",
        "x*Phi(x)",
        "The Gaussian error linear unit: x times the chance that a normal variable is below x.",
        aliases=("gelu_exact", "gelu_python"),
        differences=("JAX's gelu is gelu_tanh unless approximate=False.",),
    ),
    Definition(
        "gelu_tanh",
        "0.5*x*(1 + tanh(sqrt(2/pi)*(x + 0.044715*x^3)))",
        "The approximation of GELU that GPT-2 uses; within 0.0005 of it.",
        aliases=("gelu_new", "gelu_fast", "gelu_pytorch_tanh", "gelu_python_tanh", "gelu_accurate"),
        differences=(
            "In JAX this is plain gelu. PyTorch's gelu(approximate='tanh') works here too.",
        ),
    ),
    Definition(
        "quick_gelu",
        "x*sigmoid(1.702*x)",
        "The sigmoid approximation of GELU that CLIP uses.",
    ),
    Definition(
        "gelu_10",
        "clip(x*Phi(x), -10, 10)",
        "GELU capped at 10, which helps quantisation.",
        aliases=("clipped_gelu",),
    ),
    Definition(
        "narrow_gelu",
        "1.2*x*Phi(8*x)",
        "0.15·GELU(8x), which bends near zero. A search found it for the paper's CNN and recipe.",
    ),
    Definition(
        "mish",
        "x*tanh(softplus(x))",
        "Close to SiLU, with a slightly deeper dip. Used in YOLOv4.",
    ),
    Definition(
        "serf",
        "x*erf(softplus(x))",
        "Mish with the error function in place of tanh.",
        stable="x*erf_softplus(x)",
    ),
    Definition(
        "logish",
        "x*log(1 + sigmoid(x))",
        "Like SiLU, but its slope far to the right is ln 2.",
    ),
    Definition(
        "tanh_exp",
        "x*tanh(exp(x))",
        "Like Mish, but it joins the identity almost at once above 1.",
        aliases=("telu",),
    ),
    Definition(
        "golu",
        "x*exp(-exp(-x))",
        "Gated by the Gompertz function, which closes far faster on the left than it opens.",
    ),
    Definition(
        "elish",
        "x*sigmoid(x) if x >= 0 else (exp(x) - 1)*sigmoid(x)",
        "ELU times the sigmoid.",
    ),
    Definition(
        "lisht",
        "x*tanh(x)",
        "The linearly scaled tanh: a smooth absolute value.",
    ),
)
