"""A small GPT-2 (Radford and others, 2019) with no biases, whose embedding also scores tokens."""

from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from nonlin.models.parts import Depth, Width, check_weights
from nonlin.models.spec import MakeActivation, Shape
from nonlin.models.transformer import TransformerBlock
from nonlin.nn.layers import LayerNorm

_SPREAD = 0.02


class GPT(nn.Module):
    def __init__(
        self, blocks: list[TransformerBlock], vocabulary: int, context: int, width: int
    ) -> None:
        super().__init__()
        self.tokens = nn.Parameter(_SPREAD * torch.randn(vocabulary, width))
        self.position = nn.Parameter(_SPREAD * torch.randn(context, width))
        self.blocks = nn.Sequential(*blocks)
        self.norm = LayerNorm(width, bias=False)
        for block in blocks:
            for layer in (block.attention.project, block.expand):
                nn.init.normal_(layer.weight, std=_SPREAD)
            # Together, all that the blocks add starts with the spread of one layer.
            for layer in (block.attention.merge, block.contract):
                nn.init.normal_(layer.weight, std=_SPREAD / (2 * len(blocks)) ** 0.5)

    def forward(self, tokens: Tensor) -> Tensor:
        x = F.embedding(tokens, self.tokens) + self.position[: tokens.shape[1]]
        return F.linear(self.norm(self.blocks(x)), self.tokens)


def gpt(
    activation: MakeActivation,
    input_shape: Shape,
    outputs: int,
    *,
    depth: Depth = 4,
    width: Width = 128,
    heads: Width = 4,
    context: Annotated[int, Field(ge=1, le=65_536)] = 64,
) -> nn.Module:
    check_weights(12 * depth * width**2 + (outputs + context) * width)
    blocks = [
        TransformerBlock(
            activation, width=width, hidden=4 * width, heads=heads, bias=False, causal=True
        )
        for _ in range(depth)
    ]
    return GPT(blocks, outputs, context, width)
