"""The right matrix of a product, copied a panel at a time to where the cache can hold it."""

from nonlin.kernels.jit import Part
from nonlin.kernels.network.block import WIDTH
from nonlin.kernels.vector.flow import Index, loop
from nonlin.kernels.vector.lanes import Lanes, transposed
from nonlin.kernels.vector.memory import CACHE_LINE, Pointer

LINE = CACHE_LINE // 4  # in elements


class Panels:
    """A matrix of `depth` rows, read `width` columns at a time."""

    def __init__(
        self, start: Pointer, columns: Lanes, depth: Lanes, width: int, is_transposed: bool
    ) -> None:
        self._start, self._width, self._is_transposed = start, width, is_transposed
        self._k_step: Index = 1 if is_transposed else columns
        self._column_step: Index = depth if is_transposed else 1

    def at(self, k: Lanes, column: Lanes) -> Pointer:
        return self._start + k * self._k_step + column * self._column_step

    def pack(self, first: Lanes, count: Lanes, column: Lanes, panel: Pointer) -> None:
        """Copy `count` rows of a panel, from row `first`, next to each other."""
        width = self._width
        if not self._is_transposed:
            for k in loop(0, count):
                for i in range(0, width, WIDTH):
                    (panel + k * width + i).store(self.at(first + k, column + i).load())
            return
        for offset in loop(0, width, WIDTH):
            for k in loop(0, count, WIDTH):
                square = [self.at(first + k, column + offset + i).load() for i in range(WIDTH)]
                for i, vector in enumerate(transposed(square)):
                    (panel + (k + i) * width + offset).store(vector)

    def prefetch(self, first: Lanes, count: Lanes, column: Lanes, share: Part) -> None:
        """Fetch a share of a panel: its short, distant rows defeat the processor's own guess."""
        if self._is_transposed:
            for offset in loop(*share.range(self._width)):
                for k in loop(0, count, LINE):
                    self.at(first + k, column + offset).prefetch()
        else:
            for k in loop(*share.range(count)):
                self.at(first + k, column).prefetch(self._width)
