"""Holding a fast layer to the same computation in stock float64 PyTorch."""

import copy

import torch

from nonlin.nn.execution import execution


def gradients(module, x, upstream):
    inputs = [tensor for tensor in (x, *module.parameters()) if tensor.requires_grad]
    torch.manual_seed(1)
    out = module(x)
    return out, *torch.autograd.grad(out, inputs, upstream.to(out.dtype))


def in_float64(module, x):
    return copy.deepcopy(module).double(), x.detach().double().requires_grad_(x.requires_grad)


def assert_near(actual, expected, tolerance=1e-5):
    """Sums cancel, so errors are measured against the largest element."""
    bound = tolerance * max(expected.detach().abs().max().item(), 1e-3)
    torch.testing.assert_close(actual.double(), expected.double(), rtol=0, atol=bound)


def assert_matches_stock(module, x, upstream, ran_in, tolerance=1e-5):
    """`ran_in` names the operation that must have run, so that no fallback passes unseen."""
    actual = gradients(module, x, upstream)
    assert type(getattr(actual[0].grad_fn, "operation", None)).__name__ == ran_in
    with execution("reference"):
        expected = gradients(*in_float64(module, x), upstream)
    for ours, theirs in zip(actual, expected, strict=True):
        assert_near(ours, theirs, tolerance)
    with torch.no_grad():
        torch.manual_seed(1)
        assert torch.equal(module(x), actual[0])
