"""What a card runs. Tests that need one skip without it; the rest check the same code on a CPU."""

import pytest
import torch
from simulated_card import CASES, parts_of
from torch import nn
from trials import default_recipe, digits, run

from nonlin.errors import NonlinError
from nonlin.models import MODEL_NAMES
from nonlin.runner.devices import describe, devices
from nonlin.study.recipe import Recipe
from nonlin.training.device_check import DeviceCheck
from nonlin.training.loop import train
from nonlin.training.step import TrainingStep

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no Apple GPU")
CARDS = [pytest.param("cuda", marks=needs_cuda), pytest.param("mps", marks=needs_mps)]


def test_auto_takes_every_card_or_else_the_cpu():
    cards = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    assert devices("auto") == (cards or ["cpu"])
    assert devices(" CPU ") == ["cpu"]
    assert describe(devices("auto")[0])


@pytest.mark.parametrize(("choice", "message"), [("tpu", "not 'tpu'"), ("cuda:99", "card")])
def test_an_absent_device_is_explained(choice, message):
    with pytest.raises(NonlinError, match=message):
        devices(choice)


@pytest.mark.parametrize("device", CARDS)
@pytest.mark.parametrize("activation", ["relu", "spline", "prelu"])
def test_a_card_trains_as_the_cpu_does(device, activation):
    def no_dropout(activation):
        return nn.Sequential(nn.Conv2d(1, 8, 3), activation(8), nn.Flatten(), nn.Linear(288, 10))

    recipe = Recipe(epochs=2, crop=1, flip=True, normalize=True)
    there, here = (run(activation, no_dropout, recipe, device=place) for place in (device, "cpu"))
    assert there.test_loss == pytest.approx(here.test_loss, rel=1e-3)


@needs_cuda
@pytest.mark.parametrize("model", [name for name in MODEL_NAMES if name != "gpt"])
@pytest.mark.parametrize("precision", ["float32", "mixed"])
def test_every_model_learns_on_a_card(model, precision):
    recipe = default_recipe(model, digits(), epochs=15)
    settings = {"precision": precision}
    outcome = run("gelu", model, recipe, data=digits(), settings=settings, device="cuda")
    assert outcome.test_accuracy > 0.7


@needs_cuda
def test_a_trial_resumes_on_a_card(tmp_path):
    options = {"device": "cuda", "checkpoint": tmp_path / "checkpoint", "checkpoint_seconds": 0}
    unbroken, resumed = (run("spline", "paper-cnn", **options) for _ in range(2))
    assert resumed.epochs[0].seconds == unbroken.epochs[0].seconds
    assert resumed.test_loss == pytest.approx(unbroken.test_loss, rel=1e-5)


@pytest.mark.parametrize("device", CARDS)
@pytest.mark.parametrize("case", CASES)
def test_a_card_passes_the_check_on_every_task(device, case, tmp_path):
    parts = parts_of(case, tmp_path)
    assert DeviceCheck(parts).fault(device, "fast") is None


@needs_cuda
@pytest.mark.parametrize("precision", ["float32", "mixed"])
@pytest.mark.parametrize("activation", ["mish", "learnable_spline"])
@pytest.mark.parametrize("case", CASES)
def test_a_graph_takes_the_written_steps(case, activation, precision, tmp_path, monkeypatch):
    trial, model, data, _ = parts_of(case, tmp_path, activation=activation, steps=20)
    trial = trial.with_changes(engine="fast", precision=precision).with_settings(clip=0.5)
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    graphed = train(trial, model=model, data=data, device="cuda")
    monkeypatch.setattr(TrainingStep, "is_repeatable", False)
    written = train(trial, model=model, data=data, device="cuda")
    assert len(replays) == 18
    assert graphed.scores == pytest.approx(written.scores, rel=1e-3)
