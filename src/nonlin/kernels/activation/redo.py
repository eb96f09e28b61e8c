"""A formula's slower function, called only for a vector in which the usual one has failed.

It is an LLVM function of its own, so that a kernel which applies the formula in many places
compiles it once, and it works in float64.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from nonlin.kernels.vector.flow import Variable, loop, when
from nonlin.kernels.vector.lanes import (
    ELEMENTS,
    Lanes,
    builder,
    lanes_of,
    stack_slot,
    where,
    writing_to,
)
from nonlin.kernels.vector.memory import Pointer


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


def _outlined(slower: Callable[..., Lanes], count: int, dtype: str, width: int) -> Any:
    """A function that reads `count` rows of inputs, and writes the result over the first."""
    module, name = builder().module, f"redo.{hash(slower.__code__):x}.{dtype}.{width}"
    if name in module.globals:
        return module.globals[name]
    signature = ir.FunctionType(ir.VoidType(), [ELEMENTS[dtype].as_pointer()])
    function = ir.Function(module, signature, name)
    function.linkage = "internal"
    function.attributes.add("noinline")
    function.attributes.add("nounwind")
    with writing_to(ir.IRBuilder(function.append_basic_block())):
        rows = Pointer(function.args[0], dtype, lanes_of("float64"))
        for at in loop(0, width, rows.width):
            inputs = [(rows + row * width + at).load().astype("float64") for row in range(count)]
            (rows + at).store(slower(*inputs))
        builder().ret_void()
    return function
