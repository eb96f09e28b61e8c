"""Layers that run in the CPU kernels where they can, and in stock operations everywhere else.

Both ways give the same numbers, up to rounding. Images come out channels-last.
"""

from nonlin.nn.layers.batch_norm import BatchNorm2d
from nonlin.nn.layers.conv import Conv2d, ConvActivation
from nonlin.nn.layers.dropout import Dropout
from nonlin.nn.layers.layer_norm import LayerNorm
from nonlin.nn.layers.linear import Linear
from nonlin.nn.layers.pooling import ActivationPool, ConvPool
from nonlin.nn.layers.sequential import Sequential

__all__ = [
    "ActivationPool",
    "BatchNorm2d",
    "Conv2d",
    "ConvActivation",
    "ConvPool",
    "Dropout",
    "LayerNorm",
    "Linear",
    "Sequential",
]
