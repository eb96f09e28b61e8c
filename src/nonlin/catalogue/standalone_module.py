"""A `torch.nn.Module` to copy, which trains what the formula learns and needs no nonlin."""

import re
from collections.abc import Iterator, Mapping, Sequence
from textwrap import fill, indent
from typing import Any

import numpy as np

from nonlin.catalogue.standalone import body_lines, indented, with_splines
from nonlin.errors import NonlinError
from nonlin.formula import Formula, Parameter
from nonlin.formula.autograd import for_autograd
from nonlin.formula.codegen import Writer
from nonlin.formula.parameters import runs

Learned = Mapping[str, Sequence[float]]  # each parameter's one value, or its value in each channel
Stored = list[tuple[str, list[Parameter]]]  # each tensor's name, and the parameters in it

_MODULE = """\
class {name}(torch.nn.Module):
{summary}
{start}
    def forward(self, x):
{body}"""

# What a parameter of the module cannot be called.
_TAKEN = re.compile(
    "apply|bfloat16|buffers|channel_dim|children|compile|cpu|cuda|double|eval|float|forward|half"
    "|ipu|modules|mtia|parameters|to|train|training|type|xpu"
)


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
        lines = [*_unpacking(stored, writer.identifiers), *body_lines(writer, tree)]
    if any(isinstance(values, Mapping) for values in learned.values()):
        start, tables = _layer_constructor(stored), [_layer_table(stored, learned)]
    else:
        values = _start_values(formula.learned, learned)
        start, tables = _constructor(stored, values) if stored else "", []
    code = _MODULE.format(
        name=name,
        summary=indent(fill(f'"""{summary}"""', 92), "    "),
        start=start,
        body=indented(lines, 2),
    )
    return with_splines(writer, code, *tables)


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
        lines += [f"    {layer!r}: {{", indented(entries, 2), "    },"]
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
    return f"\n    def __init__(self{arguments}):\n{indented(lines, 2)}\n"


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


def _wrapped(line: str) -> str:
    """Break a long line, all of whose spaces but those around "=" are inside brackets."""
    return fill(line.replace(" = ", "\0"), 88, subsequent_indent="    ").replace("\0", " = ")
