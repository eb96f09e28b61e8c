"""Activations that a model holds as modules or as function attributes."""

import copy
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from swapping.models import Bottleneck, GatedBlock, Holding, Snake, Swish, clones, fates, mlp
from torch import nn
from torch.testing import assert_close

import nonlin
from nonlin import NonlinError, swap
from nonlin.models import resolve
from nonlin.nn import ActivationModule, Gated, layers
from nonlin.nn.execution import execution
from nonlin.swapping import trace_activations

PER_CHANNEL = "x * sigmoid(b*x); b=learn(1, per_channel=True)"
NOT_ELEMENTWISE = {"GLU", "MultiheadAttention", "Softmax", "Softmax2d", "Softmin", "LogSoftmax"}


@pytest.mark.parametrize("name", sorted(set(nn.modules.activation.__all__) - NOT_ELEMENTWISE))
def test_every_class_of_torch_is_changed(name, x, example):
    model = Holding(nn.Threshold(0.1, 0) if name == "Threshold" else getattr(nn, name)())
    assert fates(swap(model, "mish", example=example(x))) == (["act"], [], [])
    assert_close(model(x), model.with_hidden(F.mish, x))


@pytest.mark.parametrize(
    ("act", "kind"),
    [
        (F.gelu, "gelu"),
        (torch.tanh, "tanh"),
        (torch.Tensor.relu, "relu"),
        (partial(F.leaky_relu, negative_slope=0.3), "leaky_relu"),
        (lambda x: x * torch.sigmoid(x), "silu"),
        (lambda x: x.clamp(min=0), "relu"),
        (Swish(), "silu"),
        (Snake(6), "Snake"),
        (nonlin.get("softsign"), "softsign"),
    ],
)
def test_functions_and_hand_written_modules_are_changed(act, kind, x, example):
    model = Holding(act)
    changes = swap(model, "mish", example=example(x))
    assert fates(changes) == (["act"], [], [])
    assert changes.changed[0].kind == kind
    assert_close(model(x), model.with_hidden(F.mish, x))


class ByKeyword(Holding):
    def forward(self, x):
        return self.last(self.act(input=self.first(x)))


def test_a_call_by_keyword_still_works(x, example):
    model = ByKeyword(nn.ReLU())
    swap(model, "mish", example=example(x))
    assert_close(model(x), model.with_hidden(F.mish, x))


class Scale(nn.Module):
    def forward(self, x):
        return 2 * x + 1


class Rounding(nn.Module):
    def forward(self, x):
        return (x * 100).round() / 100


class RootMeanSquare(nn.Module):
    def forward(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)


@pytest.mark.parametrize("layer", [Scale(), Rounding(), RootMeanSquare(), nn.Dropout(), print])
def test_other_layers_are_not_taken_for_activations(layer, capsys):
    model = nn.Linear(2, 2)
    model.extra = layer
    assert fates(swap(model, "mish")) == ([], [], [])
    assert not capsys.readouterr().out


class FrozenNormAct(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("bias", torch.randn(6))

    def forward(self, x):
        return F.relu(x + self.bias)


class DropAct(nn.Module):
    def forward(self, x):
        return F.dropout(F.relu(x), 0.5, self.training)


def test_a_layer_that_does_more_than_activate_keeps_the_rest(x):
    model = Holding(FrozenNormAct())
    assert fates(swap(model, "mish")) == (["act.relu_1"], [], [])
    assert_close(model(x), model.with_hidden(lambda h: F.mish(h + model.act.bias), x))
    assert fates(swap(Holding(DropAct()), "mish")) == (["act.relu_1"], [], [])


def test_one_instance_at_two_places_becomes_two(x, example):
    shared = nn.ReLU()
    model = mlp(shared, shared)
    assert fates(swap(model, "prelu", example=example(x))) == (["1", "3"], [], [])
    assert set(model[1].parameters()).isdisjoint(model[3].parameters())
    assert len(list(model.parameters())) == 6


def test_a_block_that_is_registered_twice_stays_tied():
    block = Holding(nn.ReLU())
    model = nn.Sequential(block, nn.Linear(3, 4), block)
    assert fates(swap(model, "prelu")) == (["0.act"], [], [])
    assert model[0] is model[2]


def test_two_calls_of_one_module_learn_separately(example):
    model, images = Bottleneck(), torch.randn(2, 6, 3, 3)
    assert fates(swap(model, "prelu", example=example(images))) == (["relu", "relu_2"], [], [])
    model(images).sum().backward()
    first, second = (next(act.parameters()) for act in (model.relu, model.relu_2))
    assert first.grad != second.grad
    for clone in clones(model):
        assert_close(clone(images), model(images))


def test_a_fixed_function_needs_no_change_of_class():
    model = Bottleneck()
    assert fates(swap(model, "mish")) == (["relu"], [], [])
    assert type(model) is Bottleneck
    assert isinstance(model.relu, ActivationModule)


@pytest.mark.parametrize(
    ("path", "functions"), [("relu_2", (F.relu, F.mish)), ("relu", (F.mish, F.mish))]
)
def test_one_call_of_a_shared_module_can_be_selected(path, functions):
    model, images = Bottleneck(), torch.randn(2, 6, 3, 3)
    swap(model, "mish", paths=path)
    inner, outer = functions
    assert_close(
        model(images), outer(model.widen(inner(model.norm(model.narrow(images)))) + images)
    )


class Transposed(nn.Module):
    """Square shapes, so that only the route of the data tells where the channels are."""

    def __init__(self):
        super().__init__()
        self.conv, self.dense = nn.Conv1d(4, 4, 1), nn.Linear(4, 4)
        self.acts = nn.ModuleList(nn.ReLU() for _ in range(4))

    def forward(self, x):
        x = self.acts[0](self.conv(x))
        x = self.acts[1](self.conv(x).transpose(1, 2).contiguous())
        x = self.acts[2](self.dense(x))
        return self.acts[3](self.dense(x).transpose(1, 2) + 1)


def test_channels_are_counted_and_located():
    model = Bottleneck()
    swap(model, PER_CHANNEL, example=torch.randn(1, 6, 3, 3))
    assert [(a.channels, a.channel_dim) for a in (model.relu, model.relu_2)] == [(3, 1), (6, 1)]
    model = Transposed()
    swap(model, PER_CHANNEL, example=torch.randn(4, 4, 4))
    assert [act.channel_dim for act in model.acts] == [1, -1, -1, 1]


class Routed(nn.Module):
    """Applies a ReLU to whatever a function makes of a dense layer, a filter bank and an input."""

    def __init__(self, route):
        super().__init__()
        self.dense, self.conv = nn.Linear(4, 8, bias=False), nn.Conv2d(5, 8, 1)
        self.table, self.route, self.act = nn.Embedding(9, 8), route, nn.ReLU()

    def forward(self, x):
        return self.act(self.route(self, x))


@pytest.mark.parametrize(
    ("route", "dim"),
    [
        (lambda m, x: m.dense(x), -1),
        (lambda m, x: m.dense(x) + 1, -1),
        (lambda m, x: m.dense(x.transpose(1, 2)), -1),
        (lambda m, x: m.dense(x).permute(0, 3, 1, 2).reshape(2, 8, 35), 1),
        (lambda m, x: m.dense(x).transpose(1, 2).reshape(2, 35, 1, 8), -1),
        (lambda m, x: m.dense(x[:, None]).mean(1), -1),
        (lambda m, x: torch.stack([m.dense(x)] * 3, 1), -1),
        (lambda m, x: m.dense.weight @ x[:, 0].mT, 1),
        (lambda m, x: torch.einsum("bhwc,oc->bohw", x, m.dense.weight), 1),
        (lambda m, x: torch.einsum("oc,bhwc->bhow", m.dense.weight, x), 2),
        (lambda m, x: m.conv(x).mean(-1), 1),
        (lambda m, x: m.conv(x).flatten(2).mT, -1),
        (lambda m, x: m.table(x[..., 0].gt(0).long()), -1),
    ],
)
def test_channels_are_followed_through_views_and_products(route, dim):
    model = Routed(route)
    swap(model, PER_CHANNEL, example=torch.randn(2, 5, 7, 4))
    assert (model.act.channels, model.act.channel_dim) == (8, dim)


def test_channels_need_an_example():
    model = Bottleneck()
    with pytest.raises(NonlinError, match="example="):
        swap(model, PER_CHANNEL)
    assert type(model.relu) is nn.ReLU


class Looping(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers, self.act = nn.ModuleList([nn.Linear(4, 6), nn.Linear(6, 3)]), nn.ReLU()

    def forward(self, x):
        for layer in self.layers:
            x = self.act(layer(x))
        return x


def test_a_call_in_a_loop_is_said_to_share(x):
    assert "share" in str(swap(Looping(), "prelu"))
    assert "[3, 6]" in swap(Looping(), PER_CHANNEL, example=x).missed[0].note


class IgnoresResult(Holding):
    def forward(self, x):
        h = self.first(x)
        self.act(h)
        return self.last(h)


class ReadsInputAgain(Holding):
    def forward(self, x):
        h = self.first(x)
        y = self.act(h)
        return self.last((y + h) / 2)


class KeepsAlias(Holding):
    def forward(self, x):
        h = self.first(x)
        alias = h
        h = self.act(h)
        return self.last((alias + h) / 2)


class ShortcutAround(Holding):
    def __init__(self, act):
        super().__init__(nn.Sequential(nn.Identity(), act))

    def forward(self, x):
        h = self.first(x)
        return self.last((self.act(h) + h) / 2)


@pytest.mark.parametrize("cls", [IgnoresResult, ReadsInputAgain, KeepsAlias, ShortcutAround])
def test_in_place_effects_survive(cls, x, example):
    model = cls(nn.ReLU(inplace=True))
    for name in ("elu", "mish"):
        assert len(swap(model, name, example=example(x)).changed) == 1
        results = model(x), model.with_hidden(getattr(F, name), x)
        assert_close(*results)
        assert_close(*(torch.autograd.grad(y.sum(), model.first.weight) for y in results))


def test_a_gated_block_is_fused(x, example):
    model = GatedBlock()
    original = copy.deepcopy(model)
    original.act_fn = nn.GELU()
    changes = swap(model, "gelu", example=example(x))
    assert fates(changes) == (["act_fn"], [], [])
    assert_close(model.act_fn(x), F.gelu(x))
    for clone in clones(model):
        assert_close(clone(x), original(x))
    products = []
    model.down_proj.register_forward_pre_hook(lambda _, args: products.append(args[0]))
    with execution(engine="fast"):
        assert_close(model(x), original(x))
    assert "Mul" not in products[0].grad_fn.name()
    swap(model, "silu")
    assert trace_activations(model, x) == []
    swap(model, nn.Tanh(), example=example(x))
    original.act_fn = nn.Tanh()
    assert_close(model(x), original(x))


@pytest.mark.parametrize("between", ["sigmoid", "linear", "prelu", nn.Tanh, torch.sin])
def test_a_second_swap_finds_what_the_first_placed(between, x, example):
    model = mlp(nn.ReLU(), nn.ReLU())
    swap(model, between)
    assert fates(swap(model, "mish", example=example(x))) == (["1", "3"], [], [])
    assert_close(model(x), F.mish(model[2](F.mish(model[0](x)))))


def test_nonlins_own_layers(example):
    def build(name):
        torch.manual_seed(0)
        make = nonlin.get(name).module
        return nn.Sequential(
            layers.ConvActivation(layers.Conv2d(3, 4, 3), make()),
            layers.ConvPool(layers.Conv2d(4, 4, 3), make()),
            layers.ActivationPool(make()),
            Gated(name, channel_dim=1),
        )

    model, images = build("sigmoid"), torch.randn(2, 3, 8, 8)
    changes = swap(model, "mish", example=example(images))
    assert fates(changes) == ([f"{i}.activation" for i in range(4)], [], [])
    assert_close(model(images), build("mish")(images))


@pytest.mark.parametrize("name", ["paper-cnn", "mlp", "resnet20", "vit"])
def test_a_swapped_built_in_model_equals_one_built_that_way(name):
    def build(spec):
        torch.manual_seed(0)
        return resolve(name).build(nonlin.get(spec).module, (3, 16, 16), 10).eval()

    model, reference, images = build("tanh"), build(PER_CHANNEL), torch.randn(2, 3, 16, 16)
    assert fates(swap(model, PER_CHANNEL, example=images))[1:] == ([], [])
    assert_close(model.state_dict(), reference.state_dict())
    assert_close(model(images), reference(images))


def test_replacements_follow_device_dtype_and_mode():
    model = mlp(nn.ReLU(), nn.ReLU(), nn.ReLU()).eval()
    model[0].double(), model[2].to("meta"), model[4].bfloat16(), model[5].train()
    swap(model, "prelu")
    for layer, act in zip(model[::2], model[1::2], strict=True):
        weight = next(act.parameters())
        assert (weight.device, weight.dtype) == (layer.weight.device, layer.weight.dtype)
    assert [act.training for act in model[1::2]] == [False, False, True]


def test_a_state_dict_loads_into_a_freshly_swapped_model(example):
    trained, fresh, images = Bottleneck(), Bottleneck(), torch.randn(2, 6, 3, 3)
    weights = set(fresh.state_dict())
    swap(trained, "prelu", example=example(images))
    swap(fresh, "prelu")
    nn.init.constant_(next(trained.relu_2.parameters()), 0.7)
    fresh.load_state_dict(trained.state_dict())
    assert_close(fresh(images), trained(images))
    assert weights < set(fresh.state_dict())


def test_learned_parameters_are_not_decayed():
    model = Holding(nn.ReLU())
    swap(model, "prelu")
    (slope,) = model.act.parameters()
    before = slope.clone(), model.first.weight.clone()
    for group in nonlin.parameter_groups(model, weight_decay=0.5):
        for weight in group["params"]:
            weight.data *= 1 - group["weight_decay"]
    assert_close((slope, model.first.weight), (before[0], before[1] / 2))
