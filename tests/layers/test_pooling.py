import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from layer_checks import assert_matches_stock, assert_near, gradients, in_float64

import nonlin
from nonlin.nn.execution import execution
from nonlin.nn.layers import ActivationPool, Conv2d, ConvPool

LEARNED = "x * sigmoid(b*x); b=learn(1, per_channel=True)"


def clear_cut_upstream(layer, x):
    """A gradient that is zero wherever rounding could pick another winner, or cross a kink."""
    layer, x = in_float64(layer, x)
    before = layer.conv(x).detach()
    windows = layer.activation(before).unfold(2, 2, 2).unfold(3, 2, 2).flatten(-2)
    best, second = windows.topk(2).values.unbind(-1)
    near_kink = F.max_pool2d((torch.minimum(before.abs(), (before - 1).abs()) < 1e-4).double(), 2)
    return torch.randn_like(best) * (best - second > 1e-4) * (1 - near_kink)


@pytest.mark.parametrize(
    ("inputs", "outputs", "activation"), [(32, 64, "spline"), (16, 80, "elu"), (48, 16, LEARNED)]
)
@settings(max_examples=10)
@given(
    height=st.integers(6, 19),
    width=st.sampled_from([6, 13, 18]),  # each is compiled
    padding=st.sampled_from([0, 1]),
    dropout=st.sampled_from([0.0, 0.25]),
    wants_x=st.booleans(),
)
def test_pooled_convolution_matches_stock(
    inputs, outputs, activation, height, width, padding, dropout, wants_x
):
    torch.manual_seed(0)
    conv = Conv2d(inputs, outputs, 3, padding=padding)
    layer = ConvPool(conv, nonlin.get(activation).module(channels=outputs), dropout)
    x = (2 * torch.randn(13, inputs, height, width)).requires_grad_(wants_x)
    assert_matches_stock(layer, x, clear_cut_upstream(layer, x), "_ConvPool")


@pytest.mark.parametrize("activation", ["spline", LEARNED])
@settings(max_examples=25)
@given(shape=st.tuples(st.integers(1, 3), st.integers(1, 37), st.integers(2, 9), st.integers(2, 9)))
def test_pooling_breaks_ties_as_pytorch_does(activation, shape):
    torch.manual_seed(0)
    layer = ActivationPool(nonlin.get(activation).module(channels=shape[1]))
    x = (torch.randint(-3, 4, shape) * 0.75).requires_grad_()
    assert_matches_stock(layer, x, torch.randn_like(layer(x)), "_Pool")


@settings(max_examples=10)
@given(seed=st.integers(0, 1000))
def test_nan_and_infinity_pool_as_in_pytorch(seed):
    torch.manual_seed(seed)
    values = torch.tensor([torch.nan, torch.inf, -torch.inf, -2.0, 0.5, 3.0])
    x = values[torch.randint(6, (2, 19, 5, 6))].requires_grad_()
    layer, upstream = ActivationPool(nonlin.get("linear").module()), torch.randn(2, 19, 2, 3)
    out, gradient = gradients(layer, x, upstream)
    expected, expected_gradient = gradients(torch.nn.MaxPool2d(2), x, upstream)
    torch.testing.assert_close(out, expected, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(gradient != 0, expected_gradient != 0)


def test_a_nan_input_reaches_the_output_and_the_gradients():
    layer = ConvPool(Conv2d(16, 80, 3), nonlin.get("relu").module())
    x = torch.randn(4, 16, 10, 10)
    x[1, 3, 4, 4] = torch.nan
    out = layer(x)
    assert out[1, :, 1:3, 1:3].isnan().all()
    assert out[[0, 2, 3]].isfinite().all()
    out.square().sum().backward()
    assert layer.conv.weight.grad.isnan().any()


def test_odd_channel_counts_and_any_module_work_unfused():
    for activation in (nonlin.get("spline").module(), torch.nn.Tanh()):
        layer = ConvPool(Conv2d(5, 7, 3), activation, 0.25)
        x, upstream = torch.randn(2, 5, 9, 8, requires_grad=True), torch.randn(2, 7, 3, 3)
        with execution("reference"):
            expected = gradients(layer, x, upstream)
        for ours, theirs in zip(gradients(layer, x, upstream), expected, strict=True):
            assert_near(ours, theirs)


def test_gradients_can_be_differentiated_again():
    def penalty_gradients(layer, x):
        torch.manual_seed(1)
        (slope,) = torch.autograd.grad(layer(x).square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), list(layer.parameters()))

    torch.manual_seed(0)
    layer = ConvPool(Conv2d(48, 16, 3), nonlin.get(LEARNED).module(channels=16), 0.25)
    x = torch.randn(12, 48, 6, 6, requires_grad=True)
    expected = penalty_gradients(*in_float64(layer, x))
    for ours, theirs in zip(penalty_gradients(layer, x), expected, strict=True):
        assert_near(ours, theirs)
