"""A slower way to a result, taken only for a vector in which the usual one has failed."""

from collections.abc import Callable

from llvmlite import ir

from nonlin.kernels.vector.flow import Variable, when
from nonlin.kernels.vector.lanes import ELEMENTS, Lanes, stack_slot, where
from nonlin.kernels.vector.memory import Pointer


def redo(
    result: Lanes, is_needed: Lanes, slower: Callable[[Pointer], None], *inputs: Lanes
) -> Lanes:
    """`slower` is given the inputs as rows of float64, and writes its result over the first."""
    width = inputs[0].width
    assert width
    room = stack_slot(ir.ArrayType(ELEMENTS["float64"], len(inputs) * width))
    rows, best = Pointer(room, "float64", width).cast("float64"), Variable(result)
    with when(is_needed.any(), likely=False):
        for number, one in enumerate(inputs):
            (rows + number * width).store(one)
        slower(rows)
        best.value = where(is_needed, result.like(rows.load()), result)
    return best.value
