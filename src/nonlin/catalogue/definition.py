"""`Definition`: one entry of the catalogue."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from nonlin.errors import NonlinError, suggest
from nonlin.formula import Formula, Parameter, Value
from nonlin.formula.evaluation import evaluate
from nonlin.formula.grammar import template
from nonlin.formula.parameters import assignment, initial
from nonlin.formula.reader import read
from nonlin.formula.tree import symbols_in

# A formula's text, or a function that picks it from the parameters' values.
Text: TypeAlias = str | Callable[[Mapping[str, Value]], str]


@dataclass(frozen=True)
class Definition:
    name: str
    equation: Text
    note: str
    defaults: Mapping[str, Value] = field(default_factory=dict)
    aliases: tuple[str, ...] = ()
    stable: Text = ""  # an equal formula to compute, where the equation would lose digits
    differences: tuple[str, ...] = ()  # where a framework means something else by the name
    keywords: Mapping[str, str] = field(default_factory=dict)  # frameworks' names for parameters
    requires: str = ""  # a condition on the parameters
    nonzero: tuple[str, ...] = ()  # parameters that keep their sign when they are learned

    def parameter_named(self, name: str) -> str:
        known = {key: key for key in self.defaults} | dict(self.keywords)
        if name.lower() not in known:
            has = f" It has {', '.join(self.defaults)}." if self.defaults else " It has none."
            raise NonlinError(
                f"{self.name} has no parameter {name!r}.{suggest(name, known) or has}"
            )
        return known[name.lower()]

    def formula(self, values: Mapping[str, Value]) -> Formula:
        """The formula that is computed."""
        return _formula(self.stable or self.equation, self.completed(values))

    def displayed(self, values: Mapping[str, Value]) -> Formula:
        return _formula(self.equation, self.completed(values))

    def completed(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """Every parameter's value, checked, and with the bounds that learning it needs."""
        values = {
            name: _like(default, values.get(name, default))
            for name, default in self.defaults.items()
        }
        numbers = {name: initial(value) for name, value in values.items()}
        if needs := self._unmet(numbers):
            given = ", ".join(assignment(name, number) for name, number in numbers.items())
            raise NonlinError(f"{self.name} needs {needs}, but has {given}.")
        for name in self.nonzero:
            if isinstance(value := values[name], Parameter):
                values[name] = value.away_from(0)
        return {
            name: replace(value, name=name) if isinstance(value, Parameter) else value
            for name, value in values.items()
        }

    def _unmet(self, numbers: Mapping[str, float]) -> str | None:
        if any(map(math.isnan, numbers.values())):
            return "numbers"
        if self.requires and not evaluate(template(self.requires), numbers):
            return self.requires
        return next((f"{name} != 0" for name in self.nonzero if numbers[name] == 0), None)


def _like(default: Value, value: Value) -> Value:
    """What is learned by default stays so: in `prelu(0.1)` the number is where it starts."""
    if isinstance(value, Parameter) or not isinstance(default, Parameter):
        return value
    low, high = default.bounds
    return (
        replace(default, initial=value) if low <= value <= high else Parameter(default.name, value)
    )


def _formula(text: Text, values: Mapping[str, Value]) -> Formula:
    tree = read(text if isinstance(text, str) else text(values), given=values).formula.tree
    used = symbols_in(tree)
    return Formula(tree, {name: value for name, value in values.items() if name in used})
