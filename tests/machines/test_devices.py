"""Training away from the CPU, on a simulated card that can be given faults."""

import pytest
import torch
from simulated_card import CARD, CASES, parts_of, simulated_card
from torch import nn
from trials import build, digits

import nonlin
from nonlin.runner.devices import describe
from nonlin.runner.messages import Assignment, Job
from nonlin.runner.worker import JobServer
from nonlin.study import Recipe
from nonlin.tasks import TASKS
from nonlin.tasks.examples import Examples
from nonlin.training import compiling, fallback, placing
from nonlin.training.device_check import DeviceCheck
from nonlin.training.jobs import run_trial
from nonlin.training.loop import train

aten = torch.ops.aten
SMALL = "mlp(depth=1, width=8)"


@pytest.fixture(autouse=True)
def fresh_worker(monkeypatch):
    monkeypatch.setattr(fallback, "_chosen", {})


def on_cpu(parts):
    return train(parts.trial, model=parts.model, data=parts.data)


def test_every_task_has_a_case():
    assert set(TASKS) <= set(CASES)


def test_the_simulated_card_refuses_strays_and_counts_waits():
    with simulated_card() as card:
        x = torch.ones(3).to(CARD)
        assert (x + x).sum().item() == 6
        with pytest.raises(RuntimeError, match="two devices"):
            x + torch.ones(3)
    assert len(card.waits) == 2


@pytest.mark.parametrize("case", [case for case in CASES if case != "batch norm"])
def test_a_sound_card_is_trusted_and_a_step_never_waits_for_it(case, tmp_path):
    parts = parts_of(case, tmp_path, steps=20)
    parts = parts._replace(trial=parts.trial.with_settings(clip=1.0).with_changes(engine="fast"))
    waits = []
    with simulated_card() as card:
        outcome, device = fallback.train_safely(
            parts,
            "meta",
            weights=tmp_path / "kept",
            on_progress=lambda _: waits.append(len(card.waits)),
        )
    assert (device, outcome.status, outcome.caution) == ("meta", "ok", None)
    # An epoch is two steps here, and the loss is read after every eighth step.
    waited = [step for step in range(0, 20, 2) if waits[step + 1] > waits[step]]
    assert waited == [0, 8, 16]
    assert waits[1] == waits[0] + 1


@pytest.mark.parametrize("resident", [False, True])
def test_batches_are_the_cpus_and_are_sent_without_waiting(resident):
    def batches(examples):
        return list(examples.shuffled(Recipe(crop=1, flip=True), 0, 1, 3))

    expected = batches(Examples(digits().test, torch.device("cpu")))
    with simulated_card() as card:
        examples = Examples(digits().test, CARD, resident)
        card.waits.clear()
        found = batches(examples)
        assert not card.waits
        torch.testing.assert_close([(x.cpu(), y.cpu()) for x, y in found], expected)


def normed(activation):
    layers = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), activation(4), nn.Dropout(0.1)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(144, 10))


def wrong_scale_gradient(operation, *arguments):
    for_x, for_scale, for_shift = operation(*arguments)
    return for_x, for_scale * 1.1, for_shift


def missing(operation, *_, **__):
    raise NotImplementedError(f"no kernel for {operation}\nand much advice")


@pytest.mark.parametrize(
    ("operator", "fault", "named"),
    [
        (aten.native_batch_norm_backward, wrong_scale_gradient, "the gradient of 1.weight"),
        (aten.convolution, lambda run, *given: run(*given) * torch.nan, "the output"),
        (aten._fused_adam_, lambda *_, **__: None, "differs from the CPU"),
        (aten.bernoulli_, missing, "NotImplementedError: no kernel for aten.bernoulli_.float)"),
    ],
)
def test_a_faulty_card_gives_way_to_the_cpu(operator, fault, named, tmp_path, caplog):
    parts = parts_of("classification", tmp_path, normed, "tanh")
    parts = parts._replace(trial=parts.trial.with_settings(optimizer="adam", steps=3))
    arguments = dict(parts._asdict(), sources=None, checkpoint=tmp_path / "checkpoint")
    server = JobServer("cpu", "os", lambda _: None, lambda packed: packed)
    with simulated_card({operator: fault}):
        result = server._run(Assignment(Job("key", run_trial, arguments), "meta", {}))
    assert result.error is None
    assert named in result.value.caution and "ran on the CPU" in result.value.caution
    assert caplog.messages == [result.value.caution]
    assert result.environment["device"] == describe("cpu")
    assert result.value.scores == on_cpu(parts).scores


def test_a_trial_that_fails_on_the_cpu_is_not_sent_back_to_a_faulty_card(tmp_path, monkeypatch):
    def fail(trial, device, **_):
        devices.append(device)
        raise RuntimeError("the trial's own")

    devices, parts = [], parts_of("regression", tmp_path)
    parts = parts._replace(trial=parts.trial.with_changes(engine="fast"))
    monkeypatch.setattr(fallback, "train", fail)
    with simulated_card({aten._fused_adam_: missing}), pytest.raises(RuntimeError, match="own"):
        fallback.train_safely(parts, "meta")
    assert devices == ["cpu"]


class Noise(nn.Module):
    def forward(self, x):
        return x + torch.randn(x.shape, device=x.device, generator=self.draws)

    draws = torch.Generator().manual_seed(0)


def noisy(activation):
    return nn.Sequential(nn.Flatten(), Noise(), nn.Linear(64, 8), activation(8), nn.Linear(8, 10))


@pytest.mark.parametrize(
    ("model", "activation", "precision"),
    [
        (noisy, "prelu", "float32"),
        (SMALL, "log(x)", "float32"),
        (SMALL, "rrelu", "float32"),
        ("paper-cnn", "prelu", "mixed"),
        ("mlp(depth=40, width=8)", "sin(3*x)", "mixed"),
    ],
)
def test_noise_rounding_and_divergence_are_no_faults(
    model, activation, precision, tmp_path, monkeypatch
):
    monkeypatch.setattr("nonlin.training.conditions._gains_on_cpu", lambda task: True)
    parts = parts_of("classification", tmp_path, model, activation, precision=precision)
    assert DeviceCheck(parts).fault("cpu", compiled=False) is None


def no_compiler(function, x, values):
    raise RuntimeError("Cannot find Triton.\nMore follows.")


def miscompiled(function, x, values):
    return function(x, values) * 1.1


def fails_on_validation(function, x, values):
    return function(x, values) if len(x) <= 16 else no_compiler(function, x, values)


@pytest.mark.parametrize(
    ("compiler", "named"),
    [
        (no_compiler, "(RuntimeError: Cannot find Triton)"),
        (miscompiled, "the output differs"),
        (fails_on_validation, "Cannot find Triton"),
    ],
)
def test_a_compiler_that_fails_is_left_out(compiler, named, tmp_path, monkeypatch):
    monkeypatch.setattr(fallback, "_compiles", lambda *_: True)
    monkeypatch.setattr(compiling, "_compiled", compiling._compiled.__wrapped__)
    monkeypatch.setattr(torch, "compile", lambda f, **_: lambda *given: compiler(f, *given))
    parts = parts_of("classification", tmp_path, "mlp(depth=1, width=8, dropout=0)", steps=3)
    with simulated_card():
        outcome, device = fallback.train_safely(parts, "meta")
    assert device == "meta"
    assert named in outcome.caution and "ran uncompiled" in outcome.caution
    assert outcome.test_loss == pytest.approx(on_cpu(parts).test_loss, rel=1e-5)


def test_only_cuda_compiles_and_never_for_second_derivatives(tmp_path):
    for case, device, expected in [
        ("regression", "cuda:1", True),
        ("regression", "mps", False),
        ("pde", "cuda:0", False),
    ]:
        trial = parts_of(case, tmp_path).trial
        assert fallback._compiles(trial.with_changes(engine="fast"), device) == expected
        assert not fallback._compiles(trial, device)


@pytest.mark.parametrize("model", ["paper-cnn", "resnet20"])
def test_apples_gpu_is_shown_no_channels_last_images(model):
    def check(operation, *arguments):
        images = [x for x in arguments if isinstance(x, torch.Tensor) and x.ndim == 4]
        # The backward operators take the gradient first, then the input.
        seen.append(images[1].is_contiguous())
        return operation(*arguments)

    seen = []
    watched = aten.native_batch_norm_backward, aten.max_pool2d_with_indices_backward
    with simulated_card(dict.fromkeys(watched, check)):
        classifier = build("tanh", model)
        placing._avoid_channels_last(classifier.network)
        classifier.to(CARD)(classifier.random_inputs(2).to(CARD)).sum().backward()
    assert seen and all(seen)


def test_rrelu_needs_no_kernel_on_apples_gpu(monkeypatch):
    class OnApple(torch.Tensor):
        is_mps = True

    monkeypatch.setattr(nn.functional, "rrelu", missing)
    torch.manual_seed(0)
    x = torch.tensor([2.0] + [-1.0] * 999, requires_grad=True)
    y = nonlin.get("rrelu").module()(x.as_subclass(OnApple)).as_subclass(torch.Tensor)
    (slopes,) = torch.autograd.grad(y.sum(), x)
    torch.testing.assert_close(y, slopes * x)
    assert slopes[0] == 1
    assert [v.item() for v in slopes[1:].aminmax()] == pytest.approx([1 / 8, 1 / 3], abs=0.002)
