"""A tree as text that parses back to the same tree, and the brackets that all printers share."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from nonlin.formula.operators import OPERATORS
from nonlin.formula.tree import COMPARISONS, Node, fold


class Binding(IntEnum):
    """How tightly a piece of text holds together."""

    CHOICE = 0
    OR = 1
    AND = 2
    COMPARISON = 3
    SUM = 4
    PRODUCT = 5
    SIGN = 6
    POWER = 7
    ATOM = 8


BINDINGS = {
    "or": Binding.OR,
    "and": Binding.AND,
    **dict.fromkeys(COMPARISONS, Binding.COMPARISON),
    "add": Binding.SUM,
    "sub": Binding.SUM,
    "mul": Binding.PRODUCT,
    "div": Binding.PRODUCT,
}


class Printed(NamedTuple):
    text: str
    binding: int = Binding.ATOM

    def at_least(self, binding: int) -> str:
        """The text, in brackets unless it holds together this tightly."""
        return self.text if self.binding >= binding else f"({self.text})"


def number_text(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def literal(text: str) -> Printed:
    return Printed(text, Binding.SIGN if text.startswith("-") else Binding.ATOM)


def call(name: str, args: Sequence[Printed]) -> Printed:
    return Printed(f"{name}({', '.join(arg.text for arg in args)})")


def infix(op: str, args: Sequence[Printed], mark: str) -> Printed:
    if op == "neg":
        return Printed(f"-{args[0].at_least(Binding.POWER)}", Binding.SIGN)
    binding = BINDINGS[op]
    return Printed(f"{args[0].at_least(binding)}{mark}{args[1].at_least(binding + 1)}", binding)


def choice(condition: Printed, yes: Printed, no: Printed) -> Printed:
    return Printed(f"{yes.at_least(Binding.OR)} if {condition.text} else {no.text}", Binding.CHOICE)


def to_text(root: Node) -> str:
    return fold(root, _print).text


def _print(node: Node, args: Sequence[Printed]) -> Printed:
    match node.op:
        case "number":
            return literal(number_text(node.value))
        case "symbol" | "pi":
            return Printed(node.name or "pi")
        case "where":
            return choice(*args)
        case "pow":
            base, exponent = args[0].at_least(Binding.ATOM), args[1].at_least(Binding.SIGN)
            return Printed(f"{base}^{exponent}", Binding.POWER)
        case "and" | "or":
            return infix(node.op, args, f" {node.op} ")
        case "mul" | "div":
            return infix(node.op, args, OPERATORS[node.op].infix)
    mark = OPERATORS[node.op].infix
    return infix(node.op, args, f" {mark} ") if mark else call(node.op, args)
