"""A formula inside a kernel: its value, its gradient, and its learned parameters' gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from nonlin.formula import Formula
from nonlin.formula.codegen import Writer
from nonlin.formula.rising import never_falls
from nonlin.kernels.activation.interpreter import interpreter, program
from nonlin.kernels.vector.flow import Index, Variable
from nonlin.kernels.vector.lanes import Lanes, fma, lane_numbers, where
from nonlin.kernels.vector.linking import Linked
from nonlin.kernels.vector.memory import Pointer

DERIVATIVES = "value", "slope", "second", "third"


@dataclass(frozen=True, eq=False)
class Code(Linked):
    """All that a kernel needs to know of a formula. Its numbers are linked, not in `source`."""

    source: str
    parameters: int
    never_falls: bool
    rescues: Sequence[Any] = field(default=(), repr=False)

    def targets(self) -> Sequence[Any]:
        return [interpreter(), *self.rescues] if self.rescues else []

    @property
    def vectors_at_once(self) -> int:
        """Several vectors hide each other's latency, unless parameters need the registers."""
        return 1 if self.parameters else 4


@lru_cache(maxsize=256)
def code_of(formula: Formula, dtype: str = "float32", order: int = 1) -> Code:
    """The formula's code, with a function for each of the `DERIVATIVES` up to this order."""
    writer = Writer("lanes", dtype, [parameter.name for parameter in formula.learned])
    definitions, derivative = formula.definitions(writer, dtype), formula.derivative()
    for name in DERIVATIVES[2 : order + 1]:
        derivative = derivative.derivative()
        definitions.append(writer.function(name, derivative.computation(dtype)))
    return Code(
        writer.module(*definitions),
        len(formula.learned),
        never_falls(formula.stable),
        [program(tree, [*writer.identifiers]) for tree in writer.rescues],
        numbers=tuple(writer.numbers),
    )


def backward_code(formula: Formula) -> Code:
    """The code whose `backward` takes what `StagedFormula.kept` gave."""
    return code_of(formula) if formula.learned else _SLOPE_GIVEN


_SLOPE_GIVEN = Code("def gradients(slope): return (slope,)", parameters=0, never_falls=False)


class StagedFormula:
    """A formula with its learned parameters in registers, one value a lane."""

    def __init__(self, code: Code, parameter: Callable[[int], Lanes]) -> None:
        self._functions: dict[str, Any] = {}
        exec(code.source, self._functions)  # written by nonlin.formula, never by a user
        self._parameters = [parameter(number) for number in range(code.parameters)]
        self._sums = [Variable(one.like(0)) for one in self._parameters]

    @classmethod
    def by_lane(
        cls, code: Code, table: Pointer, channels: Index, count: Index | None = None
    ) -> "StagedFormula":
        """Read a [parameter, channel] table, for a vector that runs along the channels."""
        return cls(code, lambda number: (table + number * channels).load(count))

    def apply(self, function: str, x: Lanes) -> Lanes:
        """Compute one of the `DERIVATIVES`."""
        return x.like(self._functions[function](x, *self._parameters))

    def kept(self, x: Lanes) -> Lanes:
        """What a backward pass needs: x, or just the slope, which is cheap beside the value."""
        return x if self._parameters else self.apply("slope", x)

    def backward(self, x: Lanes, upstream: Lanes, count: Index | None = None) -> Lanes:
        """Return the gradient for x, and add the first `count` lanes to the parameters' sums."""
        slope, *partials = self._functions["gradients"](x, *self._parameters)
        for total, partial in zip(self._sums, partials, strict=True):
            added = fma(upstream, partial, total.value)
            if count is not None:
                added = where(lane_numbers(x.width or 1) < count, added, total.value)
            total.value = added
        return upstream * x.like(slope)

    def sums(self) -> list[Lanes]:
        """Each parameter's gradient so far, lane by lane."""
        return [total.value for total in self._sums]

    def add_sums_by_lane(self, table: Pointer, channels: Index, count: Index | None = None) -> None:
        """Add the parameters' gradients to a table like that of `by_lane`."""
        for number, total in enumerate(self.sums()):
            row = table + number * channels
            row.store(row.load(count) + total, count)
