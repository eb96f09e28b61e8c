"""`Kernel`: a Python body that is compiled on first use, and called with checked buffers."""

import inspect
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import repeat
from typing import Any, NamedTuple, get_args

from nonlin.kernels.buffers import Buffer, Needs
from nonlin.kernels.loading import machine_function
from nonlin.kernels.threads import claimed_parts, new_job, run
from nonlin.kernels.vector.flow import Index
from nonlin.kernels.vector.lanes import Lanes, lesser
from nonlin.kernels.vector.linking import Linked
from nonlin.kernels.vector.memory import Pointer

MOST_LOADED = 256

_report: "ContextVar[Callable[[KernelCall], None] | None]" = ContextVar("report", default=None)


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
        """Return a function that repeats the call, on the memory that its tensors have now."""
        addresses = [
            buffer.data_ptr() if hasattr(buffer, "data_ptr") else address
            for buffer, address in zip(self.buffers, self.addresses, strict=True)
        ]
        again = partial(run, self.function, new_job(self.parts, [*addresses, *self.integers]), True)
        vars(again)["owner"] = self.buffers  # The job holds only their addresses.
        return again


@contextmanager
def calls_reported_to(report: Callable[[KernelCall], None]) -> Iterator[None]:
    """Pass each kernel call that this thread makes in the block to `report`, once it has run."""
    token = _report.set(report)
    try:
        yield
    finally:
        _report.reset(token)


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
        self._call = self._caller([one.name for one in parameters])

    def __call__(self, parts: int, /, *arguments: Any, **named: Any) -> None:
        self._call(parts, *arguments, **named)

    def _caller(self, names: list[str]) -> Any:
        """A function that checks the buffers and runs the kernel.

        Its source is generated once, so that no call has to bind names or parse shapes.
        """
        checks = [
            f"_needs[{number}].address({name}, _size, _dtypes[{number}], _copies)"
            f" if (_size := ({needs.shape.replace(',', ') * (')})) else 0"
            for number, (name, needs) in enumerate(self._buffers.items())
        ]
        buffers, words, constants = (
            "".join(f"{item}, " for item in group)
            for group in (self._buffers, [*checks, *self._integers], self._constants)
        )
        scope = {"_kernel": self, "_loaded": _loaded, "_launch": _launch}
        scope["_needs"] = [*self._buffers.values()]
        exec(
            f"def call(parts, {', '.join(names)}):\n"
            f"    (_function, _dtypes), _copies = _loaded(_kernel, ({constants})), []\n"
            f"    _launch(_function, parts, [{words}], ({buffers}), _copies)",
            scope,
        )
        return scope["call"]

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


def _launch(
    function: Callable[[int], None],
    parts: int,
    words: list[int],
    buffers: tuple[Buffer, ...],
    copies: list[Buffer],
) -> None:
    """`words` are the buffers' addresses, then the integers."""
    for_torch = parts > 1 and any(map(hasattr, buffers, repeat("data_ptr")))
    run(function, new_job(parts, words), for_torch)
    if report := _report.get():
        addresses, integers = words[: len(buffers)], tuple(words[len(buffers) :])
        copied = {copy.data_ptr(): copy for copy in copies}
        used = [copied.get(*pair) for pair in zip(addresses, buffers, strict=True)]
        report(KernelCall(function, parts, used, addresses, integers))
