"""What each activation layer sees on a fixed probe batch. Looking changes nothing in the model."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from nonlin.models.activations import sites
from nonlin.nn import ActivationModule
from nonlin.nn.torch_internals import is_batch_norm
from nonlin.study.outcome import FLAT_SLOPE, LayerDiagnostics
from nonlin.tasks.predictor import Predictor


def diagnose(model: Predictor, summed_loss: Callable[[], Tensor]) -> tuple[LayerDiagnostics, ...]:
    """`summed_loss` runs the model on the probe batch, and adds up its examples' losses."""
    calls: list[tuple[str, nn.Module, Tensor]] = []
    uses: Counter[str] = Counter()

    def capture(path: str, site: nn.Module, arguments: tuple[Tensor, ...]) -> Tensor:
        # A node of the activation's own, which has a gradient even after frozen layers.
        (x,) = arguments
        x = x.view_as(x) if x.requires_grad else x.detach().requires_grad_()
        uses[path] += 1
        calls.append((path if uses[path] == 1 else f"{path} ({uses[path]})", site, x))
        return x.clone() if _may_work_in_place(site) else x

    with ExitStack() as stack:
        stack.enter_context(as_in_training_without_dropout(model))
        for path, site in sites(model.network).items():
            stack.enter_context(site.register_forward_pre_hook(partial(capture, path)))
        loss = summed_loss()
    gradients = torch.autograd.grad(loss, [x for *_, x in calls], materialize_grads=True)
    return tuple(_summary(*call, gradient) for call, gradient in zip(calls, gradients, strict=True))


@contextmanager
def as_in_training_without_dropout(model: nn.Module) -> Iterator[None]:
    """Batch normalisation uses the probe's own statistics, and remembers nothing of them."""
    model.eval()
    norms: list[Any] = [m for m in model.modules() if is_batch_norm(m) and m.track_running_stats]
    for norm in norms:
        norm.training, norm.track_running_stats = True, False
    try:
        yield
    finally:
        for norm in norms:
            norm.training, norm.track_running_stats = False, True


def _may_work_in_place(site: nn.Module) -> bool:
    return not isinstance(site, ActivationModule) or site.inplace


def _summary(name: str, site: nn.Module, x: Tensor, gradient: Tensor) -> LayerDiagnostics:
    x = x.detach().requires_grad_()
    output = site(x.clone() if _may_work_in_place(site) else x)
    # A user's step function, say, is outside autograd.
    slope = torch.autograd.grad(output.sum(), x)[0] if output.requires_grad else torch.zeros_like(x)
    flat = _by_unit(slope).abs().lt_(FLAT_SLOPE)
    values = _by_unit(x.detach())
    mean = values.mean()
    if not math.isfinite(mean):  # An input that overflowed says nothing of the function's slope.
        flat *= values.isfinite()
    flat_by_unit = flat.sum(0)
    return LayerDiagnostics(
        name=name,
        dead=(flat_by_unit == len(flat)).sum().item() / len(flat_by_unit),
        saturated=flat_by_unit.sum().item() / x.numel(),
        mean=_finite(mean.item()),
        spread=_root_mean_square(values - mean),
        gradient=_root_mean_square(_by_unit(gradient)),
    )


def _by_unit(tensor: Tensor) -> Tensor:
    """A column for each unit: the channels of images, or else the last axis."""
    return (tensor.movedim(1, -1) if tensor.ndim > 3 else tensor).flatten(0, -2)


def _root_mean_square(tensor: Tensor) -> float | None:
    return _finite(math.sqrt(tensor.square().mean().item()))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
