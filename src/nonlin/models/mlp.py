"""A multilayer perceptron, for feature vectors, coordinates or flattened images."""

import bisect
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

from pydantic import Field
from torch import nn

from nonlin.models.parts import Depth, Flatten, Width, check_weights, is_gated, with_glorot_weights
from nonlin.models.spec import MakeActivation, Shape
from nonlin.nn.layers import Dropout, Linear, Sequential
from nonlin.nn.layers.sequential import Scale

_TAPERED = (512, 256, 128)
_DEPTH, _WIDTH = 3, 256
_FINE_STEPS = 2**30


def mlp(
    activation: MakeActivation,
    input_shape: Shape,
    outputs: int,
    *,
    depth: Depth | None = None,
    width: Width | None = None,
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1,
    frequency: float | None = None,
) -> nn.Module:
    """With a `frequency`, the first layer starts within ±0.5 and is multiplied by it."""
    inputs = math.prod(input_shape)
    widths: Sequence[int] = [width or _WIDTH] * (depth or _DEPTH) if depth or width else _TAPERED
    check_weights(_weights(inputs, widths, outputs))
    branches = 1
    if is_gated(activation):
        widths, branches = _narrowed_for_gates(inputs, widths, outputs), 2

    network = Sequential()
    network.add_module("flatten", Flatten())
    for number, (before, after) in enumerate(pairwise((inputs, *widths)), 1):
        network.add_module(f"dense{number}", Linear(before, branches * after))
        if frequency and number == 1:
            network.add_module("frequency", Scale(frequency))
        network.add_module(f"activation{number}", activation(after))
        if dropout:
            network.add_module(f"dropout{number}", Dropout(dropout))
    network.add_module("head", Linear(widths[-1], outputs))
    with_glorot_weights(network)
    if frequency:
        for tensor in network.get_submodule("dense1").parameters():
            nn.init.uniform_(tensor, -0.5, 0.5)
    return network


def _weights(inputs: int, widths: Sequence[int], outputs: int, branches: int = 1) -> int:
    hidden = sum((before + 1) * after for before, after in pairwise((inputs, *widths)))
    return branches * hidden + (widths[-1] + 1) * outputs


def _narrowed_for_gates(inputs: int, widths: Sequence[int], outputs: int) -> Sequence[int]:
    """A gated layer has two branches, so narrow them all until the weights are as many."""
    wanted = _weights(inputs, widths, outputs)

    def narrowed(step: int) -> list[int]:
        # Each layer rounds up at a different point, so that they grow one unit at a time.
        scaled = (width * step / _FINE_STEPS + n / len(widths) for n, width in enumerate(widths))
        return [max(1, int(width)) for width in scaled]

    def excess(step: int) -> int:
        return _weights(inputs, narrowed(step), outputs, branches=2) - wanted

    enough = bisect.bisect_left(range(_FINE_STEPS), 0, key=excess)
    return narrowed(min(enough - 1, enough, key=lambda step: abs(excess(step))))
