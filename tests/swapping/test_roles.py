"""Gates and output layers stay; the same functions change where they are hidden activations."""

import pytest
import torch
import torch.nn.functional as F
from swapping.models import Functional, SqueezeExcite, TwoLayers, fates, mlp
from torch import nn
from torch.testing import assert_close

from nonlin import swap


class HardGate(nn.Module):
    def forward(self, x):
        return F.relu6(x + 3) / 6


@pytest.mark.parametrize("gate", [nn.Sigmoid, nn.Hardsigmoid, HardGate])
def test_a_squeeze_and_excite_gate_stays_unless_asked_for(gate, example):
    model = nn.Sequential(SqueezeExcite(gate()), nn.Conv2d(6, 2, 1))
    images = example(torch.randn(2, 6, 3, 3))
    for options in ({}, {"paths": "0"}, {"paths": "0.*"}):
        changes = swap(model, "mish", example=images, **options)
        assert fates(changes) == (["0.fc.1"], ["0.fc.3"], [])
        assert changes.kept[0].note == "a gate"
    assert fates(swap(model, "softsign", example=images, paths="*.fc.3"))[0] == ["0.fc.3"]
    assert fates(swap(model, "mish", example=images)) == (["0.fc.1"], ["0.fc.3"], [])


@pytest.mark.parametrize("cls", [nn.Sigmoid, nn.Tanh, nn.Softplus])
def test_only_the_last_one_is_an_output_layer(cls, x, example):
    model = nn.Sequential(mlp(cls()), mlp(cls(), cls()), nn.Flatten())
    changes = swap(model, "mish", example=example(x))
    assert fates(changes) == (["0.1", "1.1"], ["1.3"], [])
    assert changes.kept[0].note == "an output layer"
    assert fates(swap(model, "mish", example=example(x), kinds=cls))[0] == ["1.3"]


class OneSigmoid(TwoLayers):
    def __init__(self):
        super().__init__()
        self.sigmoid = nn.Sigmoid()

    def forward(self, x):
        x = self.sigmoid(self.first(x))
        return self.sigmoid(self.last(x))


def test_one_module_can_have_two_roles(x, example):
    model = OneSigmoid()
    assert fates(swap(model, "mish", example=example(x))) == (["sigmoid"], ["sigmoid_2"], [])
    assert_close(model(x), model.with_hidden(F.mish, x).sigmoid())
    assert fates(swap(model, "elu", example=example(x))) == (["sigmoid"], ["sigmoid_2"], [])


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(mlp(nn.Tanh(), nn.Tanh()))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.ModuleList([nn.Linear(4, 4), nn.Linear(4, 4)])
        self.heads = nn.ModuleList([mlp(nn.Sigmoid()), mlp(nn.Sigmoid())])

    def forward(self, x):
        for layer in self.trunk:
            x = torch.tanh(layer(x))
        outputs = []
        for head in self.heads:
            outputs.append(head(x))
        return {"scores": torch.cat(outputs)}


class Cell(nn.Module):
    def __init__(self):
        super().__init__()
        self.gates, self.out = nn.Linear(4, 8), nn.Linear(4, 1)

    def forward(self, x):
        keep, new = self.gates(x).chunk(2, 1)
        keep = torch.sigmoid(keep)
        return self.out((1 - keep) * torch.tanh(new) + x.mul(keep))


class Fusion(TwoLayers):
    def __init__(self):
        super().__init__()
        self.mix = nn.Parameter(torch.ones(3))

    def forward(self, x):
        return self.last(self.first(x)) * F.relu(self.mix)

    def hinge_loss(self, y):
        return F.relu(1 - y).mean()


class Positions(TwoLayers):
    """Its hidden layer sees no data, as in the position networks of some transformers."""

    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.randn(5, 4))

    def forward(self, x):
        return x[:, :3] + self.last(F.relu(self.first(self.table)))


class CappedAttention(TwoLayers):
    def forward(self, x):
        scores = 5 * torch.tanh(x @ x.T / 5)
        return scores.softmax(-1) @ x


@pytest.mark.parametrize(
    ("build", "changed", "kept"),
    [
        (Stack, ["layers.1"], ["layers.3"]),
        (Heads, ["tanh_1"], ["heads.0.1", "heads.1.1"]),
        (Cell, [], ["sigmoid_1", "tanh_1"]),
        (Positions, ["relu_1"], []),
        (CappedAttention, [], ["tanh_1"]),
        (Fusion, [], ["relu_1", "relu_2"]),
        (lambda: nn.LSTM(4, 4), [], ["", ""]),
        (lambda: nn.GRUCell(4, 4), [], ["", ""]),
        (lambda: mlp(nn.ReLU(), nn.Softmax(1)), ["1"], ["3"]),
        (lambda: mlp(nn.GLU()), [], ["1"]),
        (lambda: nn.DataParallel(mlp(nn.Tanh(), nn.Tanh())), ["module.1"], ["module.3"]),
    ],
)
def test_reading_and_running_agree(build, changed, kept, x, example):
    assert fates(swap(build(), "mish", example=example(x))) == (changed, kept, [])


class Stashing(TwoLayers):
    def forward(self, x):
        self.features = torch.tanh(self.first(x))
        return self.last(self.features)


def test_an_unclear_role_is_named_until_an_example_settles_it(x):
    assert fates(swap(Stashing(), "mish")) == ([], [], ["tanh_1"])
    assert fates(swap(Stashing(), "mish", example=x)) == (["tanh_1"], [], [])


def test_an_unused_sigmoid_is_no_alarm_once_the_model_has_run(x):
    model = Functional()
    model.spare = nn.Sigmoid()
    assert fates(swap(model, "mish", example=x)) == (["relu_1"], ["spare"], [])


def test_a_constraint_on_weights_stays(x, example):
    model = nn.utils.parametrize.register_parametrization(nn.Linear(4, 4), "weight", nn.ReLU())
    changes = swap(model, "mish", example=example(x))
    assert fates(changes) == ([], ["parametrizations.weight.0"], [])
