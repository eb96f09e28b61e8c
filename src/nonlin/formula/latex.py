"""A tree as LaTeX, the way a paper would set it."""

import math
import re
from collections.abc import Sequence

from nonlin.formula.operators import OPERATORS
from nonlin.formula.printing import BINDINGS, Binding, Printed, literal
from nonlin.formula.rewriting import Rules, instantiate
from nonlin.formula.simplify import simplified
from nonlin.formula.tokens import GREEK
from nonlin.formula.tree import ONE, Node, number, substitute, walk

_LARGEST_SIMPLIFIED = 600  # operations and operands
_FUNCTION = re.compile(r"\\(sinh?|cosh?|tanh?|operatorname\{sech\})(?=\(|\\left\()")
_LOOKS_CALLED = re.compile(r"(\be|\\sigma|\\[pP]hi)$")  # if anything follows with no dot
_OPPOSITES = {"lt": r"\le", "le": "<", "gt": r"\ge", "ge": ">"}  # with the sides swapped
_AS_PRINTED = Rules("u^k -> 1/u^-k")


def as_in_a_textbook(root: Node) -> Node:
    """A derivative for reading: stable operators spelled out, and then simplified."""
    root = _spelled_out(root)
    return simplified(root) if root.size <= _LARGEST_SIMPLIFIED else root


def _spelled_out(root: Node) -> Node:
    textbook = substitute(root, {}, _in_textbook_form)
    is_short = textbook.size < 10 * root.size + 100  # nested softsigns double it at every level
    return textbook if is_short else root


def to_latex(root: Node, simplify: bool = False) -> str:
    root = as_in_a_textbook(root) if simplify else _spelled_out(root)
    done: dict[Node, Printed] = {}
    for node in walk(root):
        done[node] = _typeset(node, done)
    return done[root].text


def symbol_latex(name: str) -> str:
    stem, subscript = re.findall(r"^([A-Za-z]+)_?(.*)", name)[0]
    base = f"\\{stem}" if stem in GREEK else stem if len(stem) == 1 else rf"\mathrm{{{stem}}}"
    subscript = subscript.replace("_", r"\_")
    return f"{base}_{{{subscript}}}" if subscript else base


def _in_textbook_form(op: str, *args: Node) -> Node:
    shown = OPERATORS[op].shown
    return instantiate(shown, args, _AS_PRINTED.build) if shown else _AS_PRINTED.build(op, *args)


def _typeset(node: Node, done: dict[Node, Printed]) -> Printed:
    args = [done[arg] for arg in node.args]
    match node.op:
        case "number":
            return _number(node.value)
        case "symbol":
            return Printed(symbol_latex(node.name))
        case "where":
            return _cases(node, done)
        case "neg":
            return Printed(f"-{_at_least(args[0], Binding.PRODUCT)}", Binding.SIGN)
        case "mul":
            return _product(*args)
        case "div":
            return Printed(rf"\frac{{{args[0].text}}}{{{args[1].text}}}", Binding.POWER)
        case "pow" if (
            node.args[1] is number(2)
            and (name := _FUNCTION.match(args[0].text))
            and args[0].binding == Binding.ATOM
        ):
            return Printed(f"{name[0]}^{{2}}{args[0].text[name.end() :]}", Binding.POWER)
        case "pow":
            return Printed(f"{_at_least(args[0], Binding.ATOM)}^{{{args[1].text}}}", Binding.POWER)
        case "exp" if node.args[0] is ONE:
            return Printed("e")
        case "exp" if node.size <= 8:
            return Printed(f"e^{{{args[0].text}}}", Binding.POWER)
        case "and" if node.args[0].args[1] is node.args[1].args[0] and _is_chain(node):
            tail = args[1].text.removeprefix(done[node.args[1].args[0]].text)
            return Printed(args[0].text + tail, Binding.COMPARISON)
    operator = OPERATORS[node.op]
    if operator.infix:
        binding = BINDINGS[node.op]
        signed = binding == Binding.SUM and args[1].text.startswith("-")
        right = _bracketed(args[1].text) if signed else _at_least(args[1], binding + 1)
        mark = operator.latex or operator.infix
        return Printed(f"{_at_least(args[0], binding)} {mark} {right}", binding)
    escaped = node.op.replace("_", r"\_")
    form = operator.latex or rf"\operatorname{{{escaped}}}(#)"
    inside = ", ".join(arg.text for arg in args)
    return Printed(form.replace("(#)", _bracketed(inside)).replace("#", inside))


def _is_chain(node: Node) -> bool:
    return all(link.op in ("lt", "le", "gt", "ge") for link in node.args)


def _number(value: float) -> Printed:
    if not math.isfinite(value):
        return literal({math.inf: r"\infty", -math.inf: r"-\infty"}.get(value, r"\mathrm{NaN}"))
    digits, _, exponent = f"{value:.15g}".partition("e")
    if not exponent:
        return literal(digits)
    return Printed(rf"{digits} \cdot 10^{{{int(exponent)}}}", Binding.PRODUCT)


def _product(left: Printed, right: Printed) -> Printed:
    first, second = _at_least(left, Binding.PRODUCT), _at_least(right, Binding.PRODUCT)
    if second.startswith("-"):
        second = _bracketed(second)
    runs_together = second[0].isdigit() or (first[-1].isdigit() and second.startswith(r"\frac"))
    runs_together |= bool(_LOOKS_CALLED.search(first))
    return Printed(first + (r" \cdot " if runs_together else r"\,") + second, Binding.PRODUCT)


def _cases(node: Node, done: dict[Node, Printed]) -> Printed:
    rows: list[str] = []
    bounds: dict[tuple[Node, bool], Node] = {}  # the last condition on each side of a quantity
    while node.op == "where":
        condition, value, node = node.args
        text = done[condition].text
        if condition.op in _OPPOSITES and not condition.args[1].varies:
            side = condition.args[0], condition.op in ("lt", "le")
            if earlier := bounds.get(side):  # x < 1 after x < 0 is shown as 0 ≤ x < 1
                text = f"{done[earlier.args[1]].text} {_OPPOSITES[earlier.op]} {text}"
            bounds[side] = condition
        rows.append(rf"{done[value].text} & \text{{if }} {text}")
    rows.append(rf"{done[node].text} & \text{{otherwise}}")
    return Printed(r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}", Binding.CHOICE)


def _at_least(part: Printed, binding: int) -> str:
    return part.text if part.binding >= binding else _bracketed(part.text)


def _bracketed(text: str) -> str:
    tall: Sequence[str] = (r"\frac", r"\begin", r"\sqrt", "^", "(")
    return rf"\left({text}\right)" if any(mark in text for mark in tall) else f"({text})"
