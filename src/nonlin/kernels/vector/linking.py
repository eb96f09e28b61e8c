"""Values that a kernel gets when it is loaded, so that its machine code serves for any of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from nonlin.kernels.vector.lanes import ELEMENTS, Lanes, builder


@dataclass(frozen=True, eq=False)
class Linked:
    """A kernel's constant that carries such values. A kernel has at most one.

    Machine code is cached by its `repr`, which must therefore leave the values out.
    """

    numbers: tuple[float, ...] = field(default=(), repr=False, kw_only=True)

    def targets(self) -> Sequence[Any]:
        """The ctypes functions and arrays whose addresses the kernel needs."""
        return ()


def linked(dtype: str, position: int) -> Lanes:
    """In a kernel: a number as "float32" or "float64", or a target's "int64" address."""
    module, name = builder().module, _name(dtype, position)
    if name not in module.globals:
        ir.GlobalVariable(module, ELEMENTS[dtype], name).initializer = ELEMENTS[dtype](None)
    value = builder().load(module.globals[name])
    value.set_metadata("invariant.load", module.add_metadata([]))
    return Lanes(value)


def variables(numbers: Sequence[float], addresses: Sequence[int]) -> dict[str, NDArray[Any]]:
    """The value for each global variable that `linked` may have made, by its name."""
    rows = {"float32": numbers, "float64": numbers, "int64": addresses}
    with np.errstate(over="ignore"):
        return {
            _name(dtype, position): np.array(value, dtype)
            for dtype, row in rows.items()
            for position, value in enumerate(row)
        }


def _name(dtype: str, position: int) -> str:
    return f"linked_{dtype}_{position}"
