"""Watch PyTorch's operators run, and keep for each tensor what swapping needs of its past."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from nonlin.swapping.internals import OperatorWatcher, memory_of, tensors_in
from nonlin.swapping.names import ARITHMETIC, BENDS, Role, standard_name
from nonlin.swapping.sites import Site

_FILTERS = {"convolution", "_convolution", "mkldnn_convolution"}
_PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "mv", "addmv", "_grouped_mm", "_trilinear"}
_RECURRENT = {"mkldnn_rnn_layer", "_cudnn_rnn", "_thnn_fused_lstm_cell", "_thnn_fused_gru_cell"}
_ELEMENTWISE = {*ARITHMETIC, *BENDS, "_to_copy", "copy", "index_put", "reciprocal"}


@dataclass(frozen=True)
class Trail:
    """What is known of the values in one block of memory, which all its views share."""

    # Computed from weights and numbers alone.
    constant: bool = False
    # The stride and the size of the channel dimension.
    channels: tuple[int, int] | None = None
    # The sites that these values came through, as long as their role is open.
    sites: frozenset[Site] = frozenset()
    # Values that are element-wise functions of one tensor share an origin; `bend` names the
    # first operator that made them curved, or "" once a named activation accounts for the curve.
    origin: object = field(default_factory=object)
    bend: str | None = None


class Dataflow(OperatorWatcher):
    """Reports each activation that runs, and finds the roles and layouts of the probed sites."""

    def __init__(self, constants: Iterable[Tensor], report: Callable[[str], None]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.roles: dict[Site, Role] = {}
        self.layouts: dict[Site, list[tuple[int, int]]] = {}
        # Set inside a module that is known to be an activation, where nothing is reported.
        self.expecting = False
        self._report = report
        self._trails = {memory_of(tensor): Trail(constant=True) for tensor in constants}

    def enter(self, site: Site, x: Tensor) -> None:
        """Note the tensor that a site is about to receive."""
        dim = self._channel_dim(x)
        if dim is None:
            dim = 1 if x.ndim > 3 else x.ndim - 1
        layout = (x.shape[dim], -1 if dim == x.ndim - 1 else dim) if x.ndim else (1, -1)
        self.layouts.setdefault(site, []).append(layout)
        if self._trail(x).constant:
            self.roles.setdefault(site, Role.WEIGHT)

    def leave(self, site: Site, y: Tensor) -> None:
        """Start to follow the tensor that a site returned."""
        trail = self._trail(y)
        self._trails[memory_of(y)] = Trail(trail.constant, trail.channels, trail.sites | {site})

    def finish(self, outputs: list[Tensor]) -> None:
        """Note what the model returned."""
        for tensor in outputs:
            self._decide(self._trail(tensor).sites, Role.OUTPUT)

    def see(self, name: str, args: tuple[Any, ...], output: object) -> None:
        outputs, given = tensors_in(output), set(map(memory_of, tensors_in(args)))
        # Not every operator that returns a view declares so, but its memory shows it.
        is_view = not name.endswith("_") and given & set(map(memory_of, outputs))
        if not is_view or (name == "lift_fresh" and outputs[0].numel() == 1):
            self._record(name.rstrip("_"), args, outputs)

    def _record(self, name: str, args: tuple[Any, ...], outputs: list[Tensor]) -> None:
        has_weights = name in _FILTERS | _PRODUCTS | _RECURRENT or "attention" in name
        reads_values = not name.endswith("_like") and not name.startswith(("new_", "lift_"))
        data = [t for t in tensors_in(args) if reads_values and not self._trail(t).constant]
        trails = [self._trail(tensor) for tensor in data]
        sites = frozenset(s for trail in trails for s in trail.sites if s not in self.roles)
        if has_weights:
            self._decide(sites, Role.HIDDEN)
        elif name == "mul" and len(data) == 2 and all(t.is_floating_point() for t in data):
            self._decide(trails[0].sites ^ trails[1].sites, Role.GATE)
        elif name.endswith("softmax"):
            self._decide(sites, Role.SCORES)
        if data and not self.expecting:
            if (has_weights or "pool" in name) and trails[0].bend:
                self._report(f"written out with {trails[0].bend}")
            if kind := _activation_in(name, args):
                self._report(kind)
        for output in outputs:
            if not data:  # A layer's result is data even when its input is fixed, as is noise.
                trail = Trail(constant=not has_weights and not name.startswith("rand"))
            elif _is_elementwise(name, data[0], output) and len({t.origin for t in trails}) == 1:
                bend = "" if self.expecting else _bend(name, trails)
                trail = Trail(sites=sites, origin=trails[0].origin, bend=bend)
            else:
                trail = Trail(sites=sites)
            channels = self._channels(name, args, data, output)
            self._trails[memory_of(output)] = replace(trail, channels=channels)

    def _channels(
        self, name: str, args: tuple[Any, ...], data: list[Tensor], output: Tensor
    ) -> tuple[int, int] | None:
        if output.is_nested or output.layout is not torch.strided or output.ndim < 2:
            return None
        if name in _FILTERS or "batch_norm" in name or "group_norm" in name:
            dim: int | None = 1
        elif name in _PRODUCTS:  # With the weights on the left, their rows are the channels.
            left, right = (self._trail(factor).constant for factor in tensors_in(args)[-2:])
            dim = -2 if left and not right else -1
        elif name == "embedding":
            dim = -1
        else:
            dims = (self._inherited_dim(tensor, output) for tensor in data)
            dim = next((dim for dim in dims if dim is not None), None)
        return None if dim is None else (output.stride(dim), output.size(dim))

    def _inherited_dim(self, x: Tensor, output: Tensor) -> int | None:
        dim = self._channel_dim(x)
        if dim is None or x.ndim == output.ndim:
            return dim
        # Dimensions came or went, after the channels or before them.
        ends = [dim, dim + output.ndim - x.ndim]
        return next(
            (d for d in ends if 0 < d < output.ndim and output.size(d) == x.size(dim)), None
        )

    def _channel_dim(self, x: Tensor) -> int | None:
        """Strides survive `permute` and `view`, so they tell where the channels went."""
        if (channels := self._trail(x).channels) is None or x.is_nested:
            return None
        stride, size = channels
        dims = [dim for dim in range(x.ndim) if x.stride(dim) == stride]
        return max(dims, key=lambda d: (x.shape[d] == size, x.shape[d], d > 0), default=None)

    def _decide(self, sites: Iterable[Site], role: Role) -> None:
        for site in sites:
            self.roles.setdefault(site, role)

    def _trail(self, tensor: Tensor) -> Trail:
        return self._trails.setdefault(memory_of(tensor), Trail())


def _is_elementwise(name: str, x: Tensor, y: Tensor) -> bool:
    return (name in _ELEMENTWISE or standard_name(name) is not None) and x.numel() == y.numel()


def _bend(name: str, trails: list[Trail]) -> str | None:
    bends = [trail.bend for trail in trails if trail.bend is not None]
    if standard_name(name) or "" in bends:
        return ""
    is_curved = name in BENDS or (name in ("mul", "div") and len(trails) > 1)
    return next(iter(bends), name if is_curved else None)


def _activation_in(name: str, args: tuple[Any, ...]) -> str | None:
    if name == "_transformer_encoder_layer_fwd":
        return "gelu" if args[7] else "relu"
    if name == "hardtanh" and tuple(args[1:]) == (0, 6):
        return "relu6"
    return "tanh" if name in _RECURRENT else standard_name(name)
