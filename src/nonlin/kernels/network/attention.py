"""Self-attention, a head at a time, read straight from the layer that projects the tokens.

Scores are held for a few queries at once, as [key, query], so a softmax runs down whole vectors.
The backward pass computes them again, and neither pass visits keys that causality hides.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from nonlin.kernels.activation.functions_exp import decay
from nonlin.kernels.buffers import Reads, Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.network.block import ACCUMULATORS, WIDTH, Block, largest_divisor, unrolled
from nonlin.kernels.network.panels import Panels
from nonlin.kernels.vector.flow import Variable, loop, when
from nonlin.kernels.vector.lanes import Lanes, fma, greater, lane_numbers, lesser, where
from nonlin.kernels.vector.memory import Pointer, scratch

_QUERIES = 2 * WIDTH
_Rows = tuple[Pointer, int]  # where a head lies in a buffer, and the step between its tokens


@dataclass(frozen=True)
class _Matrix:
    start: Pointer
    columns: int  # which fill whole vectors

    def row(self, number: Lanes) -> Pointer:
        return self.start + number * self.columns

    def from_row(self, number: Lanes) -> "_Matrix":
        return _Matrix(self.row(number), self.columns)


class _Prefetcher:
    """Fetches the next head's rows a token at a time, during this head's products."""

    def __init__(self, tokens: Lanes, size: int) -> None:
        self._tokens, self._size, self._token = tokens, size, Variable(tokens)
        self._rows: list[_Rows] = []

    def start(self, rows: list[_Rows]) -> None:
        self._rows, self._token.value = rows, self._tokens.like(0)

    def fetch(self) -> None:
        with when(self._token.value < self._tokens):
            for start, step in self._rows:
                (start + self._token.value * step).prefetch(self._size)
            self._token.value += 1


@dataclass(frozen=True)
class _Head:
    """Dense copies for one head. Read in place, its rows would evict each other from the cache."""

    tokens: Lanes
    size: int
    is_causal: bool
    copies: list[_Matrix]  # each [token, feature]
    panel: _Matrix  # [feature, query]
    scores: list[_Matrix]  # each [key, query]
    prefetcher: _Prefetcher

    def read(self, copies: Sequence[_Matrix], sources: Sequence[_Rows]) -> None:
        for token in loop(0, self.tokens):
            for copy, (source, step) in zip(copies, sources, strict=True):
                for at in range(0, self.size, WIDTH):
                    (copy.row(token) + at).store((source + token * step + at).load(self.size - at))

    def write(self, copies: Sequence[_Matrix], targets: Sequence[_Rows]) -> None:
        for token in loop(0, self.tokens):
            for copy, (target, step) in zip(copies, targets, strict=True):
                for at in range(0, self.size, WIDTH):
                    vector = (copy.row(token) + at).load()
                    (target + token * step + at).store(vector, self.size - at)

    def each(
        self, part: Part, sequences: Lanes, heads: int, *buffers: tuple[Pointer, int]
    ) -> Iterator[list[_Rows]]:
        """Loop over a part's heads in buffers of [sequence, token, kinds, head, feature]."""

        def rows_of(number: Lanes) -> list[_Rows]:
            first_token, head = number // heads * self.tokens, number % heads
            return [
                (start + ((first_token * kinds + kind) * heads + head) * self.size, kinds * width)
                for start, kinds in buffers
                for kind in range(kinds)
            ]

        width = heads * self.size
        for number in loop(*part.range(sequences * heads)):
            self.prefetcher.start(rows_of(number + 1))
            yield rows_of(number)

    def groups(self) -> Iterator[tuple[Lanes, Lanes, Lanes]]:
        """Loop over groups of queries: the first, how many, and how many keys they see."""
        for first in loop(0, self.tokens, _QUERIES):
            stop = lesser(first + _QUERIES, self.tokens)
            yield first, stop - first, stop if self.is_causal else self.tokens

    def multiply(
        self,
        left: _Matrix,
        right: _Matrix,
        out: _Matrix,
        rows: Lanes,
        depth: Lanes | int,
        *,
        left_transposed: bool = False,
        adds: bool = False,
    ) -> None:
        row_step, depth_step = (1, left.columns) if left_transposed else (left.columns, 1)
        width = largest_divisor(right.columns // WIDTH, 2) * WIDTH
        height = WIDTH // 2 if left_transposed and width > WIDTH else ACCUMULATORS // 2
        for row in loop(0, rows, height):
            lines = [lesser(row + i, rows - 1) for i in range(height)]
            for column in loop(0, right.columns, width):
                self.prefetcher.fetch()
                targets = [out.row(line) + column for line in lines]
                block = Block(targets if adds else height, width)
                sources = [left.start + line * row_step for line in lines]
                block.add_product(
                    sources, depth_step, right.start + column, right.columns, unrolled(depth)
                )
                block.store(targets)

    def dot_products(
        self, by_key: _Matrix, by_query: _Matrix, out: _Matrix, first: Lanes, keys: Lanes
    ) -> None:
        """Write the dot product of each key's row with each query's."""
        depth = first.like(by_query.columns)
        panels = Panels(by_query.start, self.tokens, depth, _QUERIES, is_transposed=True)
        panels.pack(first.like(0), depth, first, first + 1, self.panel.start)
        self.multiply(by_key, self.panel, out, keys, by_query.columns)

    def softmax(self, scores: _Matrix, first: Lanes, keys: Lanes) -> None:
        rows = scores.start.cast("float32", _QUERIES)
        if self.is_causal:
            for key in loop(first + 1, keys):
                row, is_hidden = rows + key * _QUERIES, lane_numbers(_QUERIES) < key - first
                row.store(row.load() + where(is_hidden, -math.inf, rows.full(0)))
        largest, total = Variable(rows.full(-math.inf)), Variable(rows.full(0))
        for at in loop(0, keys * _QUERIES, _QUERIES):
            largest.value = greater((rows + at).load(), largest.value)
        for at in loop(0, keys * _QUERIES, _QUERIES):
            weight = decay(((rows + at).load() - largest.value) * self.size**-0.5)
            (rows + at).store(weight)
            total.value += weight
        share = 1 / total.value
        for at in loop(0, keys * _QUERIES, _QUERIES):
            (rows + at).store((rows + at).load() * share)

    def softmax_backward(self, weights: _Matrix, gradients: _Matrix, keys: Lanes) -> None:
        """Turn the weights' gradients into those of the dot products."""
        shares, rows = (one.start.cast("float32", _QUERIES) for one in (weights, gradients))
        mean = Variable(rows.full(0))
        for at in loop(0, keys * _QUERIES, _QUERIES):
            mean.value = fma((shares + at).load(), (rows + at).load(), mean.value)
        for at in loop(0, keys * _QUERIES, _QUERIES):
            centred = (rows + at).load() - mean.value
            (rows + at).store(centred * (shares + at).load() * self.size**-0.5)


@contextmanager
def _head(tokens: Lanes, size: int, is_causal: bool, copies: int, scores: int) -> Iterator[_Head]:
    columns = -(-size // WIDTH) * WIDTH
    with (
        scratch(copies * tokens * columns) as for_copies,
        scratch(columns * _QUERIES) as panel,
        scratch(scores * tokens * _QUERIES) as for_scores,
    ):
        yield _Head(
            tokens,
            size,
            is_causal,
            [_Matrix(for_copies + i * tokens * columns, columns) for i in range(copies)],
            _Matrix(panel, _QUERIES),
            [_Matrix(for_scores + i * tokens * _QUERIES, _QUERIES) for i in range(scores)],
            _Prefetcher(tokens, size),
        )


@Kernel
def attend(
    part: Part,
    projected: Annotated[Pointer, Reads("sequences, tokens, 3, heads, size")],
    out: Annotated[Pointer, Writes("sequences, tokens, heads, size")],
    sequences: Lanes,
    tokens: Lanes,
    *,
    heads: int,
    size: int,
    is_causal: bool,
) -> None:
    with _head(tokens, size, is_causal, copies=3, scores=1) as head:
        (query, key, value), (weights,) = head.copies, head.scores
        for rows in head.each(part, sequences, heads, (projected, 3), (out, 1)):
            head.read(head.copies, rows[:3])
            for first, count, keys in head.groups():
                head.dot_products(key, query, weights, first, keys)
                head.softmax(weights, first, keys)
                # The outputs take the place of their queries.
                head.multiply(
                    weights, value, query.from_row(first), count, keys, left_transposed=True
                )
            head.write([query], rows[3:])


@Kernel
def gradients(
    part: Part,
    projected: Annotated[Pointer, Reads("sequences, tokens, 3, heads, size")],
    upstream: Annotated[Pointer, Reads("sequences, tokens, heads, size")],
    out: Annotated[Pointer, Writes("sequences, tokens, 3, heads, size")],
    sequences: Lanes,
    tokens: Lanes,
    *,
    heads: int,
    size: int,
    is_causal: bool,
) -> None:
    with _head(tokens, size, is_causal, copies=6, scores=2) as head:
        query, key, value, for_out, for_key, for_value = head.copies
        weights, for_scores = head.scores
        for rows in head.each(part, sequences, heads, (projected, 3), (upstream, 1), (out, 3)):
            head.read([query, key, value, for_out], rows[:4])
            for offset in loop(0, tokens * key.columns, WIDTH):
                for sums in (for_key, for_value):
                    (sums.start + offset).store(0)
            for first, count, keys in head.groups():
                head.dot_products(key, query, weights, first, keys)
                head.softmax(weights, first, keys)
                head.dot_products(value, for_out, for_scores, first, keys)
                head.softmax_backward(weights, for_scores, keys)
                head.multiply(weights, for_out.from_row(first), for_value, keys, count, adds=True)
                head.multiply(for_scores, query.from_row(first), for_key, keys, count, adds=True)
                # The queries' gradients take their place.
                head.multiply(
                    for_scores, key, query.from_row(first), count, keys, left_transposed=True
                )
            head.write([query, for_key, for_value], rows[4:])
