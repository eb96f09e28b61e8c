import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from layer_checks import gradients

from nonlin.nn.execution import execution
from nonlin.nn.layers import Dropout


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@given(shape=st.lists(st.integers(0, 9), max_size=5), rate=st.sampled_from([0.1, 0.25, 0.5, 1.0]))
def test_both_engines_drop_the_same_elements(dtype, shape, rate):
    x, upstream = torch.randn(shape, dtype=dtype, requires_grad=True), torch.randn(shape)
    with execution("reference"):
        expected = gradients(Dropout(rate), x, upstream)
    for ours, theirs in zip(gradients(Dropout(rate), x, upstream), expected, strict=True):
        assert torch.equal(ours, theirs)


@pytest.mark.parametrize("rate", [0.1, 0.25, 0.5])
def test_masks_have_the_rate_and_are_independent(rate):
    torch.manual_seed(0)
    size = 1 << 20
    first, second = (Dropout(rate)(torch.ones(size)) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert (first == 0).float().mean().item() == pytest.approx(rate, abs=4 * 0.5 / size**0.5)
    shifted = [first.roll(shift) for shift in (1, 2, 16, 64, 128, 12544, 1 << 16)]
    correlations = torch.corrcoef(torch.stack([first, second, *shifted]))[0, 1:]
    assert correlations.abs().max() < 4 / size**0.5


@pytest.mark.parametrize("engine", ["fast", "reference"])
def test_inplace_changes_the_input_and_its_gradient(engine):
    leaf = torch.ones(2, 3, 5, 7, requires_grad=True)
    x = leaf.clone()
    with execution(engine):
        assert Dropout(0.5, inplace=True)(x) is x
    x.sum().backward()
    assert x.unique().tolist() == [0, 2]
    assert torch.equal(leaf.grad, x)


@pytest.mark.parametrize("order", [torch.contiguous_format, torch.channels_last])
def test_the_output_keeps_the_inputs_order(order):
    x = torch.ones(2, 3, 5, 7).contiguous(memory_format=order)
    assert Dropout(0.5)(x).stride() == x.stride()


def test_evaluation_changes_nothing_and_draws_nothing():
    x = torch.randn(5)
    state = torch.get_rng_state()
    assert Dropout(0.5).eval()(x) is x
    assert torch.equal(torch.get_rng_state(), state)
