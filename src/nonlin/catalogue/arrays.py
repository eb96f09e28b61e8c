"""A formula applied to numbers, lists, and NumPy or JAX arrays. The same kind comes back."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nonlin.errors import NonlinError
from nonlin.formula import Formula, Functions

KERNEL_SIZE = 1 << 16  # smaller arrays never wait for a compiler
_TINY_SIZE = 16  # up to here a loop in Python is quicker than NumPy's calls

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_WORKING_TYPES = {"e": "float32", "f": "float32", **dict.fromkeys("dg?bBhHiIlLqQ", "float64")}


def evaluate(formula: Formula, x: Any, order: int) -> Any:
    """The value (order 0) or a derivative, with learned parameters at their initial values."""
    formula, kind = formula.frozen(), type(x)
    while order > 1:
        formula, order = formula.derivative(), order - 1
    if kind is np.ndarray:
        return _on_array(formula, x, order)
    if kind is float or (kind is int and abs(x) <= sys.float_info.max):
        return formula.functions("scalar", "float64")[order](float(x))
    if kind is np.float64:
        return np.float64(formula.functions("scalar", "float64")[order](float(x)))
    if kind is np.float32:
        result = formula.functions("scalar", "float32")[order](float(x))
        if not abs(result) > _FLOAT32_MAX:
            return np.float32(result)
    if (jax := sys.modules.get("jax")) and isinstance(x, jax.Array):
        from nonlin.catalogue import jax_arrays

        return jax_arrays.evaluate(formula, x, order)
    return _on_array_like(formula, x, order)


def _on_array_like(formula: Formula, x: Any, order: int) -> Any:
    try:
        array = np.asarray(x)
    except ValueError as error:
        raise NonlinError("An activation needs an array, whose rows are of one length.") from error
    result = _on_array(formula, array, order)
    if isinstance(x, np.ndarray):
        subclassed = np.empty_like(x, result.dtype)  # a masked array keeps its mask
        np.asarray(subclassed)[...] = result
        return subclassed
    return result if result.ndim else result[()]


def _on_array(formula: Formula, x: NDArray[Any], order: int) -> NDArray[Any]:
    dtype = _WORKING_TYPES.get(x.dtype.char)
    if dtype is None:
        raise NonlinError(f"An activation needs real numbers, not values of type {x.dtype}.")
    result_type = x.dtype if x.dtype.kind == "f" else dtype
    with np.errstate(all="ignore"):
        if x.size >= KERNEL_SIZE:
            result = _in_kernel(formula, x.astype(dtype, copy=False), dtype, order)
        elif x.size <= _TINY_SIZE:
            function = formula.functions("scalar", dtype)[order]
            values = x.astype(np.float64, copy=False).ravel().tolist()
            result = np.fromiter(map(function, values), np.float64, x.size).reshape(x.shape)
        else:
            # NumPy's float32 functions err by 2 to 4 ULP.
            working = x.astype(np.float64, copy=False)
            result = np.asarray(formula.functions("numpy", dtype)[order](working))
        return result.astype(result_type, copy=result is x)


def _in_kernel(formula: Formula, x: NDArray[Any], dtype: str, order: int) -> NDArray[Any]:
    from nonlin.kernels.activation.elementwise import forward

    result = np.empty_like(x)
    if x.strides != result.strides or not x.flags.aligned:
        result[...] = x  # now dense, and the kernel may work in place
        x = result
    forward(formula, dtype, x, result, x.size, function=Functions._fields[order])
    return result
