"""Formulas that differ only in their numbers share machine code, and keep their own results."""

import numpy as np
import pytest
import torch
from torch import nn

import nonlin
from nonlin.formula import Formula, parse
from nonlin.formula.codegen import Rescue
from nonlin.formula.evaluation import evaluate
from nonlin.formula.grammar import filled
from nonlin.formula.operators import OPERATORS
from nonlin.kernels.activation import elementwise
from nonlin.kernels.activation.staged import code_of
from nonlin.nn.execution import execution
from nonlin.nn.jets import activate_jet
from nonlin.nn.layers import ActivationPool, ConvActivation, ConvPool


def alone(f, dtype=torch.float32):
    x = torch.linspace(-6, 6, 101, dtype=dtype, requires_grad=True)
    y = f.module().to(dtype)(x)
    return [y, *torch.autograd.grad(y.sum(), x)]


def in_double(f):
    return alone(f, torch.float64)


def in_jets(f):
    jet = torch.randn(4, 5, 19, requires_grad=True)
    y = activate_jet(f.module(), jet, torch.randn(19), 2)
    return [y, *torch.autograd.grad(y.sum(), jet)]


def in_layers(*layers):
    network = nn.Sequential(*layers)
    y = network(torch.randn(2, 3, 12, 12))
    return [y, *torch.autograd.grad(y.mean(), list(network.parameters()))]


def in_pooling(f):
    return in_layers(nn.Conv2d(3, 5, 1), ActivationPool(f.module()))


def in_convolutions(f):
    first = ConvActivation(nn.Conv2d(3, 16, 3), f.module())
    return in_layers(first, ConvPool(nn.Conv2d(16, 16, 3), f.module()))


def assert_as_stock(use, text):
    f = nonlin.get(text)
    torch.manual_seed(0)
    found = use(f)
    torch.manual_seed(0)
    with execution("reference"):
        expected = use(f)
    tolerance = 1e-13 if use is in_double else 2e-5
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("use", [alone, in_double, in_jets, in_pooling, in_convolutions])
def test_other_numbers_need_no_compiling(use, compiled):
    text = "x * sigmoid(a*x) + b * sin(x) + c; a={}; b={}; c={}"
    assert_as_stock(use, text.format(1.3, 0.1, 0.7))
    compiled.clear()
    for numbers in (2, 0.5, 0.5), (0.7, -0.25, -1), (1.3, 0.1, 0.7):
        assert_as_stock(use, text.format(*numbers))
    assert not compiled


@pytest.mark.parametrize(
    "text",
    [
        "leaky_relu(alpha={})",
        "max(x, {}*x)",
        "clip(x, -{0}, 3*{0})",
        "tanh(x/{})",
        "x/(1 - exp(-{}*x))",
        "softplus(x)^{}",
        "x * sigmoid(b*x) + {}*x; b=learn(1)",
    ],
)
def test_each_place_for_a_number(text, compiled):
    assert_as_stock(alone, text.format(0.7))
    compiled.clear()
    assert_as_stock(alone, text.format(0.8))
    assert not compiled


def test_a_new_formula_leaves_the_convolutions_as_they_are(compiled, tmp_path, monkeypatch):
    monkeypatch.setenv("NONLIN_CACHE", str(tmp_path))
    assert_as_stock(in_convolutions, "x * cos(0.123*x)")
    compiled.clear()
    assert_as_stock(in_convolutions, "x * atan(0.123*x)")
    assert len(compiled) == 1


def test_a_rescue_has_its_numbers_too():
    x = torch.tensor([1.0, 200.0, 500.0])
    for factor in 0.7, 0.9:
        found = nonlin.get(f"log(2 + exp({factor}*x))")(x)
        torch.testing.assert_close(found, (2 + (factor * x.double()).exp()).log().float())


@pytest.mark.parametrize(
    "name", [name for name, row in OPERATORS.items() if row.arity == 1 and not row.infix]
)
def test_a_rescue_may_hold_any_function(name, monkeypatch):
    always = Rescue(filled("x == x"), parse(f"{name}(x) if x > 0 or x < -1 else x^2.7").tree, False)
    monkeypatch.setattr(Formula, "_rescue", always)
    monkeypatch.setattr(elementwise, "code_of", code_of.__wrapped__)
    formula, x = parse("x + 0.321"), np.linspace(-3, 3, 37)
    elementwise.forward(formula, "float64", x, out := np.empty_like(x), x.size)
    expected = [evaluate(always.tree, {"x": one}) for one in x.tolist()]
    np.testing.assert_allclose(out, expected, rtol=1e-13)
