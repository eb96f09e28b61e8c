"""The rescue of a formula that overflows, interpreted in float64.

A rescue is many times the size of its formula and seldom runs, so it does not repay compiling.
Its program is int64 words: the number of steps, then each step's instruction and three operands.
An operand is an earlier step, the position of an input, or the bits of a number.
"""

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from nonlin.formula.codegen import Writer, compile_source
from nonlin.formula.operators import OPERATORS
from nonlin.formula.tree import Node, apply, symbol, walk
from nonlin.kernels.activation.redo import redo as redo_in_rows
from nonlin.kernels.loading import machine_function
from nonlin.kernels.vector.flow import cases, loop
from nonlin.kernels.vector.lanes import Lanes
from nonlin.kernels.vector.linking import Linked, linked
from nonlin.kernels.vector.memory import Pointer, call_with, scratch

_INSTRUCTIONS = [
    "number",
    "symbol",
    *(op for op, row in OPERATORS.items() if not row.definition or "lanes" in row.calls),
]
_CONDITIONS = {"and": 2, "or": 2, "where": 1}  # how many operands are truth values
_WORDS = 4  # in a step


def program(root: Node, inputs: Sequence[str]) -> Any:
    """The program for a tree, as a ctypes array. Its operators must be among the instructions."""
    steps = {node: number for number, node in enumerate(walk(root))}
    words = [len(steps)]
    for node in steps:
        operands = [steps[arg] for arg in node.args]
        if node.is_number:
            operands = [*struct.unpack("q", struct.pack("d", node.value))]
        elif node.name:
            operands = [inputs.index(node.name)]
        words += [_INSTRUCTIONS.index(node.op), *operands, 0, 0][:_WORDS]
    return (ctypes.c_int64 * len(words))(*words)


@cache
def interpreter() -> Callable[[int], None]:
    return machine_function((__name__, _source()), _interpret, Linked())


def redo(result: Lanes, is_needed: Lanes, rescue: int, *inputs: Lanes) -> Lanes:
    """A formula's source calls this. Linked target 0 is the interpreter; the programs follow."""

    def interpret(rows: Pointer) -> None:
        call_with(linked("int64", 0), linked("int64", 1 + rescue), rows, rows.width)

    return redo_in_rows(result, is_needed, interpret, *inputs)


def _source() -> str:
    """A function of three operands for each operator."""
    writer, operands = Writer("lanes", "float64", "yz"), [*map(symbol, "xyz")]
    calls = (apply(op, *operands[: OPERATORS[op].arity]) for op in _INSTRUCTIONS[2:])
    return writer.module(*(writer.function(f"_{call.op}", call) for call in calls))


def _interpret(address: Lanes) -> None:
    """Run a program. Each step works on a whole row, so it is decoded once for all the lanes."""
    arguments, functions = Pointer.at(address, "int64"), compile_source(_source())
    words, inputs = Pointer.at(arguments[0], "int64"), Pointer.at(arguments[1], "float64")
    steps, width = words[0], arguments[2]
    with scratch(steps * width, "float64") as rows:
        for step in loop(0, steps):
            instruction, *operands = (words[1 + step * _WORDS + i] for i in range(_WORDS))
            for number in cases(instruction, len(_INSTRUCTIONS)):
                op = _INSTRUCTIONS[number]
                for at in loop(0, width, rows.width):
                    if op == "number":
                        result = operands[0].view("float64")
                    elif op == "symbol":
                        result = (inputs + operands[0] * width + at).load()
                    else:
                        values = [(rows + one * width + at).load() for one in operands]
                        for position in range(_CONDITIONS.get(op, 0)):
                            values[position] = values[position] != 0
                        result = functions[f"_{op}"](*values)
                    (rows + step * width + at).store(result)
        for at in loop(0, width, rows.width):
            (inputs + at).store((rows + (steps - 1) * width + at).load())
