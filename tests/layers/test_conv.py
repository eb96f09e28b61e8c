import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from layer_checks import assert_matches_stock, assert_near, in_float64
from torch import nn

import nonlin
from nonlin.nn.layers import Conv2d, ConvActivation

sides = st.integers(5, 15)


@pytest.mark.parametrize(("inputs", "outputs"), [(16, 16), (32, 48), (16, 128)])
@settings(max_examples=12)
@given(height=sides, width=sides, padding=st.sampled_from([0, 1, "same"]), bias=st.booleans())
def test_winograd_convolution_matches_stock(inputs, outputs, height, width, padding, bias):
    torch.manual_seed(0)
    conv = Conv2d(inputs, outputs, 3, padding=padding, bias=bias)
    x = torch.randn(15, inputs, height, width, requires_grad=True)
    assert_matches_stock(conv, x, torch.randn_like(conv(x)), "_Winograd")


@pytest.mark.parametrize(
    ("inputs", "outputs", "activation"),
    [(3, 32, "tanh"), (1, 16, "x * sigmoid(b*x); b=learn(1, per_channel=True)"), (4, 80, None)],
)
@settings(max_examples=12)
@given(
    images=st.integers(1, 4),
    height=st.integers(3, 12),
    width=st.integers(3, 20),
    padding=st.sampled_from([0, 1]),
)
def test_first_layer_matches_stock(inputs, outputs, activation, images, height, width, padding):
    torch.manual_seed(0)
    layer = Conv2d(inputs, outputs, 3, padding=padding)
    if activation:
        layer = ConvActivation(layer, nonlin.get(activation).module(channels=outputs))
    x = torch.randn(images, inputs, height, width)
    assert_matches_stock(layer, x, torch.randn_like(layer(x)), "_Direct")


@pytest.mark.parametrize(
    "options",
    [
        {"stride": 2},
        {"dilation": 2},
        {"groups": 2},
        {"padding": (1, 0)},
        {"padding": 2},
        {"padding": 1, "padding_mode": "reflect"},
        {"kernel_size": 5},
        {"out_channels": 17},
    ],
)
def test_other_convolutions_are_left_to_pytorch(options):
    conv = Conv2d(**{"in_channels": 16, "out_channels": 16, "kernel_size": 3} | options)
    x = torch.randn(4, 16, 12, 12)
    assert torch.equal(conv(x), nn.Conv2d.forward(conv, x))


def test_a_first_layer_gives_its_input_a_gradient_when_asked():
    layer = ConvActivation(Conv2d(3, 16, 3), nonlin.get("tanh").module())
    x = torch.randn(2, 3, 6, 6, requires_grad=True)
    (expected,) = torch.autograd.grad(nn.Conv2d.forward(layer.conv, x).tanh().sum(), x)
    assert_near(torch.autograd.grad(layer(x).sum(), x)[0], expected)


def test_hooks_on_the_parts_of_a_fused_layer_run():
    layer = ConvActivation(Conv2d(3, 16, 3), nonlin.get("tanh").module())
    for part in (layer.conv, layer.activation):
        seen = []
        with part.register_forward_hook(lambda *_, seen=seen: seen.append(True)):
            layer(torch.randn(2, 3, 6, 6))
        assert seen


def test_the_wrong_number_of_channels_is_pytorchs_own_error():
    with pytest.raises(RuntimeError, match="channels"):
        Conv2d(16, 16, 3)(torch.randn(4, 32, 8, 8))


def test_gradients_can_be_differentiated_again():
    def penalty_gradient(conv, x):
        (slope,) = torch.autograd.grad(conv(conv(x)).square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), conv.weight)[0]

    torch.manual_seed(0)
    conv, x = Conv2d(16, 16, 3, padding=1), torch.randn(4, 16, 8, 8, requires_grad=True)
    assert_near(penalty_gradient(conv, x), penalty_gradient(*in_float64(conv, x)))


def test_a_first_layer_can_be_traced_symbolically():
    layer, x = (
        ConvActivation(Conv2d(3, 16, 3), nonlin.get("tanh").module()),
        torch.randn(2, 3, 6, 6),
    )
    assert_near(torch.fx.symbolic_trace(layer)(x), layer(x))
