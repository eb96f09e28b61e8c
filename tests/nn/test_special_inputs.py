"""Nested and quantised tensors, `inplace`, and forked workers."""

import copy
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

import nonlin
from nonlin.nn import ActivationModule, factory, layers

BY_CHANNEL = "a * tanh(x); a=learn(2, per_channel=True)"


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
class TestNested:
    @pytest.mark.parametrize("layout", [torch.strided, torch.jagged])
    @pytest.mark.parametrize(
        "make",
        [
            lambda: nonlin.get("gelu").module(),
            lambda: nonlin.get("relu").module(),
            lambda: nonlin.get(BY_CHANNEL).module(4, channel_dim=2),
            lambda: layers.Linear(4, 3),
        ],
    )
    def test_each_component_is_computed_as_if_alone(self, layout, make):
        module, rows = make(), [torch.randn(length, 4, requires_grad=True) for length in (3, 5)]
        outputs = module(torch.nested.as_nested_tensor(rows, layout=layout)).unbind()
        expected = [module(row[None])[0] for row in rows]
        assert_close(list(outputs), expected)
        leaves = [*rows, *module.parameters()]
        losses = (sum(y.square().sum() for y in ys) for ys in (outputs, expected))
        assert_close(*(torch.autograd.grad(loss, leaves) for loss in losses))

    @pytest.mark.parametrize("layout", [torch.strided, torch.jagged])
    def test_a_gate_halves_each_component(self, layout):
        gate, rows = nonlin.get("silu").gated(), [torch.randn(length, 4) for length in (3, 5)]
        outputs = gate(torch.nested.nested_tensor(rows, layout=layout)).unbind()
        assert_close(list(outputs), [gate(row) for row in rows])

    def test_a_jagged_result_can_be_added_to_its_input(self):
        rows = [torch.randn(length, 2, 4) for length in (3, 5)]
        x = torch.nested.nested_tensor(rows, layout=torch.jagged).transpose(1, 2)
        assert_close((x + nonlin.get("gelu").module()(x)).values(), (x + F.gelu(x)).values())


@pytest.mark.filterwarnings(r"ignore:(?s).*quantiz.*deprecated", "ignore:Please use quant_min")
class TestQuantised:
    @pytest.mark.parametrize("dtype", [torch.quint8, torch.qint8])
    def test_an_activation_rounds_no_more_than_the_stock_one(self, dtype):
        zero = 128 if dtype is torch.quint8 else 0
        x = torch.quantize_per_tensor(torch.linspace(-3, 3, 200), 0.025, zero, dtype)
        ours, stock = nonlin.get("gelu").module()(x), nn.GELU()(x)
        assert ours.dtype is dtype
        errors = [(y.dequantize() - F.gelu(x.dequantize())).abs().max() for y in (ours, stock)]
        assert errors[0] <= errors[1]

    def test_a_model_survives_eager_quantisation(self):
        from torch.ao import quantization

        torch.manual_seed(0)
        gelu, x = nonlin.get("gelu").module, torch.randn(32, 3, 8, 8)
        model = nn.Sequential(
            quantization.QuantStub(),
            layers.ConvActivation(layers.Conv2d(3, 16, 3), gelu()),
            layers.BatchNorm2d(16),
            layers.ConvPool(nn.Conv2d(16, 16, 3), gelu(), dropout=0.5),
            nn.Flatten(),
            layers.Linear(64, 16),
            nonlin.get(BY_CHANNEL).module(16),
            nn.Linear(16, 4),
            quantization.DeQuantStub(),
        ).eval()
        model.qconfig = quantization.default_qconfig
        observed = quantization.prepare(model)
        expected = observed(x)
        assert (quantization.convert(observed)(x) - expected).norm() < 0.05 * expected.norm()


class TestInplace:
    @pytest.mark.parametrize("act_layer", [nonlin.get("silu").module, factory(nn.SiLU)])
    @pytest.mark.parametrize("inplace", [False, True])
    def test_as_timm_builds_its_layers(self, act_layer, inplace):
        leaf = torch.randn(9, requires_grad=True)
        x, expected = leaf.clone(), F.silu(leaf)
        y = copy.deepcopy(act_layer(inplace=inplace))(x)
        assert_close(y, expected)
        assert_close(x, expected if inplace else leaf)
        assert_close(*(torch.autograd.grad(out.sum(), leaf) for out in (y, expected)))

    def test_a_fused_layer_changes_its_input_too(self):
        x = torch.full((1, 1, 2, 2), -1.0)
        layers.ActivationPool(ActivationModule("relu", inplace=True))(x)
        assert not x.any()


@pytest.mark.parametrize(
    "options", [{"channels": 2.5}, {"channels": True}, {"channels": "8"}, {"channel_dim": 1.5}]
)
def test_channels_are_whole_numbers(options):
    with pytest.raises(nonlin.NonlinError, match="whole number"):
        nonlin.get("gelu").module(**options)


def test_a_sparse_tensor_is_refused():
    with pytest.raises(nonlin.NonlinError, match="dense tensor"):
        nonlin.get("gelu").module()(torch.eye(3).to_sparse())


FORKING = """
import torch, nonlin
from nonlin.nn.execution import execution

torch.set_num_threads(2)
module, x = nonlin.get("gelu").module(), torch.randn(1 << 18)
with execution(threads=2):
    expected = module(x)  # this starts the threads that a fork leaves behind
    loader = torch.utils.data.DataLoader(
        [0], collate_fn=lambda _: module(x), num_workers=1, multiprocessing_context="fork",
        timeout=60,
    )
    assert torch.equal(*loader, expected)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_worker_may_use_threads():
    subprocess.run([sys.executable, "-c", FORKING], check=True)
