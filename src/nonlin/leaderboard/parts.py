"""What the suite is. A change to what is trained needs a new version, and new stored results."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from nonlin.errors import NonlinError, suggest

VERSION = 1
BASELINE_SEEDS = 10
"""What the usual choice and the best known have. The other functions have five."""
FUNCTIONS = (
    "relu", "gelu", "silu", "mish", "relu2", "tanh", "sine", "spline", "narrow_spline", "elu",
    "sigmoid", "leaky_relu",
)  # fmt: skip


@dataclass(frozen=True)
class Part:
    name: str
    about: str
    usual: str
    settings: Mapping[str, Any]
    """Those of `compare`. Tuning starts from `lr`, which lies near most functions' best rate."""
    seconds: float
    """Roughly what a trial takes on one core. The longest start first, so that all end together."""
    functions: tuple[str, ...] = FUNCTIONS


_PARTS = [
    Part(
        name="images",
        about="Classifying CIFAR-10 with the paper's CNN, in 2 normalised, annealed epochs",
        usual="relu",
        settings={
            "data": "cifar10",
            "model": "paper-cnn",
            "recipe": "general",
            "epochs": 2,
            "lr": 3e-3,
        },
        seconds=50,
    ),
    Part(
        name="text",
        about="Predicting Tiny Shakespeare's characters with a small GPT, in 800 steps",
        usual="gelu",
        settings={"task": "text", "data": "shakespeare", "steps": 800, "lr": 3e-3},
        seconds=45,
        functions=(*FUNCTIONS, "swiglu"),
    ),
    Part(
        name="table",
        about="Predicting California's house prices with an MLP, in 2,000 steps",
        usual="relu",
        settings={"task": "regression", "data": "housing", "steps": 2000, "lr": 3e-3},
        seconds=3,
    ),
    Part(
        name="field",
        about="Fitting a photo's colours to their coordinates with an MLP, in 1,000 steps",
        usual="sine",
        settings={"task": "field", "data": "china", "steps": 1000, "lr": 3e-3},
        seconds=5,
    ),
    Part(
        name="pde",
        about="Solving Helmholtz's equation with a physics-informed MLP, in 2,000 steps",
        usual="tanh",
        settings={"data": "helmholtz", "steps": 2000, "lr": 1e-2},
        seconds=6,
    ),
]
PARTS = {part.name: part for part in _PARTS}


def chosen_parts(tasks: str | Iterable[str] | None) -> list[Part]:
    """Take names, which may be joined by commas. None is the whole suite."""
    if tasks is None:
        return list(PARTS.values())
    given = tasks if isinstance(tasks, Iterable) and not isinstance(tasks, str) else [tasks]
    names = [name for text in given for name in str(text).lower().replace(",", " ").split()]
    listing = f"The parts are {', '.join(PARTS)}."
    if not names:
        raise NonlinError(f"tasks names no part of the suite. {listing}")
    for name in names:
        if name not in PARTS:
            raise NonlinError(f"The suite has no part {name!r}.{suggest(name, PARTS)} {listing}")
    return [part for part in PARTS.values() if part.name in names]
