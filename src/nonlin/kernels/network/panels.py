"""The right matrix of a product, copied a panel at a time to where the cache can hold it."""

from nonlin.kernels.jit import Part
from nonlin.kernels.network.block import WIDTH
from nonlin.kernels.vector.flow import Index, loop
from nonlin.kernels.vector.lanes import Lanes, lesser, transposed
from nonlin.kernels.vector.memory import CACHE_LINE, Pointer

_LINE = CACHE_LINE // 4  # in elements
_RUN = 8  # rows that are read side by side


class Panels:
    """A matrix of `depth` rows, read `width` columns at a time."""

    def __init__(
        self, start: Pointer, columns: Lanes, depth: Lanes, width: int, is_transposed: bool
    ) -> None:
        self._start, self._width, self._is_transposed = start, width, is_transposed
        self._columns = columns
        self._k_step: Index = 1 if is_transposed else columns
        self._column_step: Index = depth if is_transposed else 1

    def at(self, k: Lanes, column: Lanes) -> Pointer:
        return self._start + k * self._k_step + column * self._column_step

    def pack(
        self, first: Lanes, count: Lanes, start: Lanes, stop: Lanes, to: Pointer, pitch: int = 0
    ) -> None:
        """Copy `count` rows, from row `first`, of the panels between two columns.

        Each panel takes `pitch` rows of `to`. What lies past the matrix's edge is arbitrary.
        """
        width, columns = self._width, self._columns
        if not self._is_transposed:
            for run in loop(0, count, _RUN):
                for column in loop(start, stop, width):
                    for k in loop(run, lesser(run + _RUN, count)):
                        for i in range(0, width, WIDTH):
                            vector = self.at(first + k, column + i).load(columns - column - i)
                            (to + (column - start) * pitch + k * width + i).store(vector)
            return
        for column in loop(start, stop, width):
            for offset in loop(0, width, WIDTH):
                lines = [lesser(column + offset + i, columns - 1) for i in range(WIDTH)]
                for k in loop(0, count, WIDTH):
                    square = [self.at(first + k, line).load(count - k) for line in lines]
                    for i, vector in enumerate(transposed(square)):
                        (to + (column - start) * pitch + (k + i) * width + offset).store(vector)

    def prefetch(self, first: Lanes, count: Lanes, column: Lanes, share: Part) -> None:
        """Fetch a share of a panel: its short, distant rows defeat the processor's own guess."""
        if self._is_transposed:
            for offset in loop(*share.range(self._width)):
                for k in loop(0, count, _LINE):
                    self.at(first + k, column + offset).prefetch()
        else:
            for k in loop(*share.range(count)):
                self.at(first + k, column).prefetch(self._width)
