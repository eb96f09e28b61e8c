"""What a kernel needs of each buffer, and the check that stands between a buffer and its address.

Kernels check no bounds. So each declares the shape, dtype and order of its buffers, and gets an
address only from `Needs.address`.
"""

import sys
from array import array
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

Buffer: TypeAlias = Any
"""A PyTorch tensor, a NumPy array or an `array`."""

_TYPECODES = {"float32": "f", "float64": "d", "int32": "i"}
_DTYPE_NAMES: dict[Any, str] = {}  # PyTorch's, as they are met; this package does not import it


class BufferMismatch(RuntimeError):
    """A kernel was given a buffer that it cannot use safely. This is a fault in its caller."""


@dataclass(frozen=True)
class Needs:
    shape: str
    """Python expressions of the kernel's other arguments and `parts`, in the order of memory.

    If their product is zero, the kernel does not touch the buffer, and it may be None.
    """
    order: Literal["rows", "channels_last", "any"] = "rows"
    """How a tensor's dimensions lie in memory. In each order, the elements have no gaps."""
    dtype: str = "dtype"
    """A dtype, or the name of the kernel's constant that holds one. The default is float32."""

    converts: ClassVar[bool]

    def address(self, buffer: Buffer, size: int, dtype: str, copies: list[Buffer]) -> int:
        """Where the `size` elements start. A copy that must outlive the call joins `copies`."""
        if (  # the usual case first: a contiguous tensor of the right dtype
            _DTYPE_NAMES.get(getattr(buffer, "dtype", None)) == dtype
            and self.order != "channels_last"
            and buffer.is_cpu
            and buffer.numel() == size
            and buffer.is_contiguous()
            and not (buffer.is_neg() or buffer.storage_offset())
            and (start := buffer.data_ptr())
        ):
            return start  # type: ignore[no-any-return]
        if type(buffer) is array:
            if len(buffer) == size and buffer.typecode == _TYPECODES[dtype]:
                return buffer.buffer_info()[0]
        elif isinstance(buffer, np.ndarray):
            if buffer.size == size and buffer.dtype == dtype and self._fits_array(buffer):
                return int(buffer.ctypes.data)
        elif buffer is not None and buffer.numel() == size and has_memory(buffer):
            wanted = getattr(sys.modules["torch"], dtype)
            _DTYPE_NAMES[wanted] = dtype
            in_order = self._is_in_order(buffer)
            # PyTorch may negate a tensor by a flag, and leave its memory as it was.
            if in_order and buffer.dtype is wanted and not buffer.is_neg():
                return int(buffer.data_ptr())
            if self.converts and (in_order or self.order != "any"):
                order = sys.modules["torch"].preserve_format if in_order else self._memory_format()
                copies.append(buffer.to(wanted, memory_format=order, copy=True))
                return int(copies[-1].data_ptr())
        raise BufferMismatch(f"A kernel needs {size} dense {dtype} elements for {self}.")

    def _fits_array(self, buffer: Buffer) -> bool:
        flags = buffer.flags
        in_order = flags.c_contiguous or (
            self.order == "any" and _is_dense(buffer.shape, buffer.strides, buffer.itemsize)
        )
        return bool(in_order and flags.aligned and (self.converts or flags.writeable))

    def _is_in_order(self, tensor: Buffer) -> bool:
        if self.order == "channels_last":
            return bool(tensor.is_contiguous(memory_format=self._memory_format()))
        return tensor.is_contiguous() or (
            self.order == "any" and _is_dense(tensor.shape, tensor.stride(), 1)
        )

    def _memory_format(self) -> Any:
        torch = sys.modules["torch"]
        return torch.channels_last if self.order == "channels_last" else torch.contiguous_format


class Reads(Needs):
    """An input. A tensor of another dtype or order is copied."""

    converts = True


class Writes(Needs):
    """An output, which must be as the kernel needs it."""

    converts = False


def has_memory(tensor: Buffer) -> bool:
    """Whether a tensor's values lie in the CPU's memory.

    PyTorch has tensors that only stand for zeros, and others whose storage was freed.
    """
    if not tensor.is_cpu:
        return False
    try:
        start, offset = tensor.data_ptr(), tensor.storage_offset()
    except RuntimeError:
        return False
    return bool(start > (offset and offset * tensor.itemsize) or tensor.numel() == 0)


@lru_cache(maxsize=256)
def _is_dense(shape: tuple[int, ...], strides: tuple[int, ...], step: int) -> bool:
    for stride, length in sorted(zip(strides, shape, strict=True)):
        if length > 1 and stride != step:
            return False
        step *= length
    return True
