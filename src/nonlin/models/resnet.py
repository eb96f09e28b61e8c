"""Residual networks (He, Zhang, Ren and Sun, 2016), with projections where shapes change."""

from collections import OrderedDict
from collections.abc import Sequence

from torch import Tensor, nn

from nonlin.models.parts import AveragePixels, Depth, Width, check_weights, with_glorot_weights
from nonlin.models.spec import MakeActivation, Shape
from nonlin.nn.layers import BatchNorm2d, Conv2d, Linear

_LARGEST_SMALL_SIDE = 64


class NormedConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
        self.norm = BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        normed: Tensor = self.norm(self.conv(x))
        return normed


class ResidualBlock(nn.Module):
    """Convolutions with activations between them, added to the input and activated again."""

    def __init__(
        self, activation: MakeActivation, convs: Sequence[NormedConv], stride: int
    ) -> None:
        super().__init__()
        inputs, outputs = convs[0].conv.in_channels, convs[-1].conv.out_channels
        self.branch = nn.Sequential()
        for number, conv in enumerate(convs, 1):
            self.branch.add_module(f"conv{number}", conv)
            if conv is not convs[-1]:
                self.branch.add_module(f"activation{number}", activation(conv.conv.out_channels))
        same_shape = stride == 1 and inputs == outputs
        self.shortcut = nn.Identity() if same_shape else NormedConv(inputs, outputs, 1, stride)
        self.activation = activation(outputs)

    def forward(self, x: Tensor) -> Tensor:
        activated: Tensor = self.activation(self.branch(x) + self.shortcut(x))
        return activated


def _basic(inputs: int, width: int, stride: int) -> list[NormedConv]:
    return [NormedConv(inputs, width, 3, stride), NormedConv(width, width, 3)]


def _bottleneck(inputs: int, width: int, stride: int) -> list[NormedConv]:
    return [
        NormedConv(inputs, width, 1),
        NormedConv(width, width, 3, stride),
        NormedConv(width, 4 * width, 1),
    ]


def _resnet(
    activation: MakeActivation,
    input_shape: Shape,
    outputs: int,
    *,
    width: int,
    depths: Sequence[int],
    bottleneck: bool = False,
) -> nn.Module:
    large = min(input_shape[1:]) > _LARGEST_SMALL_SIDE
    size, stride = (7, 2) if large else (3, 1)
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        stem=NormedConv(input_shape[0], width, size, stride), stem_activation=activation(width)
    )
    if large:
        layers["stem_pool"] = nn.MaxPool2d(3, stride=2, padding=1)
    channels = width
    for stage, depth in enumerate(depths):
        for position in range(depth):
            stride = 2 if stage > 0 and position == 0 else 1
            convs = (_bottleneck if bottleneck else _basic)(channels, width * 2**stage, stride)
            # Together the branches start with the variance of one, so that depth trains stably.
            nn.init.constant_(convs[-1].norm.weight, sum(depths) ** -0.5)
            layers[f"block{stage + 1}_{position + 1}"] = ResidualBlock(activation, convs, stride)
            channels = convs[-1].conv.out_channels
    layers.update(average=AveragePixels(), head=Linear(channels, outputs))
    return with_glorot_weights(nn.Sequential(layers))


def resnet20(
    activation: MakeActivation,
    input_shape: Shape,
    outputs: int,
    *,
    blocks: Depth = 3,
    width: Width = 16,
) -> nn.Module:
    """`blocks` counts those of each stage: 9 makes ResNet-56."""
    check_weights(378 * blocks * width**2)
    return _resnet(activation, input_shape, outputs, width=width, depths=(blocks,) * 3)


def resnet18(activation: MakeActivation, input_shape: Shape, outputs: int) -> nn.Module:
    return _resnet(activation, input_shape, outputs, width=64, depths=(2, 2, 2, 2))


def resnet50(activation: MakeActivation, input_shape: Shape, outputs: int) -> nn.Module:
    return _resnet(activation, input_shape, outputs, width=64, depths=(3, 4, 6, 3), bottleneck=True)
