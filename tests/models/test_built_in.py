import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from trials import default_recipe, digits, make_trial, random_data, run

from nonlin.errors import NonlinError
from nonlin.models import MODEL_NAMES, resolve
from nonlin.nn import activation_parameters, factory
from nonlin.nn.execution import execution
from nonlin.study.recipe import Recipe
from nonlin.training.activations import sites
from nonlin.training.classifier import Task, build

MODELS = [
    pytest.param(name, marks=[pytest.mark.heavy] * (name == "resnet50")) for name in MODEL_NAMES
]
# All that a built-in network may call besides its activation. None acts on single elements
# other than linearly.
STRUCTURE = {
    "conv2d", "linear", "batch_norm", "layer_norm", "max_pool2d", "scaled_dot_product_attention",
    "add", "mean", "pad", "unfold", "movedim", "flatten", "unflatten", "unbind", "transpose",
    "dim", "is_neg", "__get__",
}  # fmt: skip


class Calls(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names.append(function.__name__)
        return function(*args, **kwargs or {})


class Hungry(nn.Module):
    """An activation that takes random numbers when it is made."""

    def __init__(self):
        super().__init__()
        self.slope = nn.Parameter(torch.rand(7))

    def forward(self, x):
        return torch.sin(x)


def shared_weights(name, activation, seed=0):
    trial = make_trial(activation, name, seed=seed)
    network = build(trial, resolve(name), activation, Task((1, 8, 8), "abc")).network
    own = set(activation_parameters(network))
    return [parameter for parameter in network.parameters() if parameter not in own]


@pytest.mark.parametrize("name", MODELS)
def test_no_other_hidden_activation_runs(name):
    network = build(
        make_trial(torch.sin, name), resolve(name), torch.sin, Task((1, 8, 8), "abc")
    ).network
    images = torch.rand(2, 1, 8, 8)
    with execution("reference"), Calls() as calls:
        network.eval()(images)
    assert set(calls.names) - STRUCTURE == {"sin"}
    assert calls.names.count("sin") == len(sites(network))


@pytest.mark.parametrize("name", MODELS)
def test_a_seed_gives_the_same_weights_whatever_the_activation(name):
    plain, hungry = shared_weights(name, "relu"), shared_weights(name, Hungry)
    assert all(torch.equal(a, b) for a, b in zip(plain, hungry, strict=True))


def test_seeds_give_different_weights():
    assert not torch.equal(shared_weights("mlp", "relu")[0], shared_weights("mlp", "relu", 1)[0])


@pytest.mark.parametrize("name", MODEL_NAMES)
@pytest.mark.parametrize("shape", [(1, 6, 6), (2, 13, 29), (3, 96, 71)])
def test_any_image_size_channels_and_classes(name, shape):
    per_channel = factory("max(x, 0) + a * min(x, 0); a=learn(0.2, per_channel=True)")
    with torch.device("meta"):
        network = resolve(name).build(per_channel, shape, 37)
        assert network.eval()(torch.empty(2, *shape)).shape == (2, 37)


@pytest.mark.parametrize(
    ("name", "shape", "classes", "count"),
    [
        ("paper-cnn", (3, 32, 32), 10, 1_626_442),
        ("resnet20", (3, 32, 32), 10, 272_474),
        ("resnet18", (3, 224, 224), 1000, 11_689_512),
        ("resnet50", (3, 224, 224), 1000, 25_557_032),
    ],
)
def test_parameter_counts_are_the_published_ones(name, shape, classes, count):
    with torch.device("meta"):
        network = resolve(name).build(factory("relu"), shape, classes)
    assert sum(parameter.numel() for parameter in network.parameters()) == count


def test_the_papers_cnn_starts_as_in_keras():
    network = resolve("paper-cnn").build(factory("relu"), (3, 32, 32), 10)
    for layer, fans in [(network.conv2.conv, 9 * (32 + 64)), (network.dense, 12544 + 128)]:
        assert layer.weight.abs().max().item() == pytest.approx((6 / fans) ** 0.5, rel=1e-3)
        assert not layer.bias.any()
    assert (network.conv2.dropout.p, network.dropout.p) == (0.25, 0.5)


@pytest.mark.parametrize("typed", ["ResNet-20", " resnet_20 ", "RESNET20"])
def test_names_are_forgiving(typed):
    assert resolve(typed).name == "resnet20"


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(NonlinError, match="Did you mean 'resnet20'"):
        resolve("resnt20")


@pytest.mark.parametrize(
    ("name", "shape", "recipe", "message"),
    [
        ("vit", (12,), Recipe(), "needs images"),
        ("paper-cnn", (5, 9, 1), Recipe(), "at least 6 pixels"),
        ("mlp", (12,), Recipe(flip=True), "crop and flip need images"),
        ("mlp", (8, 8, 1), Recipe(crop=8), "largest shift"),
        ("vgg", (8, 8, 1), Recipe(batch_size=1), "batch_size cannot be 1"),
    ],
)
def test_unsuitable_data_is_refused_before_training(name, shape, recipe, message):
    with pytest.raises(NonlinError, match=message):
        resolve(name).check(random_data(shape), recipe)


def test_choosing_a_model_and_a_device_loads_no_torch():
    code = (
        "import sys, nonlin.models, nonlin.training.devices as d;"
        "nonlin.models.resolve('vit'); d.devices('cpu'); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_papers_cnn_passes_90_percent_on_digits_by_default():
    recipe = default_recipe("paper-cnn", digits())
    assert run("relu", "paper-cnn", recipe, data=digits()).test_accuracy > 0.9


@pytest.mark.heavy
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_every_model_passes_70_percent_on_digits_within_15_epochs(name):
    epochs = {"vgg": 3, "resnet18": 2, "resnet50": 3}.get(name, 15)  # These take long over each.
    outcome = run("relu", name, default_recipe(name, digits(), epochs=epochs), data=digits())
    print(f"{name}: {outcome.test_accuracy:.1%}")
    assert outcome.test_accuracy > 0.7
