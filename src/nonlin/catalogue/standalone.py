"""Code to copy, which needs nothing but its array library."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from textwrap import fill, indent
from typing import Any

import numpy as np

from nonlin.errors import NonlinError
from nonlin.formula import Formula, Parameter
from nonlin.formula.autograd import for_autograd
from nonlin.formula.codegen import Writer
from nonlin.formula.parameters import runs
from nonlin.formula.tree import Node

Learned = Mapping[str, Sequence[float]]  # each parameter's one value, or its value in each channel
Stored = list[tuple[str, list[Parameter]]]  # each tensor's name, and the parameters in it

_NUMPY = """\
@np.errstate(all="ignore")  # both sides of a choice are computed
def {name}(x):
    x = np.asarray(x) * 1.0  # integers become floats
{body}"""

_WIDE = "# The same, with each step as mantissa * exp(scale), so that none overflows.\n"

_MODULE = """\
class {name}(torch.nn.Module):
{summary}
{start}
    def forward(self, x):
{body}"""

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

# What a parameter of the module cannot be called.
_TAKEN = re.compile(
    "apply|bfloat16|buffers|channel_dim|children|compile|cpu|cuda|double|eval|float|forward|half"
    "|ipu|modules|mtia|parameters|to|train|training|type|xpu"
)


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
            lines = _returning(writer, tree)
        functions.append(_NUMPY.format(name=title, body=_block(lines, 1)))
    source = _note_on_learning(formula) + writer.module(*functions, *slower)
    return source.replace("from nonlin.formula import special", "from scipy import special")


def torch_code(formula: Formula, name: str) -> str:
    """Source that defines `name(x)` and `name_derivative(x)`, for autograd to differentiate."""
    writer = Writer("autograd", "float64", learned=())
    functions = [
        writer.function(title, for_autograd(each))
        for title, each in _with_derivative(formula, name)
    ]
    return _note_on_learning(formula) + _with_splines(writer, *functions)


def module_code(
    formula: Formula,
    name: str,
    summary: str,
    learned: Mapping[str, Any],
    random_slopes: tuple[float, float] | None,
) -> str:
    """Source of a `torch.nn.Module`, whose parameters start at any `learned` values.

    Those are one layer's, or a mapping from the names of several layers to theirs.
    """
    writer = Writer("autograd", "float64", [parameter.name for parameter in formula.learned])
    stored = list(_stored(formula.learned, writer.identifiers))
    if random_slopes:
        lines = [
            "return torch.nn.functional.rrelu(x, {}, {}, self.training)".format(*random_slopes)
        ]
    else:
        tree = for_autograd(formula, native=("sigmoid", "tanh", "expm1"))
        lines = [*_unpacking(stored, writer.identifiers), *_returning(writer, tree)]
    if any(isinstance(values, Mapping) for values in learned.values()):
        start, tables = _layer_constructor(stored), [_layer_table(stored, learned)]
    else:
        values = _start_values(formula.learned, learned)
        start, tables = _constructor(stored, values) if stored else "", []
    code = _MODULE.format(
        name=name,
        summary=indent(fill(f'"""{summary}"""', 92), "    "),
        start=start,
        body=_block(lines, 2),
    )
    return _with_splines(writer, code, *tables)


def _stored(
    learned: Sequence[Parameter], identifiers: Mapping[str, str]
) -> Iterator[tuple[str, list[Parameter]]]:
    """The tensors that `f.module()` has, so that a state dict fits both."""
    used = set()
    for name, run in runs(learned):
        name = identifiers.get(name, name)
        while name in used or _TAKEN.fullmatch(name):
            name += "_"
        used.add(name)
        yield name, run


def _start_values(parameters: Sequence[Parameter], learned: Learned) -> Learned:
    values = {one.name: [one.initial] for one in parameters}
    for name in learned.keys() - values.keys():
        raise NonlinError(f"The formula does not learn {name!r}.")
    values |= {name: [*map(_shortest, numbers)] for name, numbers in learned.items()}
    channels = max((len(values[one.name]) for one in parameters if one.per_channel), default=1)
    for one in parameters:
        if len(values[one.name]) not in (1, channels if one.per_channel else 1):
            raise NonlinError(f"{one.name} is given {len(values[one.name])} values.")
        if one.per_channel and len(values[one.name]) == 1:
            values[one.name] *= channels
    return values


def _shortest(number: float) -> float:
    """Write a value that was trained in float32 with no more digits than it has."""
    single = np.float32(number)
    return float(str(single)) if float(single) == number else float(number)


def _tensor(run: Sequence[Parameter], values: Learned) -> Sequence[Any]:
    """The values as their tensor holds them: [values], [channels] or [values, channels]."""
    rows = [values[one.name] for one in run]
    if not run[0].per_channel:
        return [row[0] for row in rows]
    return rows if len(run) > 1 else rows[0]


def _layer_table(stored: Stored, layers: Mapping[str, Learned]) -> str:
    lines = ["# What each layer learned, in the model's order.", "TRAINED = {"]
    for layer, learned in layers.items():
        values = _start_values([one for _, run in stored for one in run], learned)
        entries = [_wrapped(f"{name!r}: {_tensor(run, values)},") for name, run in stored]
        lines += [f"    {layer!r}: {{", _block(entries, 2), "    },"]
    return "\n".join([*lines, "}"])


def _layer_constructor(stored: Stored) -> str:
    per_channel = any(run[0].per_channel for _, run in stored)
    lines = [
        '"""`layer` is a name in TRAINED, or a position there, counted from 0."""',
        "super().__init__()",
        "values = TRAINED[layer if isinstance(layer, str) else list(TRAINED)[layer]]",
        *(f'self.{n} = torch.nn.Parameter(torch.tensor(values["{n}"]))' for n, _ in stored),
    ]
    return _init(", layer", lines, per_channel)


def _init(arguments: str, lines: list[str], per_channel: bool) -> str:
    if per_channel:
        arguments, lines = f"{arguments}, channel_dim=1", [*lines, "self.channel_dim = channel_dim"]
    return f"\n    def __init__(self{arguments}):\n{_block(lines, 2)}\n"


def _constructor(stored: Stored, values: Learned) -> str:
    lines, arguments = ["super().__init__()"], ""
    for name, run in stored:
        rows = [values[one.name] for one in run]
        start = f"torch.tensor({[row[0] for row in rows]})"
        if len(rows[0]) > 1:
            arguments, start = f", channels={len(rows[0])}", f"torch.tensor({_tensor(run, values)})"
        elif run[0].per_channel:
            arguments = ", channels"
            start += "[:, None].repeat(1, channels)" if len(run) > 1 else ".repeat(channels)"
        lines.append(_wrapped(f"self.{name} = torch.nn.Parameter({start})"))
    return _init(arguments, lines, per_channel=bool(arguments))


def _unpacking(stored: Stored, identifiers: Mapping[str, str]) -> Iterator[str]:
    if any(run[0].per_channel for _, run in stored):
        yield "shape = [-1] + [1] * (x.ndim - 1 - self.channel_dim % x.ndim)"
    for name, run in stored:
        names, tensor = [identifiers[one.name] for one in run], f"self.{name}"
        if len(run) == 1:
            yield f"{names[0]} = {tensor}{'.view(shape)' if run[0].per_channel else '[0]'}"
            yield from _mirroring(names[0], run[0])
            continue
        rows = f"[row.view(shape) for row in {tensor}]" if run[0].per_channel else tensor
        yield _wrapped(f"({', '.join(names)}) = {rows}")
        for each, one in zip(names, run, strict=True):
            yield from _mirroring(each, one)


def _mirroring(name: str, parameter: Parameter) -> Iterator[str]:
    """A value that crosses a bound is mirrored at it, and so keeps a gradient."""
    low, high = parameter.low, parameter.high
    if low is not None and high is not None:
        width = high - low
        yield f"{name} = torch.remainder({name} - {low}, {2 * width})"
        yield f"{name} = {low} + torch.where({name} > {width}, {2 * width} - {name}, {name})"
    elif (bound := high if low is None else low) is not None:
        sign = ">" if low is None else "<"
        mirrored = f"{2 * bound} - {name}" if bound else f"-{name}"
        yield f"{name} = torch.where({name} {sign} {bound}, {mirrored}, {name})  # within its bound"


def _with_derivative(formula: Formula, name: str) -> list[tuple[str, Formula]]:
    return [(name, formula.frozen()), (f"{name}_derivative", formula.frozen().derivative())]


def _note_on_learning(formula: Formula) -> str:
    note = (
        '# What the formula learns is fixed at its initial values. The "module" code trains it.\n'
    )
    return note if formula.learned else ""


def _with_splines(writer: Writer, *definitions: str) -> str:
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


def _returning(writer: Writer, tree: Node) -> list[str]:
    steps, (result,) = writer.statements(tree)
    return [*steps, f"return {result}"]


def _wrapped(line: str) -> str:
    """Break a long line, all of whose spaces but those around "=" are inside brackets."""
    return fill(line.replace(" = ", "\0"), 88, subsequent_indent="    ").replace("\0", " = ")


def _block(lines: Sequence[str], depth: int) -> str:
    return indent("\n".join(lines), "    " * depth)
