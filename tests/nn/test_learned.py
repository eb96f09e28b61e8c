"""Trainable parameters: their gradients, channels, bounds and optimiser groups."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import nonlin
from nonlin.nn import learned_values, parameter_groups
from nonlin.nn.execution import execution

MIXED = "a * x * sigmoid(b*x); a=learn(2), b=learn(1, per_channel=True)"


def shaken(module):
    generator = torch.Generator().manual_seed(0)
    for parameter in module.parameters():
        parameter.data += 0.05 * torch.rand(parameter.shape, generator=generator)
    return module


@pytest.mark.parametrize("engine", ["fast", "reference"])
@pytest.mark.parametrize(
    "spec",
    [
        MIXED,
        "elu(alpha=learn(1, low=0, high=2))",
        "learnable_spline",
        "linear_spline(knots=5)",
        "cubic_spline(start=gelu, knots=5, per_channel=True)",
        "rational",
    ],
)
def test_first_and_second_gradients_match_finite_differences(spec, engine):
    module = shaken(nonlin.get(spec).module(channels=3).double())
    names, values = zip(*module.named_parameters(), strict=True)
    x = torch.linspace(-5.3, 5.1, 12, dtype=torch.float64).reshape(2, 3, 2).requires_grad_()

    def call(x, *values):
        return torch.func.functional_call(module, dict(zip(names, values, strict=True)), x)

    with execution(engine=engine):
        assert gradcheck(call, (x, *values))
        assert gradgradcheck(call, (x, *values), fast_mode=True)


@given(st.lists(st.sampled_from([1, 2, 3, 17, 33]), min_size=1, max_size=4), st.data())
def test_a_value_for_each_channel_in_any_layout(shape, data):
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    order = data.draw(st.permutations(range(len(shape))))
    module = shaken(nonlin.get(MIXED).module(shape[dim], dim).double())
    torch.manual_seed(0)
    x = torch.empty_permuted(shape, order, dtype=torch.float64).normal_().requires_grad_()
    expected = module.a * x * torch.sigmoid((x.movedim(dim, -1) * module.b).movedim(-1, dim))
    upstream, inputs = torch.randn(shape, dtype=torch.float64), [x, module.a, module.b]
    gradients = torch.autograd.grad(expected, inputs, upstream)
    for engine in ("fast", "reference"):
        with execution(engine=engine):
            assert_close(module(x), expected)
            assert_close(torch.autograd.grad(module(x), inputs, upstream), gradients)


def test_large_sums_are_accurate_and_do_not_depend_on_threads():
    module = nonlin.get("x * sigmoid(b*x); b=learn(1.5)").module()
    x = torch.randn(1_000_003, generator=torch.Generator().manual_seed(0))
    sums = []
    for threads in (1, 3):
        with execution(threads=threads):
            sums += torch.autograd.grad(module(x).sum(), module.b)
    exact = (x.double() ** 2 * torch.sigmoid(1.5 * x.double()) * torch.sigmoid(-1.5 * x)).sum()
    assert sums[0] == sums[1]
    assert sums[0].item() == pytest.approx(exact.item(), rel=1e-6)


@pytest.mark.parametrize("engine", ["fast", "reference"])
@pytest.mark.parametrize("shape", [(2, 5), (4, 1), (4,), ()])
def test_the_wrong_number_of_channels_is_named(engine, shape):
    with execution(engine=engine), pytest.raises(nonlin.NonlinError, match="4 channels"):
        nonlin.get(MIXED).module(channels=4)(torch.ones(shape))


def test_channels_must_be_given_where_they_matter():
    with pytest.raises(nonlin.NonlinError, match="channels=64"):
        nonlin.get(MIXED).module()


def test_every_module_has_its_own_parameters():
    first, second = (nonlin.get("prelu").module() for _ in range(2))
    nn.init.zeros_(next(first.parameters()))
    assert second(torch.tensor(-1.0)) == -0.25


def test_a_parameter_may_be_named_like_a_module_attribute():
    module = nonlin.get("training * x + half; training=learn(2), half=learn(3)").module()
    assert module.eval()(torch.ones(1)) == 5
    assert module.learned_values() == {"training": [2], "half": [3]}


@pytest.mark.parametrize(
    ("bounds", "beyond", "nearest"),
    [("low=0", -5, 0), ("high=1", 5, 1), ("low=0, high=1", -5, 0), ("low=0, high=1", 5, 1)],
)
def test_a_parameter_stays_within_its_bounds_and_can_leave_them(bounds, beyond, nearest):
    module = nonlin.get(f"a * x; a=learn({nearest}, {bounds})").module()
    optimiser = torch.optim.SGD(module.parameters(), 0.1, momentum=0.5)
    for target in (beyond, 0.5):
        for _ in range(40):
            optimiser.zero_grad()
            a = module(torch.ones(()))
            assert (a - nearest) * beyond <= 0
            ((a - target) ** 2).backward()
            optimiser.step()
    assert module.learned_values()["a"] == pytest.approx([0.5], abs=1e-3)


def test_activations_get_no_decay_and_their_own_rate():
    model = nn.Sequential(nn.Linear(2, 3), nonlin.get(MIXED).module(3), nn.PReLU())
    weight = model[0].weight.clone()
    optimiser = torch.optim.SGD(parameter_groups(model, activation_lr=0.5), 0.1, weight_decay=1)
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    optimiser.step()
    assert_close(model[0].weight, weight - 0.1 * (1 + weight))
    assert learned_values(model) == {"1": {"a": [1.5], "b": [0.5] * 3}}
    assert model[2].weight == -0.25


def test_a_model_without_learnable_activations_has_one_group():
    model = nn.Sequential(nn.Linear(2, 3), nonlin.get("relu").module())
    (group,) = parameter_groups(model, weight_decay=0.1)
    assert len(group["params"]) == 2 and group["weight_decay"] == 0.1
