"""Run a model on an example, to see what reading cannot tell and to check a swap."""

import threading
import warnings
from collections.abc import Callable, Mapping
from functools import cache, lru_cache

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from nonlin.errors import NonlinError
from nonlin.nn.custom import is_activation
from nonlin.swapping import internals
from nonlin.swapping.behaviour import Elementwise
from nonlin.swapping.names import Kind, Role
from nonlin.swapping.replace import close_fast_paths, install, passes_on_hooks
from nonlin.swapping.running.dataflow import Dataflow
from nonlin.swapping.running.snapshot import rehearsal
from nonlin.swapping.sites import Site

_SEEN = "seen only when running, in this module or on the way into it"
_DISTURBS = "even an equal function in its place changes what the model does"
_TOLERANCE = 1e-4  # of a tensor's largest value; a GPU does not always add in the same order


def refine(model: nn.Module, sites: list[Site], example: object) -> list[Site]:
    """Rehearse the swap with probes that compute the old functions, and update the sites.

    They get their layouts and true roles, or an obstacle if their probe changes the outputs.
    Returns the further sites that only running shows.
    """
    reachable = tuple(site for site in sites if not site.obstacle)

    def run_with(probed: tuple[Site, ...]) -> _Run:
        with rehearsal(model):
            run = _Run(model, lambda module: isinstance(module, _Probe))
            close_fast_paths(model, list(reachable))
            install(sites, {site: _Probe(site, run.dataflow) for site in probed}, probing=True)
            return run.on(example)

    original, remembered = run_with(()).or_raise("The model"), lru_cache(1)(run_with)
    is_repeatable = cache(lambda: run_with(()).agrees_with(original))

    def is_harmless(probed: tuple[Site, ...]) -> bool:
        run = remembered(probed)
        return not run.error and (run.agrees_with(original) or not is_repeatable())

    for site in _culprits(reachable, is_harmless):
        site.obstacle = _DISTURBS
    probed = tuple(site for site in reachable if not site.obstacle)
    run = remembered(probed).or_raise("The model")
    for site in probed:
        site.layouts = run.dataflow.layouts.get(site, [])
        role = run.dataflow.roles.get(site)
        if role and (role is Role.WEIGHT or not site.role_is_certain):
            site.role = role
        elif site.role is Role.UNKNOWN and not site.calls and not site.layouts:
            site.role = Role.UNUSED
    # A loss is known by its name alone, which must not hide what runs.
    named = [site for site in sites if site.obstacle and site.role is not Role.LOSS]
    known = {(id(part), site.kind.name) for site in named for part in (site.owner, site.held)}
    return [site for site in run.unexpected() if (id(site.owner), site.kind.name) not in known]


def check_that_it_runs(model: nn.Module, example: object) -> None:
    if not any(map(nn.parameter.is_lazy, model.parameters())):
        with rehearsal(model):
            _Run(model, is_activation).on(example).or_raise("With the new activation, the model")


def foreign_activations(model: nn.Module, example: object) -> list[Site]:
    """The activations that run outside the modules that nonlin made."""
    with rehearsal(model):
        run = _Run(model, lambda module: is_activation(module) and not isinstance(module, nn.PReLU))
        return run.on(example).or_raise("The model").unexpected()


def _culprits(
    sites: tuple[Site, ...], is_harmless: Callable[[tuple[Site, ...]], bool]
) -> tuple[Site, ...]:
    """Halve the sites until those that do harm are found; if only all together do, blame all."""
    if is_harmless(sites):
        return ()
    half = len(sites) // 2
    halves = (sites[:half], sites[half:]) if half else ()
    return tuple(site for part in halves for site in _culprits(part, is_harmless)) or sites


class _Probe(nn.Module):
    """Acts as a replacement will, but computes the old function and tells the dataflow."""

    def __init__(self, site: Site, dataflow: Dataflow) -> None:
        super().__init__()
        self._site, self._dataflow = site, dataflow

    def forward(self, x: Tensor, written: Elementwise | None = None) -> Tensor:
        old = written or self._site.held
        assert old is not None
        if isinstance(old, nn.Module) and not passes_on_hooks(old):
            old = old.forward
        self._dataflow.enter(self._site, x)
        y = old(x.clone())
        y = x.copy_(y) if self._site.kind.inplace else y
        self._dataflow.leave(self._site, y)
        return y


class _Run:
    """One forward pass, noting the activations that run outside the modules that are `expected`."""

    def __init__(self, model: nn.Module, expected: Callable[[nn.Module], bool]) -> None:
        if any(map(nn.parameter.is_lazy, model.parameters())):
            raise NonlinError("The model has lazy layers with no weights yet: run it once first.")
        self.dataflow = Dataflow([*model.parameters(), *model.buffers()], self._note)
        self.outputs: list[Tensor] = []
        self.error: Exception | None = None
        self._model, self._expected = model, expected
        self._paths = {module: path for path, module in model.named_modules()}
        self._unexpected: dict[tuple[nn.Module, str], None] = {}
        self._stack, self._thread = [model], threading.get_ident()

    def on(self, example: object) -> "_Run":
        given = dict(example) if isinstance(example, Mapping) else example
        given = internals.with_cloned_tensors(
            given if isinstance(given, dict | tuple) else (given,)
        )
        args, kwargs = ((), given) if isinstance(given, dict) else (given, {})
        # Global hooks, because hooks on a module switch off the fast paths that must be seen.
        try:
            with (
                register_module_forward_pre_hook(lambda m, _: self._move_to([*self._stack, m])),
                register_module_forward_hook(
                    lambda *_: self._move_to(self._stack[:-1]), always_call=True
                ),
                warnings.catch_warnings(action="ignore"),
                internals.uncompiled(),
                self.dataflow,
            ):
                output = self._model(*args, **kwargs)
        except Exception as error:
            self.error = error
        else:  # An object such as a dataclass holds its tensors as attributes.
            find = internals.tensors_in
            self.outputs = find(output) or find(getattr(output, "__dict__", None))
            self.dataflow.finish(self.outputs)
        return self

    def or_raise(self, subject: str) -> "_Run":
        if self.error:
            reason = f"{type(self.error).__name__}: {self.error}".partition("\n")[0]
            raise NonlinError(f"{subject} failed on the example: {reason}") from self.error
        return self

    def agrees_with(self, other: "_Run") -> bool:
        same_count = len(self.outputs) == len(other.outputs)
        return same_count and all(map(_are_close, self.outputs, other.outputs))

    def unexpected(self) -> list[Site]:
        return [
            Site(self._paths[module], Kind(kind, squashes=False), module, obstacle=_SEEN)
            for module, kind in self._unexpected
        ]

    def _move_to(self, stack: list[nn.Module]) -> None:
        if threading.get_ident() == self._thread:
            self._stack = stack
            self.dataflow.expecting = any(map(self._expected, stack))

    def _note(self, kind: str) -> None:
        running = next(module for module in reversed(self._stack) if module in self._paths)
        self._unexpected[running, kind] = None


def _are_close(a: Tensor, b: Tensor) -> bool:
    if a.is_nested:
        return all(map(_are_close, a.unbind(), b.unbind()))
    if a.is_meta or not a.numel() or a.shape != b.shape:
        return a.shape == b.shape
    a, b = ((t.dequantize() if t.is_quantized else t.to_dense()).cpu() + 0.0 for t in (a, b))
    largest = float(b.abs().nan_to_num(0, 0).max())
    return torch.allclose(a, b.to(a.dtype), rtol=0, atol=_TOLERANCE * largest, equal_nan=True)
