"""Diagnostics, gains, and the modules whose latency is timed."""

import math

import pytest
import torch
from torch import nn
from trials import build, make_trial, run

from nonlin import NonlinError, get
from nonlin.catalogue.properties import gain_of
from nonlin.models import resolve
from nonlin.models.activations import ActivationMaker
from nonlin.nn import ActivationModule
from nonlin.nn.execution import execution
from nonlin.study import Recipe
from nonlin.tasks.classification import Classification, Classifier
from nonlin.tasks.predictor import Ports
from nonlin.training import diagnostics
from nonlin.training.building import built, gain
from nonlin.training.latency import BY_NAME, BY_SPEC, stock_module


def diagnose(model, probe):
    def summed_loss():
        return nn.functional.cross_entropy(model(probe[0]), probe[1], reduction="sum")

    return diagnostics.diagnose(model, summed_loss)


@pytest.mark.parametrize("relu", ["relu", nn.ReLU(inplace=True)])
def test_diagnostics_of_a_layer_worked_by_hand(relu):
    x = torch.tensor([[1.0, -1, -2, 3], [2, -3, 1, -1]])
    classifier = Classifier(nn.Sequential(ActivationMaker(relu, 0)()), Ports((4,), "abcd"))
    (layer,) = diagnose(classifier, (x, torch.tensor([0, 2])))
    gradient = (x.relu().softmax(1) - torch.eye(4)[[0, 2]]) * (x > 0)
    assert (layer.name, layer.dead, layer.saturated, layer.mean) == ("0", 0.25, 0.5, 0)
    assert layer.spread == pytest.approx(math.sqrt(30 / 8))
    assert layer.gradient == pytest.approx(gradient.square().mean().sqrt().item())


def test_a_unit_of_an_image_is_a_channel():
    images = torch.zeros(2, 3, 3, 4, dtype=torch.uint8)
    images[1, 2, 1, 0] = 255
    network = nn.Sequential(ActivationMaker("relu", 0)(), nn.Flatten())
    (layer,) = diagnose(
        Classifier(network, Ports((4, 3, 3), "", "uint8")), (images, torch.tensor([0, 1]))
    )
    assert (layer.dead, layer.saturated) == (0.75, pytest.approx(71 / 72))


@pytest.mark.parametrize(("activation", "flat"), [(torch.sqrt, 0), (lambda x: (x > 0).float(), 1)])
def test_a_nan_slope_is_not_flat_and_a_step_is(activation, flat):
    network = nn.Sequential(ActivationMaker(activation, 0)(), nn.Linear(2, 2))
    probe = -torch.ones(1, 2), torch.tensor([0])
    (layer,) = diagnose(Classifier(network, Ports((2,), "ab")), probe)
    assert layer.dead == layer.saturated == flat


@pytest.mark.parametrize("overflow", [math.nan, -math.inf])
def test_inputs_that_overflowed_are_not_dead(overflow):
    network = nn.Sequential(ActivationMaker("relu", 0)())
    probe = torch.tensor([[overflow, -1.0]]), torch.tensor([0])
    (layer,) = diagnose(Classifier(network, Ports((2,), "ab")), probe)
    assert (layer.dead, layer.saturated, layer.spread) == (0.5, 0.5, None)


def test_a_module_used_twice_is_seen_twice():
    shared = ActivationMaker("relu", 0)()
    classifier = Classifier(nn.Sequential(shared, shared), Ports((2,), "ab"))
    first, second = diagnose(classifier, (torch.tensor([[-4.0, 2]]), torch.tensor([0])))
    assert (first.name, first.mean, second.name, second.mean) == ("0", -1, "0 (2)", 1)


def test_diagnostics_show_sigmoid_saturating_and_starving_the_layers_below():
    outcome = run(
        "sigmoid", "paper-cnn", Recipe(epochs=4, lr=0.05), settings={"engine": "reference"}
    )
    before, after = outcome.initial_layers, outcome.epochs[-1].layers
    assert before[-1].saturated == 0
    assert after[-1].saturated > 0.9
    assert after[0].gradient < before[0].gradient / 10


@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        ("linear", 1),
        ("relu", math.sqrt(2)),
        ("selu", 1),
        ("x**2", 3**-0.5),
        ("prelu", math.sqrt(2 / (1 + 0.25**2))),
        (torch.exp, 1 / math.e),
    ],
)
def test_gain(activation, expected):
    assert gain(activation) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", ["spline", "gelu", "rrelu", "hard_shrink"])
def test_training_uses_the_gain_that_the_catalogue_shows(name):
    assert gain(name) == pytest.approx(gain_of(get(name)), rel=1e-6)


@pytest.mark.parametrize("activation", [torch.zeros_like, torch.log])
def test_a_users_activation_without_a_gain_is_refused(activation):
    with pytest.raises(NonlinError, match="mean square"):
        gain(activation)


def test_scaling_by_gain_multiplies_the_shared_weights():
    plain, scaled = (build(recipe=Recipe(scale_by_gain=on)).network for on in (False, True))
    for before, after in zip(plain.parameters(), scaled.parameters(), strict=True):
        torch.testing.assert_close(after, before * math.sqrt(2))


@pytest.mark.parametrize(
    "spec", [*BY_SPEC, *BY_NAME, "prelu", "elu(alpha=2)", "leaky_relu(alpha=0.3)"]
)
def test_latency_times_pytorchs_own_module_for_the_same_function(spec):
    ours = get(spec).module(3).eval()
    stock = stock_module(ours).eval()
    x = torch.linspace(-7.3, 7.3, 99).view(-1, 3)
    assert not isinstance(stock, ActivationModule)
    with execution("reference"):
        torch.testing.assert_close(stock(x), ours(x))


@pytest.mark.parametrize("spec", ["spline", "swish(beta=2)", "elu(alpha=learn(1))"])
def test_latency_times_the_formula_where_pytorch_has_no_module(spec):
    module = get(spec).module()
    assert stock_module(module) is module


def test_scaling_by_gain_lets_a_users_deep_network_keep_its_signal():
    def deep(activation):
        hidden = (layer for _ in range(32) for layer in (nn.Linear(128, 128), activation()))
        return nn.Sequential(nn.Linear(128, 128), *hidden, nn.Linear(128, 2))

    trial = make_trial("relu", deep, Recipe(scale_by_gain=True))
    with built(trial, Classification, resolve(deep), None, Ports((128,), "ab")) as model:
        spreads = [layer.weight.std().item() for layer in model.network[1:-1:2]]
        outputs = model(torch.randn(64, 128, generator=torch.Generator().manual_seed(0)))
    assert spreads == pytest.approx([math.sqrt(2 / 128)] * 32, rel=1e-3)
    assert outputs.std(0).min() > 0.01  # With PyTorch's own spread, it is under 1e-6.
