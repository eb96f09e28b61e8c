"""The kinds and roles of activations, and the names under which PyTorch knows them."""

import re
from dataclasses import dataclass
from enum import StrEnum


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These also serve as gates and output layers, so their place in the model decides their fate.
SQUASHING = _words("glu hardsigmoid hardtanh logsigmoid sigmoid softplus softsign tanh")
ACTIVATIONS = SQUASHING | _words(
    "celu elu gelu hardshrink hardswish leaky_relu mish prelu relu relu6 rrelu selu silu "
    "softshrink tanhshrink threshold"
)
# Element-wise functions from which people write activations by hand.
BENDS = _words(
    "abs atan clamp clamp_max clamp_min clip cos erf erfc exp expm1 fmax fmin ge gt le log log1p "
    "logaddexp lt masked_fill max maximum min minimum ndtr pow rsqrt sign sin sqrt square where"
)
ARITHMETIC = _words("add clone div double float mul neg rsub sub to type_as")

_SPELLINGS = {name.replace("_", ""): name for name in ACTIVATIONS} | {
    "expit": "sigmoid",
    "logsigmoidforward": "logsigmoid",
    "prelukernel": "prelu",
    "rreluwithnoise": "rrelu",
    "swish": "silu",
}


@dataclass(frozen=True)
class Kind:
    """An activation's name, whether it is bounded or positive, and whether it works in place."""

    name: str
    squashes: bool
    inplace: bool = False


class Role(StrEnum):
    """What an activation is there for, in the words of the account."""

    HIDDEN = "a hidden activation"
    GATE = "a gate"
    OUTPUT = "an output layer"
    SCORES = "shapes the input of a softmax"
    WEIGHT = "applied to weights, not to data"
    LOSS = "part of a loss"
    NORMALISER = "normalises across elements"
    UNUSED = "no code was found to call it, and it did not run"
    UNKNOWN = "may be a gate or an output layer"


def standard_name(spelling: str) -> str | None:
    """Return "leaky_relu" for "LeakyReLU" or "leaky_relu_"; None if it is no activation's name."""
    return _SPELLINGS.get(spelling.replace("_", "").lower())


def kind_named(spelling: str) -> Kind | None:
    """The kind of the PyTorch function, class or operator that is spelled so."""
    name = standard_name(spelling)
    return Kind(name, name in SQUASHING, spelling.endswith("_")) if name else None


def kind_in_class_name(class_name: str) -> Kind | None:
    """The activation that a class has in its name, such as ConvReLU2d or SwishFunction."""
    found = re.search(
        "LeakyReLU|ReLU6?|GELU|ELU|SiLU|Swish|Mish|Hardswish|Sigmoid|Tanh", class_name
    )
    return kind_named(found[0]) if found else None


def kinds_in_graph(graph: object) -> list[Kind]:
    """The activations in a TorchScript graph, each kind once."""
    names = dict.fromkeys(map(standard_name, re.findall(r"aten::(\w+)", str(graph))))
    return [Kind(name, name in SQUASHING) for name in names if name]


def names_a_loss(name: str) -> bool:
    """Whether "loss" is the last word of a name, or its first: FocalLoss, loss_fn; not lossless."""
    words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    is_more_than_a_loss = {"forward", "with", "and"} & set(words)
    return not is_more_than_a_loss and bool({"loss", "losses"} & {*words[:1], *words[-1:]})


def is_library_code(definition: object) -> bool:
    """Whether PyTorch or nonlin itself defines this class or function."""
    return f"{getattr(definition, '__module__', '')}.".startswith(("torch.", "nonlin."))
