"""A small Vision Transformer (Dosovitskiy and others, 2021) that averages its tokens."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nonlin.models.parts import with_glorot_weights
from nonlin.models.spec import MakeActivation, Shape
from nonlin.nn.layers import Linear

_WIDTH = 128
_HIDDEN = 256
_HEADS = 4
_DEPTH = 4
_PATCHES_A_SIDE = 8


class Patches(nn.Module):
    """Cuts images into square patches, padding the far edges, and makes each a token."""

    def __init__(self, input_shape: Shape) -> None:
        super().__init__()
        channels, height, width = input_shape
        self.side = max(2, math.ceil(max(height, width) / _PATCHES_A_SIDE))
        self.padding = (0, -width % self.side, 0, -height % self.side)
        tokens = math.ceil(height / self.side) * math.ceil(width / self.side)
        self.embed = Linear(self.side**2 * channels, _WIDTH)
        self.position = nn.Parameter(0.2 * torch.randn(tokens, _WIDTH))

    def forward(self, images: Tensor) -> Tensor:
        padded = F.pad(images, self.padding)
        squares = padded.unfold(2, self.side, self.side).unfold(3, self.side, self.side)
        tokens: Tensor = self.embed(squares.movedim(1, -1).flatten(3).flatten(1, 2))
        return tokens + self.position


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = Linear(_WIDTH, 3 * _WIDTH)
        self.merge = Linear(_WIDTH, _WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        parts = self.project(x).unflatten(2, (3, _HEADS, -1)).unbind(2)
        query, key, value = (part.transpose(1, 2) for part in parts)
        heads = F.scaled_dot_product_attention(query, key, value)
        merged: Tensor = self.merge(heads.transpose(1, 2).flatten(2))
        return merged


class Block(nn.Module):
    def __init__(self, activation: MakeActivation) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(_WIDTH)
        self.attention = Attention()
        self.norm2 = nn.LayerNorm(_WIDTH)
        self.expand = Linear(_WIDTH, _HIDDEN)
        self.activation = activation(_HIDDEN, channel_dim=-1)
        self.contract = Linear(_HIDDEN, _WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.norm1(x))
        output: Tensor = x + self.contract(self.activation(self.expand(self.norm2(x))))
        return output


class VisionTransformer(nn.Module):
    def __init__(self, activation: MakeActivation, input_shape: Shape, classes: int) -> None:
        super().__init__()
        self.patches = Patches(input_shape)
        self.blocks = nn.Sequential(*(Block(activation) for _ in range(_DEPTH)))
        self.norm = nn.LayerNorm(_WIDTH)
        self.head = Linear(_WIDTH, classes)

    def forward(self, images: Tensor) -> Tensor:
        scores: Tensor = self.head(self.norm(self.blocks(self.patches(images)).mean(1)))
        return scores


def vit(activation: MakeActivation, input_shape: Shape, classes: int) -> nn.Module:
    return with_glorot_weights(VisionTransformer(activation, input_shape, classes))
