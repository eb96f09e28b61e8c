"""A small Vision Transformer (Dosovitskiy and others, 2021) that averages its tokens."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nonlin.models.parts import Depth, Width, check_weights, with_glorot_weights
from nonlin.models.spec import MakeActivation, Shape
from nonlin.models.transformer import TransformerBlock
from nonlin.nn.layers import LayerNorm, Linear

_PATCHES_A_SIDE = 8


class Patches(nn.Module):
    """Cuts images into square patches, padding the far edges, and makes each a token."""

    def __init__(self, input_shape: Shape, features: int) -> None:
        super().__init__()
        channels, height, width = input_shape
        self.side = max(2, math.ceil(max(height, width) / _PATCHES_A_SIDE))
        self.padding = (0, -width % self.side, 0, -height % self.side)
        tokens = math.ceil(height / self.side) * math.ceil(width / self.side)
        self.embed = Linear(self.side**2 * channels, features)
        self.position = nn.Parameter(0.2 * torch.randn(tokens, features))

    def forward(self, images: Tensor) -> Tensor:
        padded = F.pad(images, self.padding)
        squares = padded.unfold(2, self.side, self.side).unfold(3, self.side, self.side)
        tokens: Tensor = self.embed(squares.movedim(1, -1).flatten(3).flatten(1, 2))
        return tokens + self.position


class VisionTransformer(nn.Module):
    def __init__(
        self, patches: Patches, blocks: list[TransformerBlock], width: int, outputs: int
    ) -> None:
        super().__init__()
        self.patches = patches
        self.blocks = nn.Sequential(*blocks)
        self.norm = LayerNorm(width)
        self.head = Linear(width, outputs)

    def forward(self, images: Tensor) -> Tensor:
        scores: Tensor = self.head(self.norm(self.blocks(self.patches(images)).mean(1)))
        return scores


def vit(
    activation: MakeActivation,
    input_shape: Shape,
    outputs: int,
    *,
    depth: Depth = 4,
    width: Width = 128,
    heads: Width = 4,
) -> nn.Module:
    check_weights(8 * depth * width**2)
    patches = Patches(input_shape, width)
    blocks = [
        TransformerBlock(
            activation, width=width, hidden=2 * width, heads=heads, bias=True, causal=False
        )
        for _ in range(depth)
    ]
    return with_glorot_weights(VisionTransformer(patches, blocks, width, outputs))
