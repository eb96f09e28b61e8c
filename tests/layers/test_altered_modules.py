"""A kernel never stands in for a module that someone has changed."""

import copy

import pytest
import torch
from layer_checks import assert_near
from stock_twins import twins
from torch import nn
from torch.nn.modules import module as every_module
from torch.nn.utils.parametrizations import spectral_norm
from torch.overrides import TorchFunctionMode

from nonlin.nn import layers

FUSED = ["swiglu", "first layer", "pool", "convolution and pool"]


def same_outputs(ours, stock, x):
    outputs = []
    for model in (ours, stock):
        torch.manual_seed(1)
        outputs.append(model(x))
    assert_near(*outputs)


@pytest.mark.parametrize("name", FUSED)
@pytest.mark.parametrize(
    "register",
    [
        every_module.register_module_forward_hook,
        every_module.register_module_forward_pre_hook,
        every_module.register_module_full_backward_hook,
        every_module.register_module_full_backward_pre_hook,
    ],
)
@pytest.mark.filterwarnings("ignore:Full backward hook is firing")
def test_global_hooks_see_every_part(name, register):
    (ours, _, x), seen = twins(name), set()
    with register(lambda module, *_: seen.add(module)):
        ours(x.requires_grad_(name != "first layer")).sum().backward()
    assert seen == set(ours.modules())


@pytest.mark.parametrize("name", FUSED)
def test_a_forward_replaced_on_any_part_runs(name):
    for path, _ in twins(name)[0].named_children():
        ours, stock, x = twins(name)
        for part in (ours.get_submodule(path), stock.get_submodule(path)):
            part.forward = lambda x, usual=part.forward: 2 * usual(x)
        same_outputs(ours, stock, x)


def test_a_forward_replaced_on_the_class_runs(monkeypatch):
    ours, stock, x = twins("convolution and pool")
    ours.conv, usual = stock.conv, nn.Conv2d.forward
    monkeypatch.setattr(nn.Conv2d, "forward", lambda self, x: 2 * usual(self, x))
    same_outputs(ours, stock, x)


def test_another_modules_forward_runs():
    ours, stock, x = twins("first layer")
    ours.conv.forward = stock.conv.forward = nn.Conv2d(3, 16, 3).forward
    same_outputs(ours, stock, x)


def test_a_replaced_inner_convolution_runs():
    ours, stock, x = twins("convolution")
    for conv in (ours, stock):
        conv._conv_forward = lambda x, weight, bias: nn.functional.conv2d(x, 2 * weight, bias)
    same_outputs(ours, stock, x)


@pytest.mark.parametrize("name", ["linear", "convolution", "first convolution"])
def test_a_parametrised_weight_is_computed_once_a_call(name):
    ours, stock, x = twins(name)
    spectral_norm(stock).load_state_dict(spectral_norm(ours).state_dict())
    same_outputs(ours, stock, x)


def test_a_bias_that_broadcasts_is_not_read_as_a_whole_one():
    ours, stock, x = twins("linear")
    ours.bias = stock.bias = nn.Parameter(torch.ones(1))
    same_outputs(ours, stock, x)


@pytest.mark.parametrize(
    ("name", "tensor"),
    [("convolution", "bias"), ("batch norm", "weight"), ("batch norm", "running_var")],
)
def test_a_tensor_of_the_wrong_size_is_pytorchs_own_error(name, tensor):
    ours, _, x = twins(name)
    getattr(ours, tensor).data = torch.ones(3)
    with pytest.raises(RuntimeError, match=tensor):
        ours(x)


@pytest.mark.parametrize("name", ["gelu", "linear", "convolution", "batch norm"])
def test_an_input_that_shrinks_between_the_passes_is_pytorchs_own_error(name):
    ours, _, x = twins(name)
    with torch.autograd.graph.saved_tensors_hooks(lambda saved: saved[:2], lambda saved: saved):
        y = ours(x.requires_grad_())
    with pytest.raises(RuntimeError, match=r"size|shape|elements"):
        y.sum().backward()


def test_a_function_mode_sees_the_layers_operation():
    class Doubling(TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            result = function(*arguments, **options or {})
            return 2 * result if function is nn.functional.linear else result

    ours, stock, x = twins("linear")
    with Doubling():
        same_outputs(ours, stock, x)
    with torch.device("cpu"):
        assert hasattr(ours(x).grad_fn, "operation")


def test_symbolic_tracing_keeps_layers_whole():
    model = nn.Sequential(layers.Conv2d(3, 16, 3), layers.BatchNorm2d(16), layers.Dropout(0.5))
    traced, x = torch.fx.symbolic_trace(copy.deepcopy(model)), torch.randn(2, 3, 6, 6)
    same_outputs(traced, model, x)
    same_outputs(traced.eval(), model.eval(), x)
