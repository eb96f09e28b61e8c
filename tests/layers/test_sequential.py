import pytest
import torch
from layer_checks import assert_matches_stock

import nonlin
from nonlin.nn.layers import Dropout, Linear, Sequential
from nonlin.nn.layers.sequential import Scale


@pytest.mark.parametrize(("rows", "width"), [(601, 128), (2100, 131)])
@pytest.mark.parametrize("training", [True, False])
def test_a_perceptron_matches_stock(rows, width, training):
    torch.manual_seed(0)
    first = Linear(2, width), Scale(6.0), nonlin.get("sine").module()
    second = Linear(width, width), nonlin.get("gelu").module(), Dropout(0.25)
    x = torch.randn(rows, 2, requires_grad=True)
    network = Sequential(*first, *second).train(training)
    assert_matches_stock(network, x, torch.randn(rows, width), "_DenseActivation")


def test_a_formula_that_learns_runs_as_a_layer_of_its_own():
    torch.manual_seed(0)
    network = Sequential(Linear(128, 128), nonlin.get("x * sigmoid(b*x); b=learn(1)").module())
    assert_matches_stock(network, torch.randn(70, 128), torch.randn(70, 128), "Elementwise")
