"""Users' own modules and functions as activations."""

from functools import partial, wraps

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

import nonlin
from nonlin.nn import activation_parameters, factory, needs_channels

X = torch.linspace(-2, 2, 8).reshape(2, 4)


class Scaled(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(channels))

    def forward(self, x):
        return self.scale * x


@pytest.mark.parametrize(
    "spec",
    [
        "elu",
        nonlin.get("elu"),
        nonlin.get("elu").module,
        nonlin.get("elu").module(),
        factory(nn.ELU),
        nn.ELU,
        nn.ELU(),
        partial(nn.ELU, alpha=1.0),
        lambda: nn.ELU(),
        F.elu,
        torch._C._nn.elu,
        lambda x: F.elu(x),
        lambda *tensors: F.elu(*tensors),
    ],
)
def test_every_way_to_name_elu(spec):
    # The channel count must not arrive as ELU's alpha.
    assert_close(factory(spec)(channels=4, channel_dim=1)(X), F.elu(X))
    assert not needs_channels(spec)


def test_a_module_is_copied_and_its_parameters_are_known():
    original = Scaled(4)
    make = factory(original)
    model = nn.Sequential(make(), nn.Linear(4, 4), make())
    assert len({*activation_parameters(model), original.scale}) == 3


@pytest.mark.parametrize("spec", [Scaled, "a*x; a=learn(1, per_channel=True)"])
def test_channels_go_to_those_who_ask(spec):
    make = factory(spec)
    wrapped = wraps(make)(lambda **layout: make(**layout))
    for one in (spec, make, wrapped):
        assert needs_channels(one)
        assert next(factory(one)(channels=7).parameters()).shape == (7,)
    with pytest.raises(nonlin.NonlinError, match="channels"):
        make()


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (3, "not 3"),
        (nn.Threshold, "threshold"),
        (lambda: 3, "gave int"),
        (lambda: nn.ELU(beta=1), "beta"),
    ],
)
def test_what_is_no_activation_is_refused(spec, cause):
    with pytest.raises(nonlin.NonlinError, match=cause):
        factory(spec)()
