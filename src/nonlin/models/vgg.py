"""The eight convolutions of VGG-11 (Simonyan and Zisserman, 2015), with batch normalisation."""

from torch import nn

from nonlin.models.parts import AveragePixels, with_glorot_weights
from nonlin.models.spec import MakeActivation, Shape
from nonlin.nn.layers import ActivationPool, BatchNorm2d, Conv2d, Linear

_WIDTHS = (64, 128, 256, 256, 512, 512, 512, 512)
_POOLED = (1, 2, 4, 6, 8)


def vgg(activation: MakeActivation, input_shape: Shape, outputs: int) -> nn.Module:
    channels, side = input_shape[0], min(input_shape[1:])
    network = nn.Sequential()
    for number, width in enumerate(_WIDTHS, 1):
        network.add_module(f"conv{number}", Conv2d(channels, width, 3, padding=1, bias=False))
        network.add_module(f"norm{number}", BatchNorm2d(width))
        if number in _POOLED and side > 1:
            network.add_module(f"pool{number}", ActivationPool(activation(width)))
            side //= 2
        else:
            network.add_module(f"activation{number}", activation(width))
        channels = width
    network.add_module("average", AveragePixels())
    network.add_module("head", Linear(channels, outputs))
    return with_glorot_weights(network)
