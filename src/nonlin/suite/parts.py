"""What the suite is. Any change here makes the stored results stale, and needs a new version."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from nonlin.errors import NonlinError, suggest

VERSION = 1
BASELINE_SEEDS = 10
FUNCTIONS = (
    "relu", "gelu", "silu", "mish", "relu2", "tanh", "sine", "spline", "narrow_spline", "elu",
    "sigmoid", "leaky_relu",
)  # fmt: skip


@dataclass(frozen=True)
class Part:
    name: str
    usual: str
    settings: Mapping[str, Any]
    """Those of `compare`. Tuning starts from `lr`, which lies near most functions' best rate."""
    seconds: float
    """Roughly what a trial takes on one core. The longest start first, so that all end together."""
    functions: tuple[str, ...] = FUNCTIONS


PARTS = {
    part.name: part
    for part in [
        Part(
            "images",
            "relu",
            {"data": "cifar10", "model": "paper-cnn", "recipe": "general", "epochs": 3, "lr": 3e-3},
            seconds=25,
        ),
        Part(
            "text",
            "gelu",
            {"data": "shakespeare", "steps": 1000, "lr": 3e-3},
            seconds=45,
            functions=(*FUNCTIONS, "swiglu"),
        ),
        Part("table", "relu", {"data": "housing", "steps": 2000, "lr": 3e-3}, seconds=3),
        Part("field", "sine", {"data": "china", "steps": 1000, "lr": 3e-3}, seconds=5),
        Part("pde", "tanh", {"data": "helmholtz", "steps": 2000, "lr": 1e-2}, seconds=6),
    ]
}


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
