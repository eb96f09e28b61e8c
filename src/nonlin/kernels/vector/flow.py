"""Loops, branches and variables that exist when a kernel runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from nonlin.kernels.vector.lanes import ELEMENTS, Lanes, builder, call, spread, stack_slot

Index: TypeAlias = Lanes | int


def index(value: Index) -> Lanes:
    return spread(value, "int64", None)


class Variable:
    """A value that changes inside a `loop` or `when`. LLVM keeps it in a register."""

    def __init__(self, initial: Lanes) -> None:
        self._slot = stack_slot(initial.ir.type)
        self.value = initial

    @property
    def value(self) -> Lanes:
        return Lanes(builder().load(self._slot))

    @value.setter
    def value(self, new: Lanes) -> None:
        builder().store(new.ir, self._slot)


def loop(start: Index, stop: Index, step: Index = 1) -> Iterator[Lanes]:
    """`range`, at run time. The body of the `for` is written once, so it may not `break`."""
    counter, end = Variable(index(start)), index(stop)
    body, done = builder().append_basic_block(), builder().append_basic_block()
    builder().cbranch((counter.value < end).ir, body, done)
    builder().position_at_end(body)
    current = counter.value
    yield current
    counter.value = Lanes(builder().add(current.ir, index(step).ir, flags=["nsw"]))
    again = builder().cbranch((counter.value < end).ir, body, done)
    again.set_metadata("llvm.loop", _not_unrolled())
    builder().position_at_end(done)


def _not_unrolled() -> Any:
    """Kernels unroll by themselves as far as the registers allow. LLVM would go further."""
    module = builder().module
    hints = module.add_metadata([str(len(module.metadata))])  # unique, and it must name itself
    hints.operands = (hints, module.add_metadata(["llvm.loop.unroll.disable"]))
    return hints


def set_bits(mask: Lanes) -> Iterator[Lanes]:
    """Loop over the positions of the ones in an int64, lowest first."""
    left = Variable(mask)
    body, done = builder().append_basic_block(), builder().append_basic_block()
    builder().cbranch((mask != 0).ir, body, done)
    builder().position_at_end(body)
    current = left.value
    left.value = current & (current - 1)
    yield Lanes(call("llvm.cttz.i64", current.ir.type, current.ir, ELEMENTS["bool"](1)))
    builder().cbranch((left.value != 0).ir, body, done)
    builder().position_at_end(done)


def cases(value: Lanes, count: int) -> Iterator[int]:
    """`match`, at run time. The body of the `for` is written for each number below `count`."""
    done = builder().append_basic_block()
    switch = builder().switch(value.ir, done)
    for number in range(count):
        switch.add_case(number, body := builder().append_basic_block())
        builder().position_at_end(body)
        yield number
        builder().branch(done)
    builder().position_at_end(done)


@contextmanager
def when(condition: Lanes, likely: bool | None = None) -> Iterator[None]:
    """`if`, at run time, on a scalar condition."""
    with builder().if_then(condition.ir, likely=likely):
        yield
