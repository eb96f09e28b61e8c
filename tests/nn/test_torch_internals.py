"""When PyTorch renames a private part, stock operations take over."""

from operator import attrgetter

import pytest
import torch
from layer_checks import assert_near, gradients
from stock_twins import twins
from torch.testing import assert_close

from nonlin.nn import adam, recording, torch_internals


class Without:
    """A module that lacks the attribute at a dotted path. PyTorch itself still sees the whole."""

    def __init__(self, module, path):
        attrgetter(path)(module)
        self._module, (self._name, _, self._rest) = module, path.partition(".")

    def __getattr__(self, name):
        found = getattr(self._module, name)
        if name == self._name and not self._rest:
            raise AttributeError(name)
        return Without(found, self._rest) if name == self._name else found


def remove(monkeypatch, path):
    root, _, rest = path.partition(".")
    monkeypatch.setattr(torch_internals, root, Without(getattr(torch_internals, root), rest))


@pytest.mark.parametrize(
    "path",
    [
        "torch._C._are_functorch_transforms_active",
        "torch._C._len_torch_dispatch_stack",
        "torch._C._get_tracing_state",
        "torch._C._is_torch_function_mode_enabled",
        "torch.autograd.forward_ad._current_level",
        "nn.modules.module._global_forward_hooks",
    ],
)
def test_layers_work_without(path, monkeypatch):
    remove(monkeypatch, path)
    ours, stock, x = twins("learned first layer")
    upstream = torch.randn_like(stock(x))
    actual, expected = (gradients(model, x, upstream) for model in (ours, stock))
    assert type(getattr(actual[0].grad_fn, "operation", None)).__name__ != "_Direct"
    for one, other in zip(actual, expected, strict=True):
        assert_near(one, other)


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("name", ["SGD", "Adam"])
def test_optimiser_steps_are_pytorchs(name, fused, monkeypatch):
    if not fused:
        remove(monkeypatch, f"torch._fused_{name.lower()}_")
    torch.manual_seed(0)
    ours, mean, square = torch.randn(9), torch.zeros(9), torch.zeros(9)
    theirs, rates = ours.clone().requires_grad_(), {"lr": 0.1, "weight_decay": 0.2}
    options = {"momentum": 0.9, "nesterov": True} if name == "SGD" else {}
    optimizer = getattr(torch.optim, name)([theirs], **rates, **options)
    for count in (1.0, 2.0, 3.0):
        theirs.grad = torch.randn(9)
        tensors = [ours], [theirs.grad.clone()], [mean]
        rates["lr"] = torch.tensor(0.1)
        if name == "SGD":
            torch_internals.sgd_step(*tensors, **rates, momentum=0.9)
        else:
            options = {"betas": (0.9, 0.999), "eps": 1e-8}
            torch_internals.adam_step(*tensors, [square], torch.tensor(count), **rates, **options)
        optimizer.step()
    assert_close(ours, theirs.detach())


@pytest.mark.parametrize(
    "mean",
    [torch.zeros(512, 256).double(), torch.zeros(256, 512).T, torch.zeros(512, 1)],
    ids=["float64", "transposed", "too small"],
)
def test_the_adam_kernel_declines_what_it_cannot_update(mean):
    weights, step = torch.ones(512, 256), torch.tensor(adam.Step(0.5, 1, 1, 0, 1))
    weights.grad = torch.ones(512, 256)
    assert not adam.try_update(weights, mean, torch.zeros(512, 256), step)
    assert (weights == 1).all()
    assert adam.try_update(weights, torch.zeros(512, 256), torch.zeros(512, 256), step)
    assert (weights == 0.5).all()


def test_no_operation_is_recorded_without_schemas(monkeypatch):
    remove(monkeypatch, "torch.ops.aten.add.Tensor._schema")
    x = torch.zeros(3)
    recording.record(lambda: x.add_(1))()
    assert (x == 1).all()
