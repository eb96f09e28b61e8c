"""Recording the PyTorch operations and kernels that a function runs on the CPU, to repeat them.

A repetition runs no layer's Python, no autograd and no allocation. It works on fixed memory, so
all that should change from one to the next must lie in tensors that existed before the recording.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from torch import Tag, Tensor, UntypedStorage

from nonlin.kernels.jit import KernelCall, calls_reported_to
from nonlin.nn.torch_internals import Operator, operations_reported_to, out_variant, writes_in_place

_MOST_BYTES = 400 << 20  # A recording holds all that it allocates. Larger work has little to gain.
_ALLOCATIONS = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
_COPIES = ("clone", "_to_copy")

Action = Callable[[], object]


class _RecordedCall(NamedTuple):
    tensors: list[Tensor]
    """Views that only the recording holds, so that it may point them at other memory."""
    bind: Callable[[], Action]


def record(function: Action) -> Action | None:
    """Run the function, and return another that repeats it.

    Return None if it takes too much memory, reads a result into Python, or makes a tensor whose
    shape may depend on values. Resizing that would free memory whose address a kernel holds.
    """
    recorder = _Recorder()
    with operations_reported_to(recorder.add_operation), calls_reported_to(recorder.add_kernel):
        function()
    if recorder.gave_up:
        return None
    _share_memory(recorder.entries, recorder.allocated)
    actions = [entry.bind() for entry in recorder.entries]

    def repeat() -> None:
        for action in actions:
            action()

    return repeat


class _Recorder:
    def __init__(self) -> None:
        self.entries: list[_RecordedCall] = []
        self.allocated: dict[int, UntypedStorage] = {}
        self.gave_up = False
        self._bytes = 0

    def add_operation(
        self, operator: Operator, arguments: Sequence[Any], options: dict[str, Any], result: Any
    ) -> None:
        results = list(result) if isinstance(result, tuple | list) else [result]
        reads_result = not all(isinstance(one, Tensor | None) for one in results)
        if self._bytes > _MOST_BYTES or reads_result or Tag.dynamic_output_shape in operator.tags:
            self._give_up()
        if self.gave_up:
            return
        arguments, results = _own_views(arguments), _own_views(results)
        options = {name: _own_views(value) for name, value in options.items()}
        inputs, outputs = list(_tensors([arguments, *options.values()])), list(_tensors(results))
        new = {_address(one): one.untyped_storage() for one in outputs}
        for one in inputs:
            new.pop(_address(one), None)
        self.allocated |= new
        self._bytes += sum(storage.nbytes() for storage in new.values())

        as_made = partial(operator, *arguments, **options)
        call: Action = as_made
        name = operator.overloadpacket.__name__
        if new and name in _COPIES:
            call = partial(outputs[0].copy_, inputs[0])
        elif new and name not in _ALLOCATIONS:
            call = _writing_to(results, as_made)
        elif new or not writes_in_place(operator):
            return  # An allocation or a view, which leaves nothing to repeat.
        self.entries.append(_RecordedCall([*inputs, *outputs], lambda: call))

    def add_kernel(self, call: KernelCall) -> None:
        if not self.gave_up:
            buffers = _own_views(call.buffers)
            self.entries.append(
                _RecordedCall([*_tensors(buffers)], call._replace(buffers=buffers).bind)
            )

    def _give_up(self) -> None:
        self.gave_up, self.entries, self.allocated = True, [], {}


def _writing_to(results: list[Tensor | None], call: partial[Any]) -> Action:
    """The call, with its results put where they were recorded."""
    variant = out_variant(call.func)
    # Not for a scalar: a loss would resize it, to use it as working memory.
    if variant and all(result is not None and result.ndim for result in results):
        operator, names = variant
        outs = dict(zip(names, results, strict=True))
        return partial(operator, *call.args, **call.keywords, **outs)

    def call_and_copy() -> None:
        fresh = call()
        for old, new in zip(results, [fresh] if isinstance(fresh, Tensor) else fresh, strict=True):
            if old is not None:
                old.copy_(new)

    return call_and_copy


def _share_memory(entries: list[_RecordedCall], allocated: dict[int, UntypedStorage]) -> None:
    """Let tensors that are never needed at once use the same memory, which then stays cached."""
    uses = [[(t, _address(t)) for t in e.tensors if _address(t) in allocated] for e in entries]
    last_use = {address: turn for turn, used in enumerate(uses) for _, address in used}
    homes: dict[int, UntypedStorage] = {}
    free: list[UntypedStorage] = []
    for turn, used in enumerate(uses):
        for tensor, address in used:
            if address not in homes:
                size = allocated[address].nbytes()
                fitting = [n for n, home in enumerate(free) if size <= home.nbytes() <= 2 * size]
                homes[address] = free.pop(fitting[-1]) if fitting else allocated[address]
            tensor.set_(homes[address], tensor.storage_offset(), tensor.shape, tensor.stride())
        ended = dict.fromkeys(address for _, address in used if last_use[address] == turn)
        free += [homes[address] for address in ended]


def _own_views(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_own_views(item) for item in value]
    return value.detach() if isinstance(value, Tensor) else value


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, list):
        for item in value:
            yield from _tensors(item)
    elif isinstance(value, Tensor):
        yield value


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
