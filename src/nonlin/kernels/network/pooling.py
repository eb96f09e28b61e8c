"""An activation, 2×2 max-pooling and dropout in one pass over channels-last images.

Only each window's winner is kept for the backward pass: its slope or input, and its corner.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from nonlin.kernels.activation.staged import Code, StagedFormula
from nonlin.kernels.buffers import Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.dropout import factors
from nonlin.kernels.vector.flow import Index, loop, when
from nonlin.kernels.vector.lanes import Lanes, spread, where
from nonlin.kernels.vector.memory import Pointer

CORNERS = [(0, 0), (0, 1), (1, 0), (1, 1)]


@dataclass(frozen=True)
class Pooled:
    """The buffers on the pooled side: `values` is the output, or its gradient."""

    values: Pointer
    winners: Pointer
    corners: Pointer
    mask: Pointer

    def write(
        self,
        at: Lanes,
        best: Lanes,
        kept: Callable[[], Lanes],
        corner: Lanes,
        saving: Lanes,
        count: Index | None = None,
    ) -> None:
        """Store one vector of largest values and, if `saving`, what the backward pass needs."""
        (self.values + at).store(best * factors(self.mask, at), count)
        with when(saving != 0):
            (self.winners + at).store(kept(), count)
            (self.corners.cast("int8", self.values.width) + at).store(corner, count)

    def gradient(
        self, at: Lanes, formula: StagedFormula, count: Index | None = None
    ) -> tuple[Lanes, Lanes]:
        """The gradient at one vector of winners, and their corners."""
        upstream = (self.values + at).load(count) * factors(self.mask, at)
        gradient = formula.backward((self.winners + at).load(count), upstream, count)
        corners = (self.corners.cast("int8", self.values.width) + at).load(count)
        return gradient, corners.astype("int32")


def largest(values: Sequence[Lanes], inputs: Sequence[Lanes]) -> tuple[Lanes, Lanes, Lanes]:
    """A window's largest value, its input and its corner.

    As in PyTorch, the first of equal values wins, and NaN beats all.
    """
    best, winner, corner = values[0], inputs[0], spread(0, "int32", values[0].width)
    for number in range(1, len(values)):
        value = values[number]
        wins = (value > best) | (value != value)
        best, winner = where(wins, value, best), where(wins, inputs[number], winner)
        corner = where(wins, number, corner)
    return best, winner, corner


def _windows(
    part: Part,
    x: Pointer,
    table: Pointer,
    sums: Pointer | None,
    images: Lanes,
    height: Lanes,
    width: Lanes,
    channels: Lanes,
    code: Code,
) -> Iterator[tuple[Lanes, list[Pointer], StagedFormula, Lanes]]:
    """Loop over vectors of windows: their pooled offset, four inputs, formula and count."""
    rows, columns = height // 2, width // 2
    for row in loop(*part.range(images * rows)):
        top = x + (row // rows * height + row % rows * 2) * width * channels
        for channel in loop(0, channels, x.width):
            count = channels - channel
            formula = StagedFormula.by_lane(code, table + channel, channels, count)
            for column in loop(0, columns):
                first = top + column * 2 * channels + channel
                window = [first + (down * width + right) * channels for down, right in CORNERS]
                yield (row * columns + column) * channels + channel, window, formula, count
            if sums is not None:
                formula.add_sums_by_lane(sums + channel, channels, count)


@Kernel
def pool(
    part: Part,
    x: Annotated[Pointer, Reads("images, height, width, channels", "channels_last")],
    table: Annotated[Pointer, Reads("code.parameters, channels")],
    out: Annotated[Pointer, Writes("images, height // 2, width // 2, channels", "channels_last")],
    winners: Annotated[
        Pointer, Writes("saving, images, height // 2, width // 2, channels", "channels_last")
    ],
    corners: Annotated[
        Pointer,
        Writes("saving, images, height // 2, width // 2, channels", "channels_last", dtype="int8"),
    ],
    mask: Annotated[Pointer, Reads("4", dtype="int32")],
    saving: Lanes,
    images: Lanes,
    height: Lanes,
    width: Lanes,
    channels: Lanes,
    *,
    code: Code,
) -> None:
    pooled = Pooled(out, winners, corners, mask)
    windows = _windows(part, x, table, None, images, height, width, channels, code)
    for at, window, formula, count in windows:
        inputs = [corner.load(count) for corner in window]
        best, winner, corner = largest([formula.apply("value", one) for one in inputs], inputs)
        pooled.write(at, best, partial(formula.kept, winner), corner, saving, count)


@Kernel
def unpool(
    part: Part,
    x_gradient: Annotated[Pointer, Writes("images, height, width, channels", "channels_last")],
    table: Annotated[Pointer, Reads("code.parameters, channels")],
    sums: Annotated[Pointer, Writes("parts, code.parameters, channels")],
    upstream: Annotated[
        Pointer, Reads("images, height // 2, width // 2, channels", "channels_last")
    ],
    winners: Annotated[
        Pointer, Reads("images, height // 2, width // 2, channels", "channels_last")
    ],
    corners: Annotated[
        Pointer, Reads("images, height // 2, width // 2, channels", "channels_last", dtype="int8")
    ],
    mask: Annotated[Pointer, Reads("4", dtype="int32")],
    images: Lanes,
    height: Lanes,
    width: Lanes,
    channels: Lanes,
    *,
    code: Code,
) -> None:
    """The backward pass of `pool`. An odd last row or column is not written."""
    pooled = Pooled(upstream, winners, corners, mask)
    sums += part.number * code.parameters * channels
    windows = _windows(part, x_gradient, table, sums, images, height, width, channels, code)
    for at, window, formula, count in windows:
        gradient, corner = pooled.gradient(at, formula, count)
        for number, target in enumerate(window):
            target.store(where(corner == number, gradient, 0), count)
