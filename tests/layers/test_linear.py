import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from layer_checks import assert_matches_stock, gradients

from nonlin.kernels.network import matmul_sparse
from nonlin.kernels.vector.machine import MULTIPLIES_PAIRS
from nonlin.nn.execution import execution, rounded_products
from nonlin.nn.layers import Linear


@pytest.mark.parametrize(("inputs", "outputs"), [(2112, 128), (192, 1536), (592, 464)])
@settings(max_examples=8)
@given(rows=st.integers(8, 70), bias=st.booleans())
def test_dense_layer_matches_stock(inputs, outputs, rows, bias):
    torch.manual_seed(0)
    x = torch.randn(rows, inputs, requires_grad=True)
    assert_matches_stock(Linear(inputs, outputs, bias), x, torch.randn(rows, outputs), "_Dense")


@pytest.mark.parametrize(("inputs", "outputs"), [(2048, 128), (1792, 80)])
@settings(max_examples=8)
@given(rows=st.integers(16, 140), kept=st.sampled_from([0, 0.1, 0.5]))
def test_gradients_that_dropout_thinned_match_stock(inputs, outputs, rows, kept):
    torch.manual_seed(0)
    x = torch.randn(rows, inputs, requires_grad=True)
    upstream = torch.randn(rows, outputs) * (torch.rand(rows, outputs) < kept)
    assert_matches_stock(Linear(inputs, outputs), x, upstream, "_Dense")


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"),
    [(515, 2, 130), (300, 257, 1), (530, 131, 3), (49, 341, 682), (9, 530, 263), (4100, 1, 1)],
)
def test_thin_and_odd_layers_match_stock(rows, inputs, outputs):
    torch.manual_seed(0)
    x = torch.randn(rows, inputs, requires_grad=True)
    assert_matches_stock(Linear(inputs, outputs), x, torch.randn(rows, outputs), "_Dense")


@pytest.mark.parametrize("rows", [64, 500, 600])
@pytest.mark.parametrize("rounded", [False, True])
def test_skipping_zeros_changes_no_digit(rows, rounded, monkeypatch):
    """A replayed step keeps the route that it recorded, and must still give the same results."""
    torch.manual_seed(0)
    layer, x = Linear(2048, 96), torch.randn(rows, 2048, requires_grad=True)
    upstream = torch.randn(rows, 96).relu()
    with rounded_products(rounded):
        skipping = gradients(layer, x, upstream)
        monkeypatch.setattr(matmul_sparse, "MOST_NONZERO", 0)
        assert all(map(torch.equal, skipping, gradients(layer, x, upstream)))


@pytest.mark.skipif(not MULTIPLIES_PAIRS, reason="needs AVX-512 with bfloat16")
@pytest.mark.parametrize("threads", [1, 2])
@settings(max_examples=12)
@given(rows=st.integers(110, 900), inputs=st.integers(100, 600), outputs=st.integers(100, 600))
def test_rounded_products_are_those_of_bfloat16_factors(threads, rows, inputs, outputs):
    assume(not matmul_sparse.suits(rows, inputs, outputs))  # Those gradients stay in float32.
    torch.manual_seed(0)
    layer, x = Linear(inputs, outputs), torch.randn(rows, inputs, requires_grad=True)
    upstream = torch.randn(rows, outputs)
    with rounded_products(True), execution(threads=threads):
        out = layer(x)
        found = out, *torch.autograd.grad(out, (x, layer.weight), upstream)
    x, weight, upstream = (one.bfloat16().double() for one in (x, layer.weight, upstream))
    expected = x @ weight.T + layer.bias, upstream @ weight, upstream.T @ x
    for ours, exact in zip(found, expected, strict=True):
        assert (ours - exact).abs().max() < 3e-6 * exact.abs().max()


def test_a_thin_layer_is_never_rounded():
    """Its inputs may be coordinates, which bfloat16 would blur."""
    layer, x = Linear(2, 256), torch.rand(4096, 2)
    with rounded_products(True):
        allowed = layer(x)
    assert torch.equal(allowed, layer(x))


def test_a_sum_over_many_rows_keeps_its_digits():
    torch.manual_seed(0)
    x, upstream = torch.rand(2, 100_000, 16)
    assert_matches_stock(Linear(16, 16), x, upstream, "_Dense", tolerance=3e-6)


def test_many_tokens_and_strided_inputs():
    torch.manual_seed(0)
    x = torch.randn(65, 61, 64).transpose(0, 1).requires_grad_()
    upstream = torch.randn(128).expand(61, 65, 128)
    assert_matches_stock(Linear(64, 128), x, upstream, "_Dense")


def test_the_output_may_be_changed_in_place():
    layer, x = Linear(2112, 128), torch.randn(16, 2112)
    layer(x).relu_().sum().backward()
    assert torch.equal(layer.bias.grad, (layer(x) > 0).sum(0).float())


@pytest.mark.parametrize("shape", [(0, 2112), (2112,), (1, 2112)])
def test_tiny_batches_are_left_to_pytorch(shape):
    layer, x = Linear(2112, 128), torch.randn(shape)
    assert torch.equal(layer(x), torch.nn.Linear.forward(layer, x))
