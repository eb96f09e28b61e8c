"""What a formula's NumPy source needs beside NumPy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def _elementwise(function: Callable[[float], float]) -> Callable[[ArrayLike], NDArray[Any]]:
    def on_array(values: ArrayLike) -> NDArray[Any]:
        u = np.asarray(values)
        return np.fromiter(map(function, u.ravel().tolist()), u.dtype, u.size).reshape(u.shape)

    return on_array


# SciPy's are slow to import, and up to 5 ULP out.
erf, erfc = _elementwise(math.erf), _elementwise(math.erfc)


def redo(result: Any, is_needed: Any, slower: Callable[..., Any], *inputs: Any) -> Any:
    """Compute the marked elements again, by the slower function."""
    if not np.any(is_needed):
        return result
    result, is_needed, *arrays = np.broadcast_arrays(result, is_needed, *inputs)
    result = result.copy()
    result[is_needed] = slower(*(array[is_needed] for array in arrays))
    return result
