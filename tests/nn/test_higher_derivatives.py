"""A backward pass that will be differentiated runs in the kernels too."""

import gc
import weakref

import pytest
import torch
from layer_checks import assert_near, in_float64
from torch import nn
from torch.autograd import grad
from torch.nn import functional as F
from torch.testing import assert_close

import nonlin
from nonlin.nn import derived, layers, products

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


def two_outputs(f):
    torch.manual_seed(0)
    first, second, last = (nn.Linear(*sizes).double() for sizes in ((2, 7), (7, 7), (7, 2)))
    weights = [first.weight, second.weight, last.weight]
    return lambda points: last(f(second(f(first(points))).T).T), weights


def mixed_derivatives(f, order):
    """Every derivative of two outputs up to this order, and the gradients of them all."""
    network, weights = two_outputs(f)
    points = torch.randn(5, 2, dtype=torch.float64, requires_grad=True)
    found = latest = [*network(points).unbind(1)]
    for _ in range(order):
        slopes = (grad(one.sum(), points, create_graph=True)[0] for one in latest)
        latest = [column for slope in slopes for column in slope.unbind(1)]
        found = found + latest
    return *found, *grad(torch.stack(found).square().sum(), weights)


@pytest.mark.parametrize("small", [0, products._SMALL_TENSOR])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_every_mixed_derivative_of_several_outputs(order, small, monkeypatch):
    monkeypatch.setattr(products, "_SMALL_TENSOR", small)
    ours = mixed_derivatives(nonlin.get("tanh").module(), order)
    assert_close(ours, mixed_derivatives(torch.tanh, order), rtol=1e-12, atol=1e-13)


def test_a_hessian_may_be_taken_in_one_batch():
    def hessian(f):
        network, _ = two_outputs(f)
        point = torch.tensor([[0.3, -0.8]], dtype=torch.float64, requires_grad=True)
        (slope,) = grad(network(point).sum(), point, create_graph=True)
        rows = torch.eye(2, dtype=torch.float64)[:, None]
        (second,) = grad(slope, point, rows, is_grads_batched=True, create_graph=True)
        cube = rows[:, None].expand(2, 2, 1, 2)
        return second, grad(second, point, cube, is_grads_batched=True)

    assert_close(hessian(nonlin.get("tanh").module()), hessian(torch.tanh))


def test_one_slope_does_not_lead_to_anothers_upstream_gradient():
    x, scale = torch.randn(9, requires_grad=True), torch.ones(9, requires_grad=True)
    y = nonlin.get("tanh").module()(x)
    first, second = (grad(y, x, g, create_graph=True)[0] for g in (scale.exp(), torch.ones(9)))
    grad(first.sum(), [x, scale])
    assert_close(grad(second.sum(), x)[0], -2 * x.tanh() / x.cosh() ** 2)


def test_a_graph_that_is_dropped_frees_its_memory_at_once():
    f, x = nonlin.get("tanh").module(), torch.randn(9, requires_grad=True)
    hidden = 2 * x
    memory = weakref.ref(hidden.untyped_storage())
    gc.disable()
    try:
        (slope,) = grad(f(f(hidden)).sum(), x, create_graph=True)
        grad(slope.sum(), x, create_graph=True)
        del hidden, slope
        assert memory() is None
    finally:
        gc.enable()


@pytest.mark.filterwarnings("ignore:Using backward")
def test_the_input_may_be_frozen_between_the_passes():
    x, weight = torch.ones(9, requires_grad=True), torch.ones(9, requires_grad=True)
    loss = (nonlin.get("tanh")(x) + 2 * weight).sum()
    x.requires_grad_(False)
    loss.backward(create_graph=True)
    assert x.grad is None
    assert (weight.grad == 2).all()
