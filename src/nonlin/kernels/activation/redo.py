"""A formula's slower function, called only for a vector in which the usual one has failed.

It is an LLVM function of its own, so that a kernel which applies the formula in many places
compiles it once, and it works in float64.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

from llvmlite import ir

from nonlin.kernels.vector.flow import Variable, loop, when
from nonlin.kernels.vector.lanes import (
    ELEMENTS,
    Lanes,
    Operand,
    builder,
    lanes_of,
    stack_slot,
    where,
    writing_to,
)
from nonlin.kernels.vector.memory import Pointer

_SLOWER = "slower"
_Function = TypeVar("_Function", bound=Callable[..., Lanes])


def redo(result: Lanes, is_needed: Lanes, slower: Callable[..., Lanes], *inputs: Lanes) -> Lanes:
    dtype, width = inputs[0].dtype, inputs[0].width
    assert width
    room = stack_slot(ir.ArrayType(ELEMENTS[dtype], len(inputs) * width))
    rows, best = Pointer(room, dtype, width).cast(dtype), Variable(result)
    with when(is_needed.any(), likely=False):
        for number, one in enumerate(inputs):
            (rows + number * width).store(one)
        builder().call(_outlined(slower, len(inputs), dtype, width), [rows.ir])
        best.value = where(is_needed, rows.load(), result)
    return best.value


def once_if_rare(function: _Function) -> _Function:
    """Make slower functions call this one, which they may need dozens of times, and not copy it."""

    @wraps(function)
    def called(*operands: Operand) -> Lanes:
        if not builder().function.name.startswith(_SLOWER):
            return function(*operands)
        model = next(one for one in operands if isinstance(one, Lanes))
        kind, name = model.ir.type, f"{function.__name__}.{model.suffix}"
        if name not in builder().module.globals:
            with _defining(name, kind, [kind] * len(operands)) as arguments:
                builder().ret(function(*map(Lanes, arguments)).ir)
        arguments = [model.like(one).ir for one in operands]
        return Lanes(builder().call(builder().module.globals[name], arguments))

    return cast(_Function, called)


def _outlined(slower: Callable[..., Lanes], count: int, dtype: str, width: int) -> Any:
    """A function that reads `count` rows of inputs, and writes the result over the first."""
    name = f"{_SLOWER}.{hash(slower.__code__):x}.{dtype}.{width}"
    if name not in builder().module.globals:
        with _defining(name, ir.VoidType(), [ELEMENTS[dtype].as_pointer()]) as (start,):
            rows = Pointer(start, dtype, lanes_of("float64"))
            for at in loop(0, width, rows.width):
                inputs = [(rows + row * width + at).load() for row in range(count)]
                (rows + at).store(slower(*(one.astype("float64") for one in inputs)))
            builder().ret_void()
    return builder().module.globals[name]


@contextmanager
def _defining(name: str, result: Any, parameters: Sequence[Any]) -> Iterator[Sequence[Any]]:
    function = ir.Function(builder().module, ir.FunctionType(result, parameters), name)
    function.linkage = "internal"
    function.attributes.add("noinline")
    function.attributes.add("nounwind")
    with writing_to(ir.IRBuilder(function.append_basic_block())):
        yield function.args
