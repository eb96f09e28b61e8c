"""A block of a matrix product, held in registers while it is summed."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from nonlin.kernels.vector.flow import Index, Variable, index, loop
from nonlin.kernels.vector.lanes import Lanes, Operand, fma, spread
from nonlin.kernels.vector.machine import FLOAT32_LANES, REGISTERS
from nonlin.kernels.vector.memory import Pointer

WIDTH = FLOAT32_LANES
ACCUMULATORS = REGISTERS * 3 // 4  # the rest hold the operands
IS_NARROW = WIDTH < 16
"""Without AVX-512, work is cut to suit a second-level cache of 512 KB."""
ZERO = spread(0, "float32", WIDTH)

_PART_PRODUCTS = 1 << 22  # multiplications that repay waking a thread


def parts_for(products: int, at_most: int = 16) -> int:
    """Into how many parts to cut this many multiplications: a power of two, to share evenly."""
    return 1 << max(min(products // _PART_PRODUCTS, at_most, 16).bit_length() - 1, 0)


def block_shape(columns: int) -> tuple[int, int]:
    """The rows and columns of the largest block that fits, for a matrix of whole vectors."""
    vectors = largest_divisor(columns // WIDTH, REGISTERS // 8)
    return min(ACCUMULATORS // vectors, 12), vectors * WIDTH


def largest_divisor(total: int, at_most: int) -> int:
    return max(divisor for divisor in range(1, max(at_most, 1) + 1) if total % divisor == 0)


def unrolled(count: Index) -> Iterator[Lanes]:
    """`loop(0, count)`, four turns at a time where a block is too small to hide the counting."""
    turns = 4 if REGISTERS == 16 else 1
    whole = index(count) // turns * turns
    for first in loop(0, whole, turns):
        yield from (first + turn for turn in range(turns))
    if turns > 1:
        yield from loop(whole, count)


class Block:
    """Sums for some rows, each `columns` wide. They start at zero, or from rows in memory.

    With `existing`, only so many columns are read from rows of sums, or stored.
    """

    def __init__(
        self, start: int | Sequence[Pointer], columns: int, existing: Index | None = None
    ) -> None:
        self._offsets = range(0, columns, WIDTH)
        self._counts = {at: None if existing is None else existing - at for at in self._offsets}
        self._sums = (
            [[Variable(ZERO) for _ in self._offsets] for _ in range(start)]
            if isinstance(start, int)
            else [[Variable((row + at).load(n)) for at, n in self._counts.items()] for row in start]
        )

    def add_product(
        self,
        left: Sequence[Pointer],
        left_step: Index,
        right: Pointer,
        right_step: Index,
        ks: Iterable[Lanes],
        multiply_add: Callable[[Lanes, Lanes, Lanes], Lanes] = fma,
    ) -> None:
        """Add left[row][k * left_step] times the row at right + k * right_step, in a loop of k."""
        for k in ks:
            vectors = [(right + k * right_step + offset).load() for offset in self._offsets]
            for sums, row in zip(self._sums, left, strict=True):
                factor = right.full(row[k * left_step])
                for total, vector in zip(sums, vectors, strict=True):
                    total.value = multiply_add(factor, vector, total.value)

    def add_multiple(self, factor: Operand, rows: Sequence[Pointer]) -> None:
        """Add `factor` times each of these rows to its own row of sums."""
        for sums, row in zip(self._sums, rows, strict=True):
            for total, offset in zip(sums, self._offsets, strict=True):
                total.value = fma(factor, (row + offset).load(self._counts[offset]), total.value)

    def store(self, rows: Sequence[Pointer]) -> None:
        for sums, row in zip(self._sums, rows, strict=True):
            for total, offset in zip(sums, self._offsets, strict=True):
                (row + offset).store(total.value, self._counts[offset])
