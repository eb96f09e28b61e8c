"""The error functions on NumPy arrays. SciPy's are slow to import, and up to 5 ULP out."""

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


erf, erfc = _elementwise(math.erf), _elementwise(math.erfc)
