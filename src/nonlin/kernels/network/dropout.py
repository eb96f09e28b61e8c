"""Dropout whose mask is a hash of each element's position, so that it needs no storage."""

import struct
from array import array
from dataclasses import dataclass
from typing import Annotated, Any

from nonlin.kernels.buffers import Buffer, Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.vector.flow import loop
from nonlin.kernels.vector.lanes import Lanes, lane_numbers, where
from nonlin.kernels.vector.memory import Pointer

_PART_SIZE = 1 << 18


def scrambled(position: Any, first_key: Any, second_key: Any) -> Any:
    """Hash int32 vectors or tensors. The multipliers are Chris Wellons's, for low bias."""
    bits = position + first_key
    bits = (bits ^ (bits >> 16 & 0xFFFF)) * 0x21F0AAAD ^ second_key
    return (bits ^ (bits >> 15 & 0x1FFFF)) * 0x735A2D97


@dataclass(frozen=True, eq=False)
class Mask:
    """One draw of dropout. An element is kept if its hash reaches the threshold."""

    rate: float = 0.0
    words: Buffer = None
    """Four int32s: the `header`, then the two keys of the hash. None keeps every element."""

    @property
    def threshold(self) -> int:
        return min(round(self.rate * 2**32), 2**32 - 1) - 2**31

    @property
    def scale(self) -> float:
        return 1 / (1 - self.rate) if self.rate < 1 else 0.0

    @property
    def header(self) -> tuple[int, ...]:
        return struct.unpack("2i", struct.pack("fi", self.scale, self.threshold))

    def packed(self) -> Buffer:
        """The form in which `factors` reads it."""
        return array("i", (*self.header, 0, 0)) if self.words is None else self.words

    def apply(self, x: Buffer, out: Buffer, size: int) -> None:
        _apply(size // _PART_SIZE or 1, x=x, out=out, mask=self.packed(), size=size)


def factors(mask: Pointer, position: Lanes) -> Lanes:
    """What to multiply the vector at this position by: zero, or the scale."""
    kept = scrambled(lane_numbers(mask.width) + position, mask[2], mask[3]) >= mask[1]
    return where(kept, mask[0].view("float32"), 0)


@Kernel
def _apply(
    part: Part,
    x: Annotated[Pointer, Reads("size", "any")],
    out: Annotated[Pointer, Writes("size", "any")],
    mask: Annotated[Pointer, Reads("4", dtype="int32")],
    size: Lanes,
) -> None:
    for at in loop(*part.range(size, x.width), x.width):
        (out + at).store((x + at).load(size - at) * factors(mask, at), size - at)
