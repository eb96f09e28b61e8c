"""A backward pass that will be differentiated runs in the kernels too."""

import pytest
import torch
from layer_checks import assert_near, in_float64
from torch import nn
from torch.autograd import grad
from torch.nn import functional as F
from torch.testing import assert_close

import nonlin
from nonlin.nn import derived, layers

STOCK = {
    "tanh": torch.tanh,
    "gelu": F.gelu,
    "x * sin(a * x); a=learn(1.5)": lambda x: x * torch.sin(1.5 * x),
}


def laplacian_gradients(model, points, weights):
    (slope,) = grad(model(points).sum(), points, create_graph=True)
    laplacian = sum(grad(slope[:, i].sum(), points, create_graph=True)[0][:, i] for i in range(2))
    return laplacian, *grad(laplacian.square().mean(), weights)


@pytest.mark.parametrize("spec", STOCK)
def test_a_physics_informed_loss_needs_no_stock_formula(spec, monkeypatch):
    monkeypatch.setattr(derived, "gradients", None)
    torch.manual_seed(0)
    dense = nn.ModuleList([layers.Linear(2, 64), layers.Linear(64, 64), layers.Linear(64, 1)])

    def through(dense, f, points):
        weights = [layer.weight for layer in dense]
        return laplacian_gradients(lambda x: dense[2](f(dense[1](f(dense[0](x))))), points, weights)

    points = torch.randn(512, 2, requires_grad=True)
    exact_dense, exact_points = in_float64(dense, points)
    actual = through(dense, nonlin.get(spec).module(), points)
    for ours, theirs in zip(actual, through(exact_dense, STOCK[spec], exact_points), strict=True):
        assert_near(ours, theirs)


def test_a_slope_can_be_taken_again_after_its_graph_was_freed():
    x = torch.randn(9, requires_grad=True)
    y = nonlin.get("sin(x)").module()(x).sum()
    for _ in range(2):
        (slope,) = grad(y, x, create_graph=True)
        assert_close(grad(slope.sum(), x)[0], -x.sin())


def test_a_slope_that_was_changed_in_place_is_not_reused():
    x = torch.randn(9, requires_grad=True)
    y = nonlin.get("sin(x)").module()(x).sum()
    grad(y, x, create_graph=True)[0].zero_()
    assert_close(grad(y, x)[0], x.cos())
