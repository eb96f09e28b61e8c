"""Run a model on an example, to see what reading it cannot tell."""

import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.utils._pytree import tree_map_only

from nonlin.errors import NonlinError
from nonlin.nn.custom import is_activation
from nonlin.swapping.account import Entry
from nonlin.swapping.behaviour import Elementwise
from nonlin.swapping.dataflow import Dataflow
from nonlin.swapping.editing import install
from nonlin.swapping.names import Kind
from nonlin.swapping.sites import Role, Site
from nonlin.swapping.snapshot import rehearsal

_SEEN = "seen only when running, in this module or on the way into it"


def trace_activations(model: nn.Module, example: object) -> list[Entry]:
    """Run the model, and list the activations that ran outside the modules that nonlin made.

    It watches PyTorch's operators, so it sees into TorchScript and fused layers. Gates and output
    layers are listed too. The model is left as it was.
    """
    with rehearsal(model):
        run = _Run(model, lambda module: is_activation(module) and not isinstance(module, nn.PReLU))
        run.forward(example)
    paths = {module: path for path, module in model.named_modules()}
    return [Entry(paths[module], kind) for module, kind in run.strays]


def refine(model: nn.Module, sites: list[Site], example: object) -> list[Site]:
    """Give the sites their layouts and true roles; return the sites that only running shows."""
    paths = {module: path for path, module in model.named_modules()}
    with rehearsal(model):
        run = _Run(model, lambda module: isinstance(module, _Probe))
        probes = {site: _Probe(site, run.dataflow) for site in sites if not site.obstacle}
        install(model, probes, probing=True)
        run.forward(example)
    for site, role in run.dataflow.roles.items():
        if not site.role_is_certain or role is Role.WEIGHT:
            site.role = role
    for site in probes:
        if site.role is Role.UNKNOWN and not site.calls and not site.layouts:
            site.role = Role.UNUSED
    named = {
        (part, site.kind.name)
        for site in sites
        if site.obstacle and site.role is not Role.LOSS  # A name alone must not hide what runs.
        for part in (site.owner, site.held)
    }
    return [
        Site(paths[module], Kind(kind, squashes=False), module, obstacle=_SEEN)
        for module, kind in run.strays
        if (module, kind) not in named
    ]


class _Probe(nn.Module):
    """Stands where a replacement will, computes what was there, and watches."""

    def __init__(self, site: Site, dataflow: Dataflow) -> None:
        super().__init__()
        self._site, self._dataflow = site, dataflow

    def forward(self, x: Tensor, written: Elementwise | None = None) -> Tensor:
        original = written or self._site.held
        assert original is not None
        self._dataflow.enter(self._site, x)
        y = original(x)
        if y is x and not self._site.kind.inplace:  # An identity that an earlier swap placed.
            y = x.clone()
        self._dataflow.leave(self._site, y)
        return y


class _Run:
    """One forward pass, noting the activations that run outside the modules that are `expected`."""

    def __init__(self, model: nn.Module, expected: Callable[[nn.Module], bool]) -> None:
        if any(map(nn.parameter.is_lazy, model.parameters())):
            raise NonlinError("The model has lazy layers with no weights yet: run it once first.")
        self.strays: dict[tuple[nn.Module, str], None] = {}
        self.dataflow = Dataflow([*model.parameters(), *model.buffers()], self._note)
        self._model, self._expected = model, expected
        self._members = set(model.modules())
        self._stack, self._thread = [model], threading.get_ident()

    def forward(self, example: object) -> None:
        args, kwargs = tree_map_only(Tensor, Tensor.clone, _arguments(example))
        # Global hooks, because hooks on a module switch off the fast paths that must be seen.
        try:
            with (
                register_module_forward_pre_hook(self._push),
                register_module_forward_hook(self._pop, always_call=True),
                warnings.catch_warnings(action="ignore"),
                _uncompiled(),
                self.dataflow,
            ):
                output = self._model(*args, **kwargs)
        except Exception as error:
            reason = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise NonlinError(f"The model failed on the example: {reason}") from error
        self.dataflow.finish(output)

    def _push(self, module: nn.Module, _: object) -> None:
        self._move_to([*self._stack, module])

    def _pop(self, *_: object) -> None:
        self._move_to(self._stack[:-1])

    def _move_to(self, stack: list[nn.Module]) -> None:
        if threading.get_ident() == self._thread:
            self._stack = stack
            self.dataflow.expecting = any(map(self._expected, stack))

    def _note(self, kind: str) -> None:
        running = next(module for module in reversed(self._stack) if module in self._members)
        self.strays[running, kind] = None


def _uncompiled() -> AbstractContextManager[object]:
    # Nothing can have been compiled before the compiler is imported, which takes seconds.
    return (
        torch.compiler.set_stance("force_eager")
        if "torch._dynamo" in sys.modules
        else nullcontext()
    )


def _arguments(example: object) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(example, Mapping):
        return (), dict(example)
    return example if isinstance(example, tuple) else (example,), {}
