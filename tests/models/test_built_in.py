import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from trials import build, default_recipe, digits, random_data, run, task_for

from nonlin.errors import NonlinError
from nonlin.models import MODEL_NAMES, resolve
from nonlin.models.activations import sites
from nonlin.nn import activation_parameters, factory
from nonlin.nn.execution import execution
from nonlin.study.recipe import Recipe
from nonlin.tasks.predictor import Ports

IMAGE_MODELS = [name for name in MODEL_NAMES if name != "gpt"]
TEXT = {"ports": Ports((64,), tuple("abcde"), "int64"), "task": "text"}
MODELS = [
    pytest.param(name, marks=[pytest.mark.heavy] * (name == "resnet50")) for name in IMAGE_MODELS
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
    network = build(activation, name, seed=seed).network
    own = set(activation_parameters(network))
    return [parameter for parameter in network.parameters() if parameter not in own]


@pytest.mark.parametrize("name", MODELS)
def test_no_other_hidden_activation_runs(name):
    network = build(torch.sin, name).network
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


@pytest.mark.parametrize("name", IMAGE_MODELS)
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
        ("gpt", (12,), Recipe(), "needs text"),
        ("mlp(dept=3)", (12,), Recipe(), "Did you mean 'depth'"),
        ("mlp(depth=0)", (12,), Recipe(), "depth of mlp cannot be 0"),
        ("mlp(depth=2.5)", (12,), Recipe(), "depth of mlp cannot be 2.5"),
        ("mlp(depth=true)", (12,), Recipe(), "depth of mlp cannot be True"),
        ("vgg(depth=3)", (8, 8, 1), Recipe(), "It takes none"),
        ("mlp", (12,), Recipe(frequency=3), "does not apply"),
        ("vit", (12,), Recipe(), "needs images"),
        ("paper-cnn", (5, 9, 1), Recipe(), "at least 6 pixels"),
        ("mlp", (12,), Recipe(flip=True), "crop and flip need images"),
        ("mlp", (8, 8, 1), Recipe(crop=8), "largest shift"),
        ("vgg", (8, 8, 1), Recipe(batch_size=1), "batch_size cannot be 1"),
    ],
)
def test_unsuitable_data_is_refused_before_training(name, shape, recipe, message):
    with pytest.raises(NonlinError, match=message):
        task_for(random_data(shape), name).check(recipe)


def weights(model, **settings):
    return sum(parameter.numel() for parameter in build("silu", model, **settings).parameters())


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("mlp", {}),
        ("mlp(depth=6, width=64)", {}),
        ("vit", {}),
        ("gpt", TEXT),
        ("gpt(width=48)", TEXT),
    ],
)
def test_a_gated_model_has_as_many_weights(model, settings):
    assert weights(model, gated=True, **settings) == pytest.approx(weights(model, **settings), 0.01)


def test_a_gated_layer_is_the_activation_of_one_branch_times_the_other():
    network = build("silu", "mlp(depth=1, width=32, dropout=0)", gated=True).network
    x = torch.randn(3, 1, 8, 8)
    a, b = network.dense1(x.flatten(1)).chunk(2, 1)
    torch.testing.assert_close(network(x), network.head(nn.functional.silu(a) * b))


def test_arguments_shape_the_model():
    assert weights("mlp(depth=3, width=7)") == 65 * 7 + 2 * 8 * 7 + 8 * 10
    assert len(sites(build("relu", "resnet20(blocks=5, width=4)"))) == 31
    assert weights("gpt(depth=1, width=8, heads=2)", **TEXT) == 12 * 64 + 3 * 8 + (5 + 64) * 8


def test_the_first_layers_may_have_their_own_activations():
    model = build("relu", "mlp(depth=4, width=4)", first_layers=("sine", "tanh"))
    names = [site.activation.name for site in sites(model).values()]
    assert names == ["sine", "tanh", "relu", "relu"]
    with pytest.raises(NonlinError, match="named for 3 layers, but mlp asks for only 2"):
        build("relu", "mlp(depth=2)", first_layers=("sine", "tanh"))


def test_a_model_too_large_for_memory_is_refused_unbuilt():
    with pytest.raises(NonlinError, match="at most 1,000,000,000"):
        build("relu", "mlp(depth=1000, width=60000)")


@pytest.mark.parametrize(
    ("name", "revision", "weights", "output"),
    [
        ("paper-cnn", 1, 53_002, 4.20916),
        ("paper-cnn-padded", 1, 151_306, 2.90997),
        ("mlp", 1, 198_794, 5.23165),
        ("vgg", 1, 9_227_210, 0.00467186),
        ("resnet20", 1, 272_186, 1.59704),
        ("resnet18", 1, 11_172_810, 1.43087),
        pytest.param("resnet50", 1, 23_519_690, 0.519438, marks=pytest.mark.heavy),
        ("vit", 1, 534_154, 12.6848),
        ("gpt", 1, 796_416, 189.396),
    ],
)
def test_a_network_does_not_change_without_its_revision(name, revision, weights, output):
    """Stored trials are reused by revision. If this fails, raise the model's, and its numbers."""
    model = build("tanh", name, **TEXT if name == "gpt" else {}).eval()
    torch.manual_seed(0)
    with execution("reference"), torch.no_grad():
        found = model(model.random_inputs(2)).abs().sum().item()
    assert resolve(name).revision == revision
    assert sum(parameter.numel() for parameter in model.parameters()) == weights
    assert found == pytest.approx(output, rel=1e-4)


def test_the_papers_cnn_passes_90_percent_on_digits_by_default():
    recipe = default_recipe("paper-cnn", digits())
    assert run("relu", "paper-cnn", recipe, data=digits()).test_accuracy > 0.9


@pytest.mark.heavy
@pytest.mark.parametrize("name", IMAGE_MODELS)
def test_every_model_passes_70_percent_on_digits_within_15_epochs(name):
    epochs = {"vgg": 3, "resnet18": 2, "resnet50": 3}.get(name, 15)  # These take long over each.
    outcome = run("relu", name, default_recipe(name, digits(), epochs=epochs), data=digits())
    print(f"{name}: {outcome.test_accuracy:.1%}")
    assert outcome.test_accuracy > 0.7
