"""Cutting a layer's work into parts for threads, and adding up what the parts give."""

from torch import Tensor

ELEMENT_WORK = 32  # a pass over an element takes about as long as this many multiplications


def summed_parts(sums: Tensor) -> Tensor:
    """The total of the sums that a kernel's parts made, each in a row of its own."""
    return sums[0] if len(sums) == 1 else sums.sum(0)
