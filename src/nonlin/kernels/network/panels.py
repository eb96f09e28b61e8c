"""The right matrix of a product, copied a panel at a time to where the cache can hold it."""

from nonlin.kernels.jit import Part
from nonlin.kernels.network.block import WIDTH
from nonlin.kernels.vector.flow import Index, loop
from nonlin.kernels.vector.lanes import Lanes, lesser, transposed, where
from nonlin.kernels.vector.memory import CACHE_LINE, Pointer
from nonlin.kernels.vector.pairs import paired_across, paired_along

_LINE = CACHE_LINE // 4  # in elements
_RUN = 8  # rows that are read side by side


class Panels:
    """A matrix of `depth` rows, read `width` columns at a time.

    With `in_pairs`, each two rows are copied as one, of bfloat16 pairs.
    """

    def __init__(
        self,
        start: Pointer,
        columns: Lanes,
        depth: Lanes,
        width: int,
        is_transposed: bool,
        in_pairs: bool = False,
    ) -> None:
        self._start, self._width, self._is_transposed = start, width, is_transposed
        self._columns, self._in_pairs = columns, in_pairs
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
        rows = self.copied_rows(count)
        if not self._is_transposed:
            for run in loop(0, rows, _RUN):
                for column in loop(start, stop, width):
                    for k in loop(run, lesser(run + _RUN, rows)):
                        for i in range(0, width, WIDTH):
                            vector = self._across(first, count, k, column + i)
                            (to + (column - start) * pitch + k * width + i).store(vector)
            return
        for column in loop(start, stop, width):
            for offset in loop(0, width, WIDTH):
                lines = [lesser(column + offset + i, columns - 1) for i in range(WIDTH)]
                for k in loop(0, rows, WIDTH):
                    square = [self._along(first, count, k, line) for line in lines]
                    for i, vector in enumerate(transposed(square)):
                        (to + (column - start) * pitch + (k + i) * width + offset).store(vector)

    def copied_rows(self, count: Lanes) -> Lanes:
        return (count + 1) // 2 if self._in_pairs else count

    def _across(self, first: Lanes, count: Lanes, k: Lanes, column: Lanes) -> Lanes:
        """A vector of the copy's row k. An odd last row is paired with zeros."""
        existing = self._columns - column
        if not self._in_pairs:
            return self.at(first + k, column).load(existing)
        upper, lower = (self.at(first + 2 * k + i, column) for i in range(2))
        in_lower = where(2 * k + 1 < count, existing, 0)
        return paired_across(upper.load(existing), lower.load(in_lower))

    def _along(self, first: Lanes, count: Lanes, k: Lanes, column: Lanes) -> Lanes:
        """A vector of one of the copy's columns, from its row k."""
        if not self._in_pairs:
            return self.at(first + k, column).load(count - k)
        halves = (2 * k, 2 * k + WIDTH)
        return paired_along(*(self.at(first + at, column).load(count - at) for at in halves))

    def prefetch(self, first: Lanes, count: Lanes, column: Lanes, share: Part) -> None:
        """Fetch a share of a panel: its short, distant rows defeat the processor's own guess."""
        if self._is_transposed:
            for offset in loop(*share.range(self._width)):
                for k in loop(0, count, _LINE):
                    self.at(first + k, column + offset).prefetch()
        else:
            for k in loop(*share.range(count)):
                self.at(first + k, column).prefetch(self._width)
