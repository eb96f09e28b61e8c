import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from layer_checks import assert_matches_stock, assert_near, in_float64

from nonlin.nn.layers import BatchNorm2d


@settings(max_examples=12)
@given(channels=st.sampled_from([16, 48, 512]), height=st.integers(1, 9), width=st.integers(1, 9))
def test_batch_normalisation_matches_stock(channels, height, width):
    torch.manual_seed(0)
    layer = BatchNorm2d(channels)
    layer.weight.data.normal_()
    layer.bias.data.normal_()
    shape = (2**17 // (channels * height * width) + 1, channels, height, width)
    x = (torch.randn(shape) * 3 + torch.randn(channels, 1, 1)).requires_grad_()
    assert_matches_stock(layer, x, torch.randn(shape), "_Normalisation")


def test_running_statistics_are_right_far_from_zero():
    torch.manual_seed(0)
    layer, x = BatchNorm2d(16), torch.randn(37, 16, 15, 15) + 1000
    stock, exact = in_float64(layer, x)
    assert_near(layer(x), stock(exact), tolerance=2e-5)  # the mean itself rounds by 3e-5
    for ours, theirs in zip(layer.buffers(), stock.buffers(), strict=True):
        assert_near(ours, theirs, tolerance=1e-6)
