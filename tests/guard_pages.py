"""A pytest plugin (`-p guard_pages`) under which a kernel that leaves its buffers crashes.

Each call runs twice on copies: with a forbidden page just before every buffer, then just after.
Inputs are read-only, and the kernels' own working memory is guarded in the same way.
"""

import ctypes
import mmap
from array import array

from llvmlite import binding as llvm

from nonlin.kernels import jit
from nonlin.kernels.buffers import Needs, Writes
from nonlin.kernels.vector.memory import CACHE_LINE

PAGE, NO_ACCESS = mmap.PAGESIZE, 0
ITEM_SIZES = {"int8": 1, "bfloat16": 2, "int32": 4, "float32": 4, "float64": 8}

mprotect = ctypes.CDLL(None).mprotect
mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


class Guarded:
    """Zeroed memory that touches a forbidden page at its start, or else at its end."""

    at_start = False

    def __init__(self, size):
        self.room = -(-size // PAGE) * PAGE
        self.memory = mmap.mmap(-1, self.room + 2 * PAGE)
        self.first = ctypes.addressof(ctypes.c_char.from_buffer(self.memory)) + PAGE
        assert mprotect(self.first - PAGE, PAGE, NO_ACCESS) == 0
        assert mprotect(self.first + self.room, PAGE, NO_ACCESS) == 0
        self.address = self.first if self.at_start else self.first + self.room - size


buffers, working_memory = {}, {}
usual_address, usual_run = Needs.address, jit.run


def noted_address(needs, buffer, size, dtype, copies):
    address = usual_address(needs, buffer, size, dtype, copies)
    length, written = buffers.get(address, (0, False))
    buffers[address] = max(length, size * ITEM_SIZES[dtype]), written or type(needs) is Writes
    return address


def guarded_run(kernel, job, for_torch):
    if not buffers:  # a repetition of a recorded call, which was guarded the first time
        usual_run(kernel, job, for_torch)
        return
    for Guarded.at_start in (True, False):
        copies = {address: Guarded(length) for address, (length, _) in buffers.items()}
        for address, (length, written) in buffers.items():
            ctypes.memmove(copies[address].address, address, length)
            if not written:
                mprotect(copies[address].first, copies[address].room, mmap.PROT_READ)
        moved = [copies[word].address if word in copies else word for word in job]
        usual_run(kernel, array("q", moved), for_torch)
    for address, (length, written) in buffers.items():
        if written:
            ctypes.memmove(address, copies[address].address, length)
    buffers.clear()


def allocate(size):
    """Kernels ask for a cache line more than they use, in order to align it."""
    block = Guarded((size - 1) // CACHE_LINE * CACHE_LINE)
    working_memory[block.address] = block
    return block.address


def free(address):
    del working_memory[address]


word = ctypes.c_size_t
ALLOCATOR = {
    "malloc": ctypes.CFUNCTYPE(word, word)(allocate),
    "calloc": ctypes.CFUNCTYPE(word, word, word)(lambda count, size: allocate(count * size)),
    "free": ctypes.CFUNCTYPE(None, word)(free),
}


def pytest_configure():
    Needs.address, jit.run = noted_address, guarded_run
    for name, function in ALLOCATOR.items():
        llvm.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
