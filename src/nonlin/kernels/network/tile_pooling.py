"""The activation and pooling of one 4×4 tile of a convolution's outputs, in the cache.

If the formula never falls, pooling comes first, which saves three activations in four. Where it is
flat, the largest input then wins and not the first.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from nonlin.kernels.activation.called import CalledCode, activate_rows
from nonlin.kernels.network.pooling import CORNERS, Pooled, largest
from nonlin.kernels.network.winograd_transforms import Square
from nonlin.kernels.vector.flow import loop, when
from nonlin.kernels.vector.lanes import Lanes
from nonlin.kernels.vector.memory import Pointer, scratch

_PLANES = 11


class TilePooling:
    """Each plane of its memory is [window, channel]."""

    def __init__(self, code: CalledCode, table: Pointer, channels: int, room: Pointer) -> None:
        self._code, self._table, self._channels = code, table, channels
        planes = [room + number * 4 * channels for number in range(_PLANES)]
        self._inputs, self._values = planes[:4], planes[4:8]  # one for each corner
        self._best, self._winners = planes[8:10]
        self._corners = planes[10].cast("int32")

    def take(self, square: Square, channel: Lanes) -> None:
        """Take the tile's outputs for one vector of channels."""
        for number, (down, right) in enumerate(CORNERS):
            at = channel + number * self._channels
            window = [square[2 * down + i][2 * right + j] for i, j in CORNERS]
            if self._code.never_falls:
                self._choose(at, window, window)
            else:
                for plane, value in zip(self._inputs, window, strict=True):
                    (plane + at).store(value)

    def activate(self, saving: Lanes) -> None:
        table, channels = self._table, self._channels
        if self._code.never_falls:
            activate_rows(self._winners, self._best, table, 4, channels, saving)
            return
        activate_rows(self._inputs[0], self._values[0], table, 16, channels, 0)
        for at in loop(0, 4 * channels, table.width):
            values, inputs = (
                [(plane + at).load() for plane in planes] for planes in (self._values, self._inputs)
            )
            (self._best + at).store(self._choose(at, values, inputs))
        if not self._code.parameters:  # with them, the input itself is kept
            with when(saving != 0):
                activate_rows(self._winners, self._values[0], table, 4, channels, 1)

    def write(self, window: Lanes, pooled: Pooled, at: Lanes, saving: Lanes) -> None:
        for channel in loop(0, self._channels, self._best.width):
            best, winners, corners = (
                plane + window * self._channels + channel
                for plane in (self._best, self._winners, self._corners)
            )
            pooled.write(at + channel, best.load(), winners.load, corners.load(), saving)

    def _choose(self, at: Lanes, values: list[Lanes], inputs: list[Lanes]) -> Lanes:
        best, winner, corner = largest(values, inputs)
        (self._winners + at).store(winner)
        (self._corners + at).store(corner)
        return best


@contextmanager
def tile_pooling(code: CalledCode, table: Pointer, channels: int) -> Iterator[TilePooling]:
    with scratch(_PLANES * 4 * channels) as room:
        yield TilePooling(code, table, channels, room)
