"""Dense memory for kernels. To fault in a large block 4 KB at a time is slower than to fill it."""

import ctypes
import mmap
import sys

import numpy as np
import torch
from torch import Tensor

_HUGE_PAGE = 1 << 21

if sys.platform == "linux":
    _madvise = ctypes.CDLL(None).madvise
    _madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    # glibc hands large blocks back to the system, and so faults them in again at every call.
    # Freeing one of this size raises its threshold for that. These pages are never touched.
    np.empty(31 << 20, np.uint8)


def empty_like(model: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """`torch.empty_like`, in huge pages where Linux grants them on request, as NumPy's are."""
    out = torch.empty_like(model) if dtype is None else torch.empty_like(model, dtype=dtype)
    if sys.platform == "linux" and out.nbytes >= 2 * _HUGE_PAGE:
        skipped = -out.data_ptr() % mmap.PAGESIZE
        _madvise(out.data_ptr() + skipped, out.nbytes - skipped, mmap.MADV_HUGEPAGE)
    return out


def laid_out(tensor: Tensor, model: Tensor, spare: Tensor | None = None) -> Tensor:
    """`tensor` with the dense `model`'s strides and dtype, copied to `spare` if it must be."""
    if tensor.dtype is model.dtype and tensor.stride() == model.stride():
        return tensor
    return (empty_like(model) if spare is None else spare).copy_(tensor)


def laid_out_gradient(upstream: Tensor, model: Tensor) -> Tensor:
    """As `laid_out`, but the gradient of a sum, which is one number expanded, becomes a scalar."""
    if upstream.dtype is model.dtype and model.numel() and not any(upstream.stride()):
        return upstream.as_strided((), ())
    return laid_out(upstream, model)
