"""Swapping in an equal function leaves the outputs as they were, or the account says why not."""

import copy
import random
from dataclasses import dataclass
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from swapping.models import Bottleneck, Holding, TwoLayers, clones, fates, mlp
from torch import nn
from torch.ao import quantization
from torch.testing import assert_close

from nonlin import NonlinError, swap
from nonlin.nn.execution import execution

RELUS = ["relu", "max(x, 0)", nn.ReLU, F.relu, nn.ReLU(inplace=True), torch.relu_]


@pytest.mark.parametrize("new", RELUS)
@pytest.mark.parametrize("inplace", [True, False])
def test_a_caller_who_slices_the_model_sees_the_same_input_afterwards(inplace, new, x, example):
    def with_shortcut(f):
        a = f[:1](x)
        y = f[1:](a) + a
        return y, torch.autograd.grad(y.sum(), f[0].weight)

    f = nn.Sequential(nn.Linear(4, 4), nn.ReLU(inplace), nn.Linear(4, 4))
    before = with_shortcut(f)
    assert fates(swap(f, new, example=example(x))) == (["1"], [], [])
    for version in (f, *clones(f)):
        assert_close(with_shortcut(version), before)


class Aliasing(Holding):
    """Reads a tensor after the activation, which is given it in one of several disguises."""

    def __init__(self, act, disguise):
        super().__init__(act)
        self.disguise = disguise

    def forward(self, x):
        h = self.first(x)
        return self.last(self.act(self.disguise(h)).reshape(h.shape) + h)


class InPlaceByArgument(Holding):
    def forward(self, x):
        h = self.first(x)
        y = self.act(h, inplace=True) + h
        return self.last(self.act(y - 1) + y)


class Shortcut(TwoLayers):
    def forward(self, x):
        h = self.first(x)
        h = h + F.relu(h)
        return self.last(0.5 * (F.relu(h - 1) - h))


class Residual(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return x + self.inner(x)


def hooked():
    model = Holding(nn.ReLU())
    model.act.register_forward_pre_hook(lambda _, args: args[0] - 0.1)
    model.act.register_forward_hook(lambda _, args, output: 3 * output)
    return model


@pytest.mark.parametrize(
    "build",
    [
        lambda: Aliasing(nn.ReLU(True), nn.Identity()),
        lambda: Aliasing(nn.ReLU(True), nn.Flatten(0)),
        lambda: Aliasing(nn.ReLU(True), nn.Dropout(0)),
        lambda: Aliasing(partial(F.relu, inplace=True), torch.Tensor.contiguous),
        lambda: Aliasing(lambda h: h.clamp_(min=0), torch.squeeze),
        lambda: InPlaceByArgument(F.relu),
        lambda: Holding(Residual(nn.ReLU())),
        Shortcut,
        hooked,
    ],
)
@pytest.mark.parametrize("engine", ["fast", "reference"])
def test_outputs_stay_as_they_were(build, engine, x, example):
    model = build()
    before = model(x)
    for _ in range(2):
        changes = swap(model, "relu", example=example(x))
        assert {entry.kind for entry in changes.changed} == {"relu"}
        assert (changes.kept, changes.missed) == ((), ())
        with execution(engine=engine):
            assert_close(model(x), before)
            with torch.no_grad():
                assert_close(model(x), before)


def test_working_in_place_changes_neither_type_nor_state_dict():
    model = Bottleneck()
    swap(model, nn.PReLU)
    assert isinstance(model.relu, nn.PReLU)
    assert {"relu.weight", "relu_2.weight"} < set(model.state_dict())


def test_a_hook_can_still_be_removed(x):
    model, seen = Holding(nn.ReLU()), []
    handle = model.act.register_forward_hook(lambda *_: seen.append(1))
    swap(model, "mish")
    model(x), handle.remove(), model(x)
    assert seen == [1]


class StochasticDepth(nn.Module):
    def __init__(self, rate):
        super().__init__()
        self.rate = rate

    def forward(self, x):
        keep = 1 - self.rate
        return x * x.new_empty(len(x), 1).bernoulli_(keep) / keep if self.training else x


def test_stochastic_depth_is_never_taken_for_an_activation():
    """On a few of these draws it drops the same rows every time that it is tried."""
    model = mlp(StochasticDepth(0.02))
    for seed in range(300):
        torch.manual_seed(seed)
        assert not swap(model, "relu").changed, seed


@dataclass
class Features:
    total: torch.Tensor


class CollectsByName(nn.Module):
    """Adds up what follows each ReLU of one of its parts, as perceptual losses do."""

    def __init__(self):
        super().__init__()
        self.stem, self.body = mlp(nn.ReLU(), nn.ReLU()), mlp(nn.ReLU(), nn.ReLU())

    def forward(self, x):
        x = total = self.stem(x)
        for layer in self.body:
            x = layer(x)
            total = total + x * (type(layer).__name__ == "ReLU")
        return Features(total)


def test_the_run_finds_the_places_that_must_not_change(x, caplog):
    model = CollectsByName()
    before = model(x).total
    changes = swap(model, "relu", example=x)
    assert fates(changes) == (["stem.1", "stem.3"], [], ["body.1", "body.3"])
    assert "even an equal function" in caplog.text
    assert_close(model(x).total, before)


def test_a_hook_that_cannot_move_and_matters_is_found(x):
    model = mlp(nn.PReLU(), nn.PReLU())
    model[1].register_forward_hook(lambda module, _, output: output * module.weight)
    model[3].register_forward_hook(lambda *_: None)
    assert fates(swap(model, nn.PReLU, example=x)) == (["3"], [], ["1"])


class Noisy(Holding):
    def forward(self, x):
        return super().forward(x) + random.SystemRandom().random()


def test_a_model_that_never_repeats_itself_is_still_swapped(x):
    assert fates(swap(Noisy(nn.ReLU()), "relu", example=x)) == (["act"], [], [])


def test_a_replacement_that_fails_on_the_example_is_taken_out_again(x):
    model = Holding(nn.ReLU())
    with pytest.raises(NonlinError, match="With the new activation"):
        swap(model, nn.PReLU(7), example=x)
    assert type(model.act) is nn.ReLU


def test_sparse_tensors_pass_unless_they_reach_an_activation_that_refuses_them(x):
    model = Holding(nn.ReLU())
    model.first = nn.Linear(4, 6, bias=False)
    assert fates(swap(model, "mish", example=x.to_sparse())) == (["act"], [], [])
    with pytest.raises(NonlinError, match="With the new activation"):
        swap(nn.Sequential(nn.ReLU()), nn.Mish, example=x.to_sparse())


def test_an_encoder_that_zeroed_its_padding_says_that_it_no_longer_does():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1)
    assert "padding" in str(swap(encoder, "relu"))
    assert "padding" not in str(swap(encoder, "relu"))


def quantisable():
    layers = nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2), nn.ReLU(), nn.Conv2d(2, 2, 1), nn.ReLU()
    model = nn.Sequential(quantization.QuantStub(), *layers, quantization.DeQuantStub())
    model.qconfig = quantization.default_qconfig
    return model.eval()


def fused():
    return quantization.fuse_modules(quantisable(), [["1", "2", "3"], ["4", "5"]])


def fused_for_training():
    model = quantization.fuse_modules_qat(quantisable().train(), [["1", "2", "3"], ["4", "5"]])
    model.qconfig = quantization.default_qat_qconfig
    return model


def converted(model):
    quantization.prepare(model, inplace=True)(torch.randn(4, 2, 3, 3))
    return quantization.convert(model)


@pytest.mark.filterwarnings("ignore:.*(quantiz|reduce_range)")
@pytest.mark.parametrize(
    ("build", "paths"),
    [
        (fused, ["1.1", "4.1"]),
        (fused_for_training, ["1.2", "4.1"]),
        (lambda: quantization.prepare_qat(fused_for_training()), ["1", "4"]),
        (lambda: converted(fused()), ["1", "4"]),
        (lambda: converted(quantisable()), ["3", "5"]),
    ],
)
def test_fused_and_quantised_layers_are_named_and_left_alone(build, paths, example):
    model, images = build(), torch.randn(4, 2, 3, 3)
    before = copy.deepcopy(model)(images)
    assert fates(swap(model, "mish", example=example(images))) == ([], [], paths)
    assert_close(model(images), before)
