import pytest
import torch
from layer_checks import assert_matches_stock

from nonlin.nn.layers import LayerNorm


@pytest.mark.parametrize(
    ("shape", "bias"), [((12, 64, 128), False), ((2100, 131), True), ((11_000, 3), True)]
)
def test_layer_norm_matches_stock(shape, bias):
    torch.manual_seed(0)
    layer = LayerNorm(shape[-1], eps=0.01, bias=bias)
    for parameter in layer.parameters():
        parameter.data.normal_()
    x = (3 + torch.randn(shape)).requires_grad_()
    assert_matches_stock(layer, x, torch.randn(shape), "_RowNormalisation")


def test_rows_far_from_zero_keep_their_digits():
    torch.manual_seed(0)
    x = (1000 + torch.randn(256, 128)).requires_grad_()
    assert_matches_stock(LayerNorm(128), x, torch.randn(256, 128), "_RowNormalisation", 2e-4)


@pytest.mark.parametrize("options", [((64, 128), 1e-5, True), (128, 1e-5, False)])
def test_other_forms_are_left_to_pytorch(options):
    x = torch.randn(12, 64, 128)
    assert torch.equal(LayerNorm(*options)(x), torch.nn.LayerNorm(*options)(x))
