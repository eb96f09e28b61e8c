"""A formula as a function that a large kernel calls, on rows that are in the cache.

The large kernel is then compiled once for all formulas, and the formula has every register.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from nonlin.formula import Formula
from nonlin.kernels.activation.staged import Code, StagedFormula, code_of
from nonlin.kernels.loading import machine_function
from nonlin.kernels.vector.flow import Index, loop, when
from nonlin.kernels.vector.lanes import Lanes
from nonlin.kernels.vector.linking import Linked, linked
from nonlin.kernels.vector.memory import Pointer, call_with


@dataclass(frozen=True, eq=False)
class CalledCode(Linked):
    """All that a kernel needs to know of a formula that it calls."""

    parameters: int
    never_falls: bool
    code: Code = field(repr=False)

    def targets(self) -> Sequence[Any]:
        return [_function(self.code)]


@lru_cache(maxsize=256)
def called_code(formula: Formula) -> CalledCode:
    code = code_of(formula)
    return CalledCode(code.parameters, code.never_falls, code)


def activate_rows(
    source: Pointer, target: Pointer, table: Pointer, rows: Index, channels: Index, keeping: Index
) -> None:
    """In a kernel that has a `CalledCode`: write the values of [rows, channels] to `target`.

    If `keeping` is not 0, `source` gets what `StagedFormula.kept` gives; otherwise the two may be
    the same. The table is [parameter, channels], and the channels fill whole vectors.
    """
    call_with(linked("int64", 0), source, target, table, rows, channels, keeping)


@lru_cache(maxsize=256)
def _function(code: Code) -> Callable[[int], None]:
    return machine_function((__name__, code), lambda words: _write(code, words), code)


def _write(code: Code, address: Lanes) -> None:
    words = Pointer.at(address, "int64")
    source, target, table = (Pointer.at(words[number], "float32") for number in range(3))
    rows, channels, keeping = (words[number] for number in range(3, 6))
    size = rows * channels

    def activate(formula: StagedFormula, at: Lanes, count: Lanes | None = None) -> None:
        x = (source + at).load(count)
        (target + at).store(formula.apply("value", x), count)
        if not code.parameters:
            with when(keeping != 0):
                (source + at).store(formula.kept(x), count)

    if code.parameters:
        for channel in loop(0, channels, source.width):
            formula = StagedFormula.by_lane(code, table + channel, channels)
            for at in loop(channel, size, channels):
                activate(formula, at)
    else:
        source, target = (
            one.cast("float32", code.vectors_at_once * one.width) for one in (source, target)
        )
        formula = StagedFormula(code, source.full)
        for at in loop(0, size, source.width):
            activate(formula, at, size - at)
