"""What a card runs. Tests that need one skip without it; the rest check the same code on a CPU."""

import time
from functools import partial

import pytest
import torch
from simulated_card import CASES, parts_of
from torch import nn
from trials import default_recipe, digits, run

from nonlin.errors import NonlinError
from nonlin.models import MODEL_NAMES
from nonlin.models.activations import ActivationMaker
from nonlin.runner.devices import describe, devices
from nonlin.study.recipe import Recipe
from nonlin.training.compiling import compile_formulas
from nonlin.training.conditions import clock
from nonlin.training.device_check import DeviceCheck
from nonlin.training.loop import train

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no Apple GPU")
CARDS = [pytest.param("cuda", marks=needs_cuda), pytest.param("mps", marks=needs_mps)]
# PyTorch's compiler warns of its own use of deprecated parts.
# It also hides one warning in a way that fails where warnings are errors.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:torch", "ignore:The .grad attribute of a Tensor that is not a leaf"
)


def test_auto_takes_every_card_or_else_the_cpu():
    cards = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    assert devices("auto") == (cards or ["cpu"])
    assert devices(" CPU ") == ["cpu"]
    assert describe(devices("auto")[0])


@pytest.mark.parametrize(("choice", "message"), [("tpu", "not 'tpu'"), ("cuda:99", "card")])
def test_an_absent_device_is_explained(choice, message):
    with pytest.raises(NonlinError, match=message):
        devices(choice)


@pytest.mark.heavy
def test_a_formula_is_compiled_once_for_all_widths(monkeypatch):
    graphs = []

    def count(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=count))
    make = ActivationMaker("x * tanh(a*x); a=learn(0.3, per_channel=True)")
    network = nn.ModuleList(make(width) for width in range(20, 40))
    compile_formulas(network)
    for site in network:
        for shape in [(5, site.channels), (5, site.channels, 3, 4)]:
            x = torch.randn(shape, requires_grad=True)
            torch.testing.assert_close(site(x), x * torch.tanh(0.3 * x))
            with torch.no_grad():
                site(x)
    assert len(graphs) == 4  # for each rank, with gradients and without


@pytest.mark.heavy
@pytest.mark.parametrize("device", ["cpu", CARDS[0]])
def test_a_compiled_formula_gives_the_same_numbers_and_is_off_the_clock(device):
    x = torch.randn(5, 8, device=device, requires_grad=True)
    network = nn.Sequential(ActivationMaker("x * sigmoid(b*x); b=learn(1.5)", 0)()).to(device)

    def value_and_gradients():
        y = network(x)
        return y, torch.autograd.grad(y.square().sum(), [x, *network.parameters()])

    expected = value_and_gradients()
    compile_formulas(network)
    off_the_clock = time.perf_counter() - clock()
    found = value_and_gradients()
    assert "CompiledFunction" in found[0].grad_fn.name()
    assert time.perf_counter() - clock() > off_the_clock + 0.01
    torch.testing.assert_close(found, expected)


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
    check = DeviceCheck(parts._replace(trial=parts.trial.with_changes(engine="fast")))
    assert check.fault(device, compiled=False) is None
    if device == "cuda" and case != "pde":
        assert check.fault(device, compiled=True) is None


@pytest.mark.heavy
@pytest.mark.parametrize("case", ["classification", "text"])
def test_a_whole_trial_runs_through_the_compiler(case, tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    parts = parts_of(case, tmp_path, activation="x * sigmoid(b*x); b=learn(1, per_channel=True)")
    assert DeviceCheck(parts).fault("cpu", compiled=True) is None
    eager, compiled = (
        train(parts.trial, model=parts.model, data=parts.data, compiled=way)
        for way in (False, True)
    )
    assert compiled.scores == pytest.approx(eager.scores, rel=1e-4)
