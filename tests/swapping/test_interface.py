"""Selection, the account, mistakes, and the promise to leave the model alone."""

import copy
import random

import numpy as np
import pytest
import torch
from swapping.models import Bottleneck, Functional, Swish, fates, mlp
from torch import nn
from torch.testing import assert_close

from nonlin import NonlinError, swap


def mixed():
    return nn.Sequential(mlp(nn.ReLU(), Swish()), mlp(nn.LeakyReLU(), nn.ReLU(), nn.Sigmoid()))


@pytest.mark.parametrize(
    ("options", "changed"),
    [
        ({"kinds": " ReLU"}, ["0.1", "1.3"]),
        ({"kinds": ["LeakyReLU", "swish"]}, ["0.3", "1.1"]),
        ({"kinds": Swish}, ["0.3"]),
        ({"kinds": "sigmoid"}, ["1.5"]),
        ({"paths": "1"}, ["1.1", "1.3"]),
        ({"paths": ("*.1", "1.5")}, ["0.1", "1.1", "1.5"]),
        ({"kinds": "relu", "paths": "1"}, ["1.3"]),
        ({"skip": "0"}, ["1.1", "1.3"]),
        ({"skip": []}, ["0.1", "0.3", "1.1", "1.3"]),
    ],
)
def test_selection(options, changed):
    model = mixed()
    before = dict(model.named_modules())
    changes = swap(model, "mish", **options)
    assert fates(changes)[0] == changed
    assert [path for path, module in model.named_modules() if module is not before[path]] == changed
    assert len(changes.changed) + len(changes.kept) == 5


def test_the_account_reads_as_a_table():
    model = nn.Sequential(mlp(nn.PReLU()), nn.RNNCell(4, 4), mlp(nn.Sigmoid()))
    model[0][1].register_forward_hook(lambda *_: None)
    assert str(swap(model, "mish")).splitlines() == [
        "Changed to mish (1):",
        "  0.1  prelu  its old parameters are gone; its hooks are gone",
        "Left on purpose (1):",
        "  2.1  sigmoid  an output layer",
        "Found but not changed (1):",
        "  1  tanh  built into PyTorch's RNNCell",
        "The model was read but not run: pass example= to trace it as well.",
    ]


def test_finding_nothing_is_not_silent(caplog):
    assert "no activation" in str(swap(nn.Linear(2, 2), "mish"))
    assert "no hidden activation" in caplog.text


def failing_on_the_second_call():
    made = iter([nn.Mish()])
    return lambda: next(made, None)


@pytest.mark.parametrize(
    ("activation", "options", "message"),
    [
        ("mihs", {}, "mish"),
        ("mish", {"kinds": "gelu"}, "it has relu"),
        ("mish", {"kinds": []}, "a name or a class"),
        ("mish", {"paths": "relu2"}, "Did you mean 'relu_2'"),
        ("mish", {"skip": 3}, "a path"),
        ("mish", {"example": torch.zeros(1, 5, 3, 3)}, "failed on the example"),
        ("mish", {"example": np.zeros((1, 6, 3, 3))}, "failed on the example"),
        (failing_on_the_second_call(), {}, "NoneType"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(activation, options, message):
    model = Bottleneck()
    before = dict(model.named_modules())
    with pytest.raises(NonlinError, match=message):
        swap(model, activation, **options)
    assert dict(model.named_modules()) == before
    assert type(model) is Bottleneck
    assert all(module.training for module in model.modules())
    assert not nn.modules.module._global_forward_hooks


def test_arguments_in_the_wrong_order():
    with pytest.raises(NonlinError, match="Module first"):
        swap("mish", Functional())


def test_lazy_layers_are_not_initialised_by_the_example(x):
    model = nn.Sequential(nn.LazyLinear(3), nn.Tanh(), nn.LazyLinear(2))
    with pytest.raises(NonlinError, match="lazy"):
        swap(model, "mish", example=x)
    assert fates(swap(model, "mish")) == (["1"], [], [])
    assert model[0].has_uninitialized_params()


class Restless(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("steps", torch.zeros(()))
        self.seen, self.calls = [], 0

    def forward(self, x):
        self.steps += 1
        self.calls += 1
        self.seen.append(x)
        return x.add_(torch.rand(()) + random.random() + np.random.rand())


def random_states():
    return (
        torch.get_rng_state().tolist(),
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )


def test_looking_at_a_model_leaves_no_trace():
    model, images = (
        nn.Sequential(Restless(), Bottleneck(), nn.Dropout().eval()),
        torch.ones(1, 6, 1, 1),
    )
    weights, steps, states = copy.deepcopy(model.state_dict()), model[0].steps, random_states()
    swap(model, "mish", example=images)
    assert random_states() == states
    assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert model[0].steps is steps
    assert (model[0].seen, model[0].calls) == ([], 0)
    assert [layer.training for layer in model] == [True, True, False]
    assert images.eq(1).all()


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore:.*should not be instantiated")  # PyTorch's compiler does so.
def test_a_rewritten_model_compiles_and_exports(x):
    model = Functional()
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    compiled(x)
    assert fates(swap(compiled, "mish", example=x)) == (["_orig_mod.relu_1"], [], [])
    expected = model.with_hidden(nn.functional.mish, x)
    assert_close(compiled(x), expected)
    assert_close(torch.export.export(model, (x,)).module()(x), expected)


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore:.*should not be instantiated")
def test_a_replacement_that_works_in_place_compiles_and_exports():
    model, images = Bottleneck().eval(), torch.randn(2, 6, 3, 3)
    swap(model, "prelu")
    assert_close(torch.compile(model, backend="aot_eager", fullgraph=True)(images), model(images))
    assert_close(torch.export.export(model, (images,)).module()(images), model(images))
