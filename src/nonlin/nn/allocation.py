"""Outputs for kernels. Faulting in a large one 4 KB at a time takes longer than filling it."""

import ctypes
import mmap
import sys

import torch
from torch import Tensor

_HUGE_PAGE = 1 << 21

if sys.platform == "linux":
    _madvise = ctypes.CDLL(None).madvise
    _madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def empty_like(model: Tensor, dtype: torch.dtype) -> Tensor:
    """`torch.empty_like`, in huge pages where Linux grants them on request, as NumPy's are."""
    out = torch.empty_like(model, dtype=dtype)
    if sys.platform == "linux" and out.nbytes >= 2 * _HUGE_PAGE:
        skipped = -out.data_ptr() % mmap.PAGESIZE
        _madvise(out.data_ptr() + skipped, out.nbytes - skipped, mmap.MADV_HUGEPAGE)
    return out
