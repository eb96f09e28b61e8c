"""`paper-cnn`: two convolutions and a dense layer, with Keras's defaults."""

from collections import OrderedDict

from torch import nn

from nonlin.models.parts import Flatten, with_glorot_weights
from nonlin.models.spec import MakeActivation, Shape
from nonlin.nn.layers import Conv2d, ConvActivation, ConvPool, Dropout, Linear


def _cnn(activation: MakeActivation, input_shape: Shape, outputs: int, padding: int) -> nn.Module:
    channels, *sides = input_shape
    height, width = ((side - 4 + 4 * padding) // 2 for side in sides)
    layers = OrderedDict(
        conv1=ConvActivation(Conv2d(channels, 32, 3, padding=padding), activation(32)),
        conv2=ConvPool(Conv2d(32, 64, 3, padding=padding), activation(64), dropout=0.25),
        flatten=Flatten(),
        dense=Linear(height * width * 64, 128),
        dense_activation=activation(128),
        dropout=Dropout(0.5),
        head=Linear(128, outputs),
    )
    return with_glorot_weights(nn.Sequential(layers))


def paper_cnn(activation: MakeActivation, input_shape: Shape, outputs: int) -> nn.Module:
    return _cnn(activation, input_shape, outputs, padding=0)


def paper_cnn_padded(activation: MakeActivation, input_shape: Shape, outputs: int) -> nn.Module:
    return _cnn(activation, input_shape, outputs, padding=1)
