"""`Lanes`: a SIMD vector whose operators write LLVM instructions while a kernel compiles.

Arithmetic is IEEE, one rounding an operation: nothing is reordered or fused unless `fma` asks.
Python numbers take the type of the other operand, and scalars are spread over its lanes.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, reduce
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir

from nonlin.kernels.vector.machine import VECTOR_BYTES

ELEMENTS = {
    "bool": ir.IntType(1),
    "int8": ir.IntType(8),
    "int16": ir.IntType(16),
    "int32": ir.IntType(32),
    "int64": ir.IntType(64),
    "float32": ir.FloatType(),
    "float64": ir.DoubleType(),
}
_DTYPES = {str(element): name for name, element in ELEMENTS.items()}
Operand: TypeAlias = "Lanes | float"

_builder: ContextVar[Any] = ContextVar("builder")  # threads may compile at once


@contextmanager
def writing_to(target: Any) -> Iterator[None]:
    """Send the instructions of this block to an LLVM builder."""
    token = _builder.set(target)
    try:
        yield
    finally:
        _builder.reset(token)


def builder() -> Any:
    return _builder.get()


def lanes_of(dtype: str) -> int:
    """How many elements of this type fill one vector register."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


@cache
def llvm_type(dtype: str, width: int | None) -> Any:
    return ir.VectorType(ELEMENTS[dtype], width) if width else ELEMENTS[dtype]


def call(name: str, result: Any, *arguments: Any) -> Any:
    """Call an LLVM intrinsic or a C function."""
    module, signature = builder().module, ir.FunctionType(result, [one.type for one in arguments])
    function = module.globals.get(name) or ir.Function(module, signature, name)
    return builder().call(function, arguments)


def stack_slot(element: Any, count: int | None = None) -> Any:
    """Room on the stack. It is made at the kernel's start, so that a loop reuses it."""
    with builder().goto_entry_block():
        return builder().alloca(element, count)


def _binary(for_floats: str, for_integers: str, swap: bool = False) -> Callable[..., "Lanes"]:
    def method(self: "Lanes", other: Operand) -> "Lanes":
        left, right = _alike(other, self) if swap else _alike(self, other)
        instruction = getattr(builder(), for_floats if left.is_float else for_integers)
        return Lanes(instruction(left.ir, right.ir))

    return method


def _comparison(symbol: str) -> Callable[..., "Lanes"]:
    def method(self: "Lanes", other: Operand) -> "Lanes":
        left, right = _alike(self, other)
        floats = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        instruction = getattr(builder(), floats if left.is_float else "icmp_signed")
        return Lanes(instruction(symbol, left.ir, right.ir))

    return method


class Lanes:
    """A vector of floats, signed integers or truth values; a scalar if `width` is None."""

    def __init__(self, value: Any) -> None:
        self.ir = value
        self.width: int | None = getattr(value.type, "count", None)
        element = value.type.element if self.width else value.type
        self.dtype = _DTYPES[str(element)]
        self.is_float = self.dtype.startswith("float")

    __add__, __radd__ = _binary("fadd", "add"), _binary("fadd", "add", swap=True)
    __sub__, __rsub__ = _binary("fsub", "sub"), _binary("fsub", "sub", swap=True)
    __mul__, __rmul__ = _binary("fmul", "mul"), _binary("fmul", "mul", swap=True)
    __truediv__, __rtruediv__ = _binary("fdiv", ""), _binary("fdiv", "", swap=True)
    __floordiv__, __mod__ = _binary("", "udiv"), _binary("", "urem")  # of sizes, so unsigned
    __and__ = __rand__ = _binary("", "and_")
    __or__ = __ror__ = _binary("", "or_")
    __xor__ = __rxor__ = _binary("", "xor")
    __lshift__, __rshift__ = _binary("", "shl"), _binary("", "ashr")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]

    def __neg__(self) -> "Lanes":
        return Lanes(builder().fneg(self.ir)) if self.is_float else 0 - self

    def __invert__(self) -> "Lanes":
        return self ^ (1 if self.dtype == "bool" else -1)

    def __abs__(self) -> "Lanes":
        return intrinsic("fabs", self)

    def __bool__(self) -> bool:
        raise TypeError("Lanes have no value until the kernel runs: use `where` or `when`.")

    @property
    def suffix(self) -> str:
        """This type as the names of LLVM's intrinsics spell it."""
        return (f"v{self.width}" if self.width else "") + str(ELEMENTS[self.dtype].intrinsic_name)

    def like(self, value: Operand) -> "Lanes":
        """Return `value` with this vector's type and width."""
        return spread(value, self.dtype, self.width)

    def astype(self, dtype: str) -> "Lanes":
        """Convert values. Floats are truncated to integers, and must fit; True becomes 1."""
        if dtype == self.dtype:
            return self
        to_float, unsigned = dtype.startswith("float"), self.dtype == "bool"
        wider = np.dtype(dtype).itemsize >= np.dtype(self.dtype).itemsize
        if self.is_float:
            instruction = ("fpext" if wider else "fptrunc") if to_float else "fptosi"
        elif to_float:
            instruction = "uitofp" if unsigned else "sitofp"
        else:
            instruction = ("zext" if unsigned else "sext") if wider else "trunc"
        return Lanes(getattr(builder(), instruction)(self.ir, llvm_type(dtype, self.width)))

    def view(self, dtype: str) -> "Lanes":
        """Reinterpret each lane's bits as another type of the same size."""
        return Lanes(builder().bitcast(self.ir, llvm_type(dtype, self.width)))

    def bits(self) -> "Lanes":
        """Pack truth values into one int64, lane i in bit i."""
        packed = builder().bitcast(self.ir, ir.IntType(self.width))
        return Lanes(builder().zext(packed, ELEMENTS["int64"]))

    def any(self) -> "Lanes":
        return self.bits() != 0

    def sum(self) -> "Lanes":
        """Add the lanes together, in a fixed order."""
        lanes = [
            Lanes(builder().extract_element(self.ir, _INT32(i))) for i in range(self.width or 0)
        ]
        return reduce(Lanes.__add__, lanes)


_INT32 = ELEMENTS["int32"]


class _Splat(ir.Value):  # type: ignore[misc]
    """A vector of one number. llvmlite's own constants spell out every lane, which is slow."""

    def __init__(self, vector_type: Any, scalar: Any) -> None:
        self.type, self._text = vector_type, f"splat ({scalar})"

    def get_reference(self) -> str:
        return self._text

    def __str__(self) -> str:
        return f"{self.type} {self._text}"


def spread(value: Operand, dtype: str, width: int | None) -> Lanes:
    """Return a number or a scalar as `width` equal lanes of `dtype`."""
    wanted = llvm_type(dtype, width)
    if not isinstance(value, Lanes):
        with np.errstate(over="ignore"):
            number = float(np.array(value, dtype)) if dtype.startswith("float") else int(value)
        scalar = ELEMENTS[dtype](number)
        return Lanes(_Splat(wanted, scalar) if width else scalar)
    value = value.astype(dtype)
    if value.width == width:
        return value
    first = builder().insert_element(wanted(None), value.ir, _INT32(0))
    return Lanes(builder().shuffle_vector(first, first, llvm_type("int32", width)(None)))


def lane_numbers(width: int) -> Lanes:
    """0, 1, 2... as int32."""
    return Lanes(ir.Constant(llvm_type("int32", width), [_INT32(i) for i in range(width)]))


def transposed(rows: Sequence[Lanes]) -> list[Lanes]:
    """The columns of a square of vectors, by repeated interleaving."""
    width, half = len(rows), len(rows) // 2
    orders = [
        ir.Constant(
            llvm_type("int32", width), [i // 2 + i % 2 * width + skip for i in range(width)]
        )
        for skip in (0, half)
    ]
    for _ in range(width.bit_length() - 1):
        rows = [
            Lanes(builder().shuffle_vector(first.ir, second.ir, order))
            for first, second in zip(rows[:half], rows[half:], strict=True)
            for order in orders
        ]
    return list(rows)


def _alike(*operands: Operand, width: int | None = None) -> list[Lanes]:
    staged = [operand for operand in operands if isinstance(operand, Lanes)]
    model = max(staged, key=lambda one: (one.is_float, one.dtype != "bool", bool(one.width)))
    width = width or max(one.width or 0 for one in staged) or None
    return [spread(operand, model.dtype, width) for operand in operands]


def intrinsic(name: str, *operands: Operand) -> Lanes:
    """Apply an LLVM intrinsic whose operands and result share a type: sqrt, floor, copysign..."""
    alike = _alike(*operands)
    first = alike[0]
    return Lanes(call(f"llvm.{name}.{first.suffix}", first.ir.type, *(one.ir for one in alike)))


def fma(a: Operand, b: Operand, c: Operand) -> Lanes:
    """a·b + c, rounded once on every processor that has the instruction."""
    return intrinsic("fmuladd", a, b, c)


def where(condition: Lanes, yes: Operand, no: Operand) -> Lanes:
    """Choose lane by lane. One of `yes` and `no` must be `Lanes`, to give the type."""
    chosen, other = _alike(yes, no, width=condition.width)
    return Lanes(builder().select(condition.ir, chosen.ir, other.ir))


def lesser(a: Operand, b: Operand) -> Lanes:
    """The smaller, in one instruction; `b` if either is NaN."""
    left, right = _alike(a, b)
    return where(left < right, left, right)


def greater(a: Operand, b: Operand) -> Lanes:
    """The larger, in one instruction; `b` if either is NaN."""
    left, right = _alike(a, b)
    return where(left > right, left, right)
