"""Code to copy, which needs nothing but its array library. `standalone_module` builds on it."""

import ast
import re
from collections.abc import Sequence
from importlib.resources import files
from textwrap import indent

from nonlin.formula import Formula
from nonlin.formula.autograd import for_autograd
from nonlin.formula.codegen import Writer
from nonlin.formula.tree import Node

_NUMPY = """\
@np.errstate(all="ignore")  # both sides of a choice are computed
def {name}(x):
    x = np.asarray(x) * 1.0  # integers become floats
{body}"""

_WIDE = "# The same, with each step as mantissa * exp(scale), so that none overflows.\n"

GATE = """\
class Gate(torch.nn.Module):
    \"""The gated form, activation(a) * b. One tensor is halved into a and b.\"""

    def __init__(self, activation, channel_dim=-1):
        super().__init__()
        self.activation, self.channel_dim = activation, channel_dim

    def forward(self, a, b=None):
        if b is None:
            a, b = a.chunk(2, self.channel_dim)
        return self.activation(a) * b
"""


def numpy_code(formula: Formula, name: str) -> str:
    """Source that defines `name(x)` and `name_derivative(x)`."""
    writer, functions, slower = Writer("numpy", "float64", learned=()), [], []
    for title, each in _with_derivative(formula, name):
        tree, rescue = each.computation("float64")
        if rescue and not rescue.is_rare:
            steps, (result, is_needed) = writer.statements(tree, rescue.is_needed)
            lines = [
                *steps,
                f"failed = {is_needed}",
                f"return np.where(failed, _{title}_wide(x), {result})",
            ]
            slower.append(_WIDE + writer.function(f"_{title}_wide", rescue.tree))
        else:
            lines = body_lines(writer, tree)
        functions.append(_NUMPY.format(name=title, body=indented(lines, 1)))
    source = _note_on_learning(formula) + writer.module(*functions, *slower)
    return source.replace("from nonlin.formula import special", "from scipy import special")


def torch_code(formula: Formula, name: str) -> str:
    """Source that defines `name(x)` and `name_derivative(x)`, for autograd to differentiate."""
    writer = Writer("autograd", "float64", learned=())
    functions = [
        writer.function(title, for_autograd(each))
        for title, each in _with_derivative(formula, name)
    ]
    return _note_on_learning(formula) + with_splines(writer, *functions)


def _with_derivative(formula: Formula, name: str) -> list[tuple[str, Formula]]:
    return [(name, formula.frozen()), (f"{name}_derivative", formula.frozen().derivative())]


def _note_on_learning(formula: Formula) -> str:
    note = (
        '# What the formula learns is fixed at its initial values. The "module" code trains it.\n'
    )
    return note if formula.learned else ""


def with_splines(writer: Writer, *definitions: str) -> str:
    """The whole source, with a copy of the spline functions that it calls."""
    code = "\n\n\n".join(definitions)
    if called := set(re.findall(r"\bsplines\.(\w+)", code)):
        source = files("nonlin.formula").joinpath("torch_splines.py").read_text("utf-8")
        for part in ast.parse(source).body:
            if isinstance(part, ast.FunctionDef) and (
                part.name in called or "spline" not in part.name
            ):
                code += f"\n\n\n{ast.get_source_segment(source, part)}"
        code = re.sub(r"\bsplines\.", "", re.sub(r"\bTensor\b", "torch.Tensor", code))
    return writer.module(code)


def body_lines(writer: Writer, tree: Node) -> list[str]:
    steps, (result,) = writer.statements(tree)
    return [*steps, f"return {result}"]


def indented(lines: Sequence[str], depth: int) -> str:
    return indent("\n".join(lines), "    " * depth)
