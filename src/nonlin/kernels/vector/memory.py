"""`Pointer`: how a kernel reads and writes memory. Nothing checks bounds."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from nonlin.kernels.vector.flow import Index, Variable, index, loop, when
from nonlin.kernels.vector.lanes import (
    ELEMENTS,
    Lanes,
    Operand,
    builder,
    call,
    lane_numbers,
    lanes_of,
    llvm_type,
    spread,
    stack_slot,
)

CACHE_LINE = 64
_INT32, _INT64 = ELEMENTS["int32"], ELEMENTS["int64"]


class Pointer:
    """An address. `p + n` is n elements on, `p[n]` is one element, and `load` is a vector."""

    def __init__(self, address: Any, dtype: str, width: int | None = None) -> None:
        self.ir, self.dtype = address, dtype
        self.width = width or lanes_of(dtype)
        self._size = np.dtype(dtype).itemsize

    @classmethod
    def at(cls, address: Lanes, dtype: str) -> "Pointer":
        return cls(builder().inttoptr(address.ir, ELEMENTS[dtype].as_pointer()), dtype)

    @property
    def address(self) -> Lanes:
        return Lanes(builder().ptrtoint(self.ir, _INT64))

    def cast(self, dtype: str, width: int | None = None) -> "Pointer":
        """The same address, holding another type; by default in vectors of as many lanes."""
        address = builder().bitcast(self.ir, ELEMENTS[dtype].as_pointer())
        return Pointer(address, dtype, width or self.width)

    def only_if(self, condition: Lanes, otherwise: "Pointer") -> "Pointer":
        """This address if the condition holds when the kernel runs, else the other."""
        return Pointer(
            builder().select(condition.ir, self.ir, otherwise.ir), self.dtype, self.width
        )

    def __add__(self, offset: Index) -> "Pointer":
        return Pointer(builder().gep(self.ir, [index(offset).ir]), self.dtype, self.width)

    def __getitem__(self, offset: Index) -> Lanes:
        return Lanes(builder().load((self + offset).ir))

    def __setitem__(self, offset: Index, value: Operand) -> None:
        builder().store(spread(value, self.dtype, None).ir, (self + offset).ir)

    def full(self, value: Operand) -> Lanes:
        """A vector like those that `load` gives, with `value` in every lane."""
        return spread(value, self.dtype, self.width)

    def load(self, count: Index | None = None) -> Lanes:
        """Read one vector. Lanes from `count` on are not touched, and come back as zero."""
        if count is None:
            return Lanes(builder().load(self._vector(), align=self._size))
        zero, count = self.full(0), index(count)
        loaded = Variable(zero)
        with when(count >= self.width, likely=True):
            loaded.value = self.load()
        with when(count < self.width, likely=False):
            name = f"llvm.masked.load.{zero.suffix}.p0"
            loaded.value = Lanes(call(name, zero.ir.type, *self._masked(count), zero.ir))
        return loaded.value

    def store(self, value: Operand, count: Index | None = None) -> None:
        """Write one vector, or its first `count` lanes."""
        vector = self.full(value)
        if count is None:
            builder().store(vector.ir, self._vector(), align=self._size)
            return
        count = index(count)
        with when(count >= self.width, likely=True):
            self.store(vector)
        with when(count < self.width, likely=False):
            name = f"llvm.masked.store.{vector.suffix}.p0"
            call(name, ir.VoidType(), vector.ir, *self._masked(count))

    def prefetch(self, count: int = 1) -> None:
        """Start to bring this many elements into the second-level cache. Any address is safe."""
        for offset in range(0, count * self._size, CACHE_LINE):
            address = (self.cast("int8") + offset).ir
            call("llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(2), _INT32(1))

    def prefetch_share(self, length: Lanes, number: Lanes, shares: Index) -> None:
        """Prefetch one of several equal shares of the next `length` elements."""
        line = CACHE_LINE // self._size
        share = (length + (shares * line - 1)) // (shares * line) * line
        for at in loop(0, share, line):
            (self + number * share + at).prefetch()

    def _vector(self) -> Any:
        return builder().bitcast(self.ir, llvm_type(self.dtype, self.width).as_pointer())

    def _masked(self, count: Lanes) -> tuple[Any, Any, Any]:
        return self._vector(), _INT32(self._size), (lane_numbers(self.width) < count).ir


@contextmanager
def scratch(count: Index, dtype: str = "float32", zeroed: bool = False) -> Iterator[Pointer]:
    """A small working area that starts on a cache line."""
    size = index(count) * np.dtype(dtype).itemsize + CACHE_LINE
    name, arguments = ("calloc", [size.ir, _INT64(1)]) if zeroed else ("malloc", [size.ir])
    block = call(name, ELEMENTS["int8"].as_pointer(), *arguments)
    address = Lanes(builder().ptrtoint(block, _INT64))
    yield Pointer.at((address + (CACHE_LINE - 1)) & -CACHE_LINE, dtype)
    call("free", ir.VoidType(), block)


def call_with(function: Lanes, *arguments: Pointer | Index) -> None:
    """Call the machine code at an address. It gets a pointer to the arguments, as int64 words."""
    words = Pointer(stack_slot(_INT64, len(arguments)), "int64")
    for number, one in enumerate(arguments):
        words[number] = one.address if isinstance(one, Pointer) else one
    signature = ir.FunctionType(ir.VoidType(), [words.ir.type]).as_pointer()
    builder().call(builder().inttoptr(function.ir, signature), [words.ir])


Span = tuple[Pointer, Lanes]
"""An address, and a number of elements from there on."""
