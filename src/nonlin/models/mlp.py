"""A multilayer perceptron, for feature vectors or flattened images."""

import math
from itertools import pairwise

from torch import nn

from nonlin.models.parts import Flatten, with_glorot_weights
from nonlin.models.spec import MakeActivation, Shape
from nonlin.nn.layers import Dropout, Linear

_WIDTHS = (512, 256, 128)


def mlp(activation: MakeActivation, input_shape: Shape, classes: int) -> nn.Module:
    network = nn.Sequential()
    network.add_module("flatten", Flatten())
    for number, (inputs, outputs) in enumerate(pairwise((math.prod(input_shape), *_WIDTHS)), 1):
        network.add_module(f"dense{number}", Linear(inputs, outputs))
        network.add_module(f"activation{number}", activation(outputs))
        network.add_module(f"dropout{number}", Dropout(0.1))
    network.add_module("head", Linear(_WIDTHS[-1], classes))
    return with_glorot_weights(network)
