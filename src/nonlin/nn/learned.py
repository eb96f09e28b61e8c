"""How a formula's learned values are stored as PyTorch parameters."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from nonlin.formula import Parameter
from nonlin.formula.parameters import runs


@dataclass(frozen=True)
class ParameterBlock:
    """One learned value, or a numbered run (c0, c1...) that shares a tensor to save overhead."""

    name: str
    initial: tuple[float, ...]
    low: float | None
    high: float | None
    per_channel: bool

    def start(self, channels: int) -> Tensor:
        """The initial tensor: [values], [channels] or [values, channels]."""
        rows = torch.tensor(self.initial, dtype=torch.float64, device="cpu")
        return rows[:, None].repeat(1, channels).squeeze(0) if self.per_channel else rows

    def rows(self, stored: Tensor) -> Tensor:
        """The stored tensor as [values, 1 or channels], within the bounds."""
        return _reflect(stored, self.low, self.high).reshape(len(self.initial), -1)


def blocks_of(learned: Sequence[Parameter], taken: Sequence[str]) -> tuple[ParameterBlock, ...]:
    """Group the parameters in order, under names that are distinct and not `taken`."""

    blocks: dict[str, ParameterBlock] = {}
    for name, run in runs(learned):
        while name in taken or name in blocks:
            name += "_"
        first = run[0]
        blocks[name] = ParameterBlock(
            name, tuple(one.initial for one in run), first.low, first.high, first.per_channel
        )
    return tuple(blocks.values())


def _reflect(stored: Tensor, low: float | None, high: float | None) -> Tensor:
    """Mirror values at the bounds. Clamping would leave one that crossed with no gradient back."""
    if low is None:
        return stored if high is None else torch.where(stored > high, 2 * high - stored, stored)
    if high is None:
        return torch.where(stored < low, 2 * low - stored, stored)
    width = high - low
    phase = torch.remainder(stored - low, 2 * width)
    folded = torch.where(phase > width, high - (phase - width), low + phase)
    return torch.where((stored < low) | (stored > high), folded.clamp(low, high), stored)
