"""A formula's named parameters: fixed numbers, and those that training may change."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeAlias

from nonlin.errors import NonlinError
from nonlin.formula.printing import number_text

_MARGIN = 1e-3  # how near training may take a parameter to a value that it must not reach


@dataclass(frozen=True)
class Parameter:
    """A learned parameter. A bound of None is no bound."""

    name: str
    initial: float
    low: float | None = None
    high: float | None = None
    per_channel: bool = False

    def __post_init__(self) -> None:
        low, high = self.bounds
        if not math.isfinite(self.initial):
            raise NonlinError(f"{self.text} must start at a finite number.")
        if not low < high:
            raise NonlinError(f"In {self.text}, low must be less than high.")
        if not low <= self.initial <= high:
            raise NonlinError(f"{self.text} starts outside its bounds.")

    @property
    def bounds(self) -> tuple[float, float]:
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )

    @property
    def text(self) -> str:
        """As it is typed: `learn(1, low=0)`."""
        bounds = {"low": self.low, "high": self.high}
        options = [f"{key}={number_text(at)}" for key, at in bounds.items() if at is not None]
        options += ["per_channel=True"] * self.per_channel
        return f"learn({', '.join([number_text(self.initial), *options])})"

    def within(self, low: float, high: float) -> "Parameter":
        """The same parameter, held inside these bounds as well as its own."""
        low, high = max(low, self.bounds[0]), min(high, self.bounds[1])
        return replace(
            self, low=None if low == -math.inf else low, high=None if high == math.inf else high
        )

    def away_from(self, forbidden: float) -> "Parameter":
        """The same parameter, held on the side of this value on which it starts."""
        margin = min(_MARGIN, abs(self.initial - forbidden) / 2)
        if self.initial > forbidden:
            return self if self.bounds[0] > forbidden else self.within(forbidden + margin, math.inf)
        return self if self.bounds[1] < forbidden else self.within(-math.inf, forbidden - margin)


Value: TypeAlias = float | Parameter


def initial(value: Value) -> float:
    return value.initial if isinstance(value, Parameter) else value


def runs(learned: Sequence[Parameter]) -> Iterator[tuple[str, list[Parameter]]]:
    """Group a numbered run (c0, c1...) that can share a tensor, under its stem."""

    def kind(one: Parameter) -> tuple[str, tuple[float, float], bool]:
        return one.name.rstrip("0123456789"), one.bounds, one.per_channel

    for (stem, *_), members in groupby(learned, kind):
        run = list(members)
        yield stem if len(run) > 1 else run[0].name, run


def assignment(name: str, value: Value) -> str:
    return f"{name}={value.text if isinstance(value, Parameter) else number_text(value)}"
