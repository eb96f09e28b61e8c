import random
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors import safe_open
from simulated_card import parts_of
from study_parts import SLOW_MODEL
from torch import nn
from trials import few_digits, identity, make_trial, random_data, run

from nonlin.errors import NonlinError
from nonlin.kernels.vector.machine import MULTIPLIES_PAIRS
from nonlin.nn.execution import execution
from nonlin.nn.layers import Dropout
from nonlin.study import Recipe
from nonlin.tasks.examples import Examples
from nonlin.training import loop
from nonlin.training.kept import load_model

RICH = Recipe(
    epochs=3, batch_size=32, schedule="cosine", warmup=0.2, weight_decay=0.01, normalize=True,
    crop=1, flip=True, label_smoothing=0.1,
)  # fmt: skip


class Noisy(nn.Module):
    def __init__(self):
        super().__init__()
        self.slope = nn.Parameter(torch.rand(()))

    def forward(self, x):
        noise = torch.randn_like(x) + random.random() + np.random.rand()
        return torch.relu_(x + 0.01 * noise * self.slope)


def small_net(activation):
    return nn.Sequential(
        nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), activation(4), nn.Dropout(0.2),
        nn.Flatten(), nn.Linear(144, 10),
    )  # fmt: skip


def stop_in_epoch(epoch):
    def on_progress(share):
        if share > (epoch - 1) / RICH.epochs + 1e-9:
            raise KeyboardInterrupt

    return on_progress


def test_scores_are_those_of_the_kept_model(tmp_path):
    outcome = run("prelu", recipe=RICH, weights=tmp_path / "models" / "kept")
    model, test = (
        load_model(make_trial("prelu", recipe=RICH), tmp_path / "models" / "kept"),
        few_digits().test,
    )
    scores = model(torch.tensor(test.images))
    assert outcome.predictions.tolist() == scores.argmax(1).tolist()
    assert outcome.test_accuracy == np.mean(outcome.predictions == test.labels) > 0.3
    loss = F.cross_entropy(scores, torch.tensor(test.labels))
    assert outcome.test_loss == pytest.approx(loss.item(), rel=1e-5)
    assert outcome.test_top5 is None
    assert model.classes == tuple(few_digits().classes)
    assert outcome.train_seconds == sum(epoch.seconds for epoch in outcome.epochs)


def test_top5_is_measured_with_many_classes(tmp_path):
    data = random_data((9,), classes=20, count=100)
    outcome = run(data=data, recipe=Recipe(epochs=1, normalize=True), weights=tmp_path / "kept")
    scores = load_model(make_trial(), tmp_path / "kept")(torch.tensor(data.test.images))
    beaten_by = (scores > scores[range(100), data.test.labels.tolist()][:, None]).sum(1)
    assert outcome.test_top5 == (beaten_by < 5).sum().item() / 100


def test_loading_a_users_model_asks_for_its_code(tmp_path):
    run(Noisy, small_net, weights=tmp_path / "kept")
    trial = make_trial(Noisy, small_net)
    with pytest.raises(NonlinError, match="model="):
        load_model(trial, tmp_path / "kept")
    with pytest.raises(NonlinError, match="activation="):
        load_model(trial, tmp_path / "kept", model=small_net)
    with pytest.raises(NonlinError, match="do not fit"):
        load_model(trial, tmp_path / "kept", model=small_net, activation="relu")


def test_a_kept_model_is_not_rebuilt_differently_in_silence(tmp_path, caplog):
    file, kept = tmp_path / "net.py", tmp_path / "kept"
    file.write_text(SLOW_MODEL)
    run(model=f"{file}:build", weights=kept)
    trial = make_trial(model=f"{file}:build", network_identity=identity(f"{file}:build", "relu"))
    load_model(trial, kept, model=f"{file}:build")
    assert not caplog.text
    with pytest.raises(NonlinError, match="trained with relu"):
        load_model(trial, kept, model=f"{file}:build", activation="tanh")
    file.write_text(SLOW_MODEL.replace("return x", "return -x"))
    load_model(trial, kept, model=f"{file}:build")
    assert "not as it was in training" in caplog.text


def test_training_figures_are_means_over_the_examples():
    seen = []

    def watched(activation):
        network = nn.Sequential(nn.Flatten(), activation(), nn.Linear(64, 10))
        network.register_forward_hook(
            lambda net, _, out: seen.append(out) if net.training else None
        )
        return network

    recipe, (fit, _) = Recipe(epochs=1, batch_size=50), few_digits().training_splits()
    epoch = run("tanh", watched, recipe).epochs[0]
    batches = Examples(fit, torch.device("cpu")).shuffled(
        recipe, 0, 1, recipe.steps_per_pass(len(fit))
    )
    scores, labels = torch.cat(seen), torch.cat([labels for _, labels in batches])
    assert epoch.train_loss == pytest.approx(F.cross_entropy(scores, labels).item(), rel=1e-6)
    assert epoch.train_accuracy * len(labels) == pytest.approx((scores.argmax(1) == labels).sum())


@pytest.mark.parametrize("dropout", [Dropout, nn.Dropout])
def test_every_activation_sees_the_same_batches_and_masks(dropout):
    def seen_with(activation, seed=0):
        seen = []

        def make(activation):
            drop = dropout(0.5)
            drop.register_forward_hook(lambda m, _, out: seen.append(out) if m.training else None)
            return nn.Sequential(nn.Flatten(), drop, nn.Linear(64, 10), activation())

        run(activation, make, RICH, settings={"seed": seed})
        return torch.cat(seen)

    plain = seen_with("relu")
    assert torch.equal(plain, seen_with("rrelu"))
    assert torch.equal(plain, seen_with(Noisy))
    assert not torch.equal(plain, seen_with("relu", seed=1))


@pytest.mark.parametrize(
    ("activation", "model", "optimizer"),
    [("prelu", "paper-cnn", "adam"), (Noisy, small_net, "sgd"), ("rrelu", small_net, "adamw")],
)
def test_a_resumed_trial_ends_bit_for_bit_as_an_unbroken_one(
    tmp_path, activation, model, optimizer
):
    arguments = activation, model, RICH.with_values(optimizer=optimizer)
    unbroken = run(*arguments, weights=tmp_path / "unbroken")
    saving = {"checkpoint": tmp_path / "checkpoint", "checkpoint_seconds": 0}
    for epoch in (2, 3):
        with pytest.raises(KeyboardInterrupt):
            run(*arguments, **saving, on_progress=stop_in_epoch(epoch))
    reports = []
    resumed = run(*arguments, **saving, weights=tmp_path / "resumed", on_progress=reports.append)
    assert (min(reports) > 2 / 3, reports[-1]) == (True, 1)
    assert resumed.without_timings() == unbroken.without_timings()
    assert checksum(tmp_path / "resumed") == checksum(tmp_path / "unbroken")


def checksum(path):
    with safe_open(path, "pt") as file:
        return file.metadata()["crc32"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
        lambda content: content.replace(b'epoch\\":1', b'epoch\\":2'),
    ],
)
def test_a_damaged_checkpoint_is_named_and_changes_no_result(tmp_path, caplog, damage):
    path = tmp_path / "checkpoint"
    sound = run(model=small_net, checkpoint=path, checkpoint_seconds=0)
    path.write_bytes(damage(path.read_bytes()))
    assert run(model=small_net, checkpoint=path).without_timings() == sound.without_timings()
    assert f"{path} is damaged" in caplog.text


def test_a_short_trial_writes_no_checkpoint(tmp_path):
    run(checkpoint=tmp_path / "checkpoint", checkpoint_seconds=3600)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("activation", "recipe"), [("log(x)", Recipe()), ("relu", Recipe(optimizer="sgd", lr=1e12))]
)
def test_divergence_is_an_outcome(activation, recipe):
    outcome = run(activation, recipe=recipe, settings={"engine": "reference"})
    assert (outcome.status, outcome.test_accuracy) == ("diverged", None)
    assert "epoch 1" in outcome.error
    assert type(outcome).model_validate_json(outcome.model_dump_json()) == outcome


def test_a_search_for_the_learning_rate_never_sees_the_test_data():
    outcome = run(settings={"tuning": True})
    assert outcome.val_accuracy == run().val_accuracy
    assert outcome.test_accuracy is outcome.test_loss is outcome.predictions is None


def test_diagnostics_do_not_affect_the_result(monkeypatch):
    probed = run(Noisy, small_net, RICH)
    monkeypatch.setattr(loop, "diagnose", lambda *_: ())
    unprobed = run(Noisy, small_net, RICH)
    assert probed.epochs[-1].layers
    assert not unprobed.epochs[-1].layers
    assert probed.test_loss == unprobed.test_loss


def test_a_trial_neither_depends_on_nor_changes_its_surroundings():
    expected = run(Noisy, small_net).without_timings()
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    torch.manual_seed(5)
    states = torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()
    try:
        with torch.no_grad(), execution("reference"):
            assert run(Noisy, small_net).without_timings() == expected
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert states[:2] == (torch.get_rng_state().tolist(), random.getstate())
    assert states[2] == np.random.get_state()[1].tolist()
    assert torch.tensor(1e-30) * 1e-10 > 0


def test_kernel_threads_do_not_change_a_result():
    outcomes = []
    for threads in (1, 2):
        with execution(threads=threads):
            outcomes.append(run("relu", "paper-cnn", data=random_data((32, 32, 1))))
    assert outcomes[0].without_timings() == outcomes[1].without_timings()


def test_the_engines_agree():
    fast, reference = (
        run("relu", "paper-cnn", settings={"engine": engine}) for engine in ("fast", "reference")
    )
    assert fast.test_loss == pytest.approx(reference.test_loss, rel=1e-3)


@pytest.mark.parametrize("has_bfloat16", [False, True])
@pytest.mark.parametrize("is_built_in", [False, True])
def test_a_cpu_mixes_precision_only_where_it_gains(has_bfloat16, is_built_in, monkeypatch):
    def own(activation):
        return nn.Sequential(nn.Flatten(), nn.Linear(64, 32), activation(), nn.Linear(32, 10))

    monkeypatch.setattr("nonlin.training.conditions.MULTIPLIES_BFLOAT16", has_bfloat16)
    full, mixed = (
        run(model="mlp" if is_built_in else own, settings={"precision": kind}).test_loss
        for kind in ("float32", "mixed")
    )
    assert (mixed != full) == (MULTIPLIES_PAIRS if is_built_in else has_bfloat16)
    assert mixed == pytest.approx(full, rel=0.03)


def test_an_equation_keeps_float32_in_mixed_precision(tmp_path):
    trial, model, data, _ = parts_of("pde", tmp_path, "mlp(depth=2, width=128)")
    trial = trial.with_changes(engine="fast").with_settings(batch_size=256)
    full, mixed = (
        loop.train(trial.with_changes(precision=kind), model=model, data=data).scores
        for kind in ("float32", "mixed")
    )
    assert mixed == full


def test_a_last_batch_of_one_trains_with_batch_normalisation():
    def make(activation):
        return nn.Sequential(nn.Flatten(), nn.BatchNorm1d(64), activation(), nn.Linear(64, 10))

    examples = len(few_digits().training_splits()[0].labels)
    assert run("relu", make, Recipe(epochs=1, batch_size=examples - 1)).status == "ok"


def test_a_smoothness_penalty_joins_the_training_loss():
    def roughness(smoothness):
        spline = f"linear_spline(start=relu, smoothness={smoothness})"
        outcome = run(
            spline,
            small_net,
            Recipe(epochs=3, activation_lr=0.02),
            settings={"engine": "reference"},
        )
        (knots,) = outcome.learned.values()
        return np.abs(np.diff(np.ravel(list(knots.values())), 2)).sum()

    assert roughness(10) < 0.8 * roughness(0)


def test_training_imports_no_compiler():
    code = (
        "import sys, trials; trials.run(data=trials.random_data((9,)));"
        "assert 'torch._dynamo' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", f"import sys; sys.path = {sys.path}; {code}"], check=True)
