"""`Kernel`: a Python body that is compiled on first use, and called with checked buffers."""

import inspect
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple, get_args

from nonlin.kernels.buffers import Buffer, Needs
from nonlin.kernels.loading import machine_function
from nonlin.kernels.threads import claimed_parts, new_job, run
from nonlin.kernels.vector.flow import Index
from nonlin.kernels.vector.lanes import Lanes, lesser
from nonlin.kernels.vector.linking import Linked
from nonlin.kernels.vector.memory import Pointer

MOST_LOADED = 256

_report: "Callable[[KernelCall], None] | None" = None


@dataclass(frozen=True)
class Part:
    """Which share of the work a kernel's body is doing."""

    number: Lanes
    of: Lanes

    def range(self, total: Index, multiple: Index = 1) -> tuple[Lanes, Lanes]:
        """This part's start and stop within `range(total)`, cut only at multiples."""
        blocks = (self.of.like(total) + (multiple - 1)) // multiple
        start, stop = (blocks * cut // self.of * multiple for cut in (self.number, self.number + 1))
        return lesser(start, total), lesser(stop, total)


class KernelCall(NamedTuple):
    """A call whose buffers have passed their checks."""

    function: Callable[[int], None]
    parts: int
    buffers: list[Buffer]
    addresses: list[int]
    integers: tuple[int, ...]

    def bind(self) -> Callable[[], None]:
        """Return what makes the call again, on the memory that its tensors have now."""
        addresses = [
            buffer.data_ptr() if hasattr(buffer, "data_ptr") else address
            for buffer, address in zip(self.buffers, self.addresses, strict=True)
        ]
        again = partial(run, self.function, new_job(self.parts, [*addresses, *self.integers]), True)
        vars(again)["owner"] = self.buffers
        return again


@contextmanager
def calls_reported_to(report: Callable[[KernelCall], None]) -> Iterator[None]:
    global _report
    _report = report
    try:
        yield
    finally:
        _report = None


class Kernel:
    """Decorates `body(part, ...)`; call it as `kernel(parts, ...)`.

    The body has three kinds of parameter. Those annotated `Annotated[Pointer, Reads(...)]` or
    `Writes(...)` take buffers, and those annotated `Lanes` take integers. The keyword-only ones
    are constants, and each set of them is compiled separately.
    """

    def __init__(self, body: Callable[..., None]) -> None:
        self._body = body
        self._buffers: dict[str, Needs] = {}
        self._integers: list[str] = []
        self._constants: list[str] = []
        _, *parameters = inspect.signature(body).parameters.values()
        for parameter in parameters:
            if parameter.kind is parameter.KEYWORD_ONLY:
                self._constants.append(parameter.name)
            elif parameter.annotation is Lanes:
                self._integers.append(parameter.name)
            else:
                _, self._buffers[parameter.name] = get_args(parameter.annotation)
        self._sort_arguments = self._argument_sorter([one.name for one in parameters])

    def __call__(self, parts: int, /, *arguments: Any, **named: Any) -> None:
        buffers, sizes, integers, constants = self._sort_arguments(parts, *arguments, **named)
        function, dtypes = _loaded(self, constants)
        copies: list[Buffer] = []
        addresses = [
            needs.address(buffer, size, dtype, copies) if size else 0
            for needs, buffer, size, dtype in zip(
                self._buffers.values(), buffers, sizes, dtypes, strict=True
            )
        ]
        for_torch = parts > 1 and any(hasattr(buffer, "data_ptr") for buffer in buffers)
        run(function, new_job(parts, [*addresses, *integers]), for_torch)
        if _report:
            copied = {copy.data_ptr(): copy for copy in copies}
            used = [copied.get(*pair) for pair in zip(addresses, buffers, strict=True)]
            _report(KernelCall(function, parts, used, addresses, integers))

    def _argument_sorter(self, names: list[str]) -> Any:
        """A function from the arguments to the buffers, their sizes, integers and constants.

        It is written out once, so that a call pays nothing to bind names or to read shapes.
        """
        sizes = [f"({needs.shape.replace(',', ') * (')})" for needs in self._buffers.values()]
        groups = self._buffers, sizes, self._integers, self._constants
        tuples = (f"({''.join(f'{item}, ' for item in group)})" for group in groups)
        return eval(f"lambda parts, {', '.join(names)}: ({', '.join(tuples)})", {})

    def load(self, values: tuple[Hashable, ...]) -> tuple[Callable[[int], None], list[str]]:
        """The machine code for these values of the constants, and the dtype of each buffer."""
        constants = dict(zip(self._constants, values, strict=True))
        known = {"dtype": "float32", **constants}
        dtypes = [str(known.get(needs.dtype, needs.dtype)) for needs in self._buffers.values()]
        identity = self._body.__module__, self._body.__qualname__, constants
        (link,) = [one for one in values if isinstance(one, Linked)] or [Linked()]
        return machine_function(identity, partial(self._write, constants, dtypes), link), dtypes

    def _write(self, constants: dict[str, Any], dtypes: list[str], job: Lanes) -> None:
        names = [*self._buffers, *self._integers]
        for number, parts, words in claimed_parts(Pointer.at(job, "int64"), len(names)):
            arguments: dict[str, Any] = dict(zip(names, words, strict=True))
            for name, dtype in zip(self._buffers, dtypes, strict=True):
                element = "int16" if dtype == "bfloat16" else dtype
                arguments[name] = Pointer.at(arguments[name], element)
            self._body(Part(number, parts), **arguments, **constants)


_loaded = lru_cache(maxsize=MOST_LOADED)(Kernel.load)
