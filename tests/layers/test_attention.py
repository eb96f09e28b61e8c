import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from layer_checks import assert_matches_stock
from stock_twins import Attention

from nonlin.nn.layers.attention import attend


@pytest.mark.parametrize(("size", "causal"), [(32, True), (21, False)])
@settings(max_examples=12)
@given(sequences=st.integers(1, 3), tokens=st.integers(1, 100))
def test_attention_matches_stock(size, causal, sequences, tokens):
    torch.manual_seed(0)
    x = torch.randn(sequences, tokens, 6 * size, requires_grad=True)
    upstream = torch.randn(sequences, tokens, 2 * size)
    assert_matches_stock(Attention(True, causal), x, upstream, "_Attention")


def test_huge_scores_do_not_overflow():
    torch.manual_seed(0)
    x = 100 * torch.randn(2, 40, 192)
    expected = Attention(False, True)(x.double()).float()
    torch.testing.assert_close(attend(x, 2, causal=True), expected, atol=0.5, rtol=0)


def test_a_token_does_not_see_those_after_it():
    torch.manual_seed(0)
    x = torch.randn(2, 40, 192)
    changed = torch.cat([x[:, :21], 1e6 * x[:, 21:]], 1)
    before, after = (attend(one, 2, causal=True)[:, :21] for one in (x, changed))
    assert torch.equal(before, after)


def test_long_sequences_are_left_to_pytorch():
    out = attend(torch.randn(1, 300, 768, requires_grad=True), 1, causal=True)
    assert not hasattr(out.grad_fn, "operation")
