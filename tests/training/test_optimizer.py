import copy

import numpy as np
import pytest
import torch
from torch import nn

from nonlin import get
from nonlin.nn.execution import execution
from nonlin.study.recipe import Recipe
from nonlin.training.optimizer import Optimizer


def test_adam_is_the_one_in_keras():
    model = nn.Linear(4, 1, bias=False).double()
    nn.init.zeros_(model.weight)
    optimizer = Optimizer(model, Recipe())
    beta_1, beta_2 = np.float32([0.9, 0.999]).tolist()
    expected = mean = square = 0
    for step in range(5):
        gradient = np.array([[1e-6, -1e-8, 1e-3, 1]]) * (step + 1)
        model.weight.grad = torch.tensor(gradient)
        optimizer.step(step, 5)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        rate = 1e-3 * np.sqrt(1 - beta_2 ** (step + 1)) / (1 - beta_1 ** (step + 1))
        expected -= rate * mean / (np.sqrt(square) + 1e-7)
        np.testing.assert_allclose(model.weight.detach(), expected, rtol=1e-12)
        assert model.weight.grad is None


@pytest.mark.parametrize(
    ("name", "momentum", "make"),
    [
        ("adam", 0.8, lambda groups: torch.optim.Adam(groups, betas=(0.8, 0.999))),
        ("adamw", 0.9, torch.optim.AdamW),
        ("sgd", 0.9, lambda groups: torch.optim.SGD(groups, momentum=0.9, nesterov=True)),
        ("sgd", 0.0, torch.optim.SGD),
    ],
)
def test_steps_match_torch_optim_and_decay_only_weights(name, momentum, make):
    torch.manual_seed(0)
    per_channel = get("x * sigmoid(b*x); b=learn(1, per_channel=True)").module(5)
    ours = nn.Sequential(nn.Conv2d(3, 5, 3), per_channel).to(memory_format=torch.channels_last)
    theirs = copy.deepcopy(ours)
    recipe = Recipe(
        optimizer=name, lr=0.01, activation_lr=0.03, momentum=momentum, weight_decay=0.5,
        schedule="cosine",
    )  # fmt: skip
    optimizer = Optimizer(ours, recipe)
    reference = make(
        [
            {"params": [theirs[0].weight], "lr": 0.01, "weight_decay": 0.5},
            {"params": [theirs[0].bias], "lr": 0.01, "weight_decay": 0},
            {"params": theirs[1].parameters(), "lr": 0.03, "weight_decay": 0},
        ]
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(reference, 4)
    for step in range(4):
        for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            gradient = torch.rand(mine.shape) + 0.5
            (mine * gradient).sum().backward()
            other.grad = gradient
        optimizer.step(step, 4)
        reference.step()
        schedule.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=1e-5, atol=1e-6)


def test_clipping_and_beta_2_match_torch_optim():
    ours = nn.Linear(3, 2)
    theirs = copy.deepcopy(ours)
    optimizer = Optimizer(ours, Recipe(clip=1.0, beta2=0.9))
    reference = torch.optim.Adam(theirs.parameters(), betas=(0.9, 0.9))
    for step, size in enumerate([30.0, 0.1, 5.0]):
        for model in (ours, theirs):
            model(torch.full((3,), size)).sum().backward()
        optimizer.step(step, 3)
        nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=1e-5, atol=1e-7)


def test_a_parameter_without_a_gradient_stays():
    model = nn.Linear(2, 2)
    before = model.weight.clone()
    model.bias.grad = torch.ones(2)
    Optimizer(model, Recipe(optimizer="adamw", weight_decay=0.5)).step(0, 1)
    assert torch.equal(model.weight, before)


@pytest.mark.parametrize(("name", "decay"), [("adam", 0), ("adam", 0.1), ("adamw", 0.1)])
def test_large_tensors_take_the_same_steps_in_both_engines(name, decay):
    def trained(engine):
        torch.manual_seed(0)
        model = nn.Linear(1001, 333)
        optimizer = Optimizer(model, Recipe(optimizer=name, weight_decay=decay))
        with execution(engine):
            for step in range(5):
                model.weight.grad = torch.randn(333, 1001) * torch.logspace(-9, 0, 1001)
                optimizer.step(step, 5)
        return model.weight

    torch.testing.assert_close(trained("fast"), trained("reference"), rtol=0, atol=3e-8)
