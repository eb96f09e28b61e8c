"""A replayed step gives, bit for bit, what the step as written gives."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from simulated_card import CASES, parts_of
from torch import nn
from trials import few_digits, run

import nonlin
from nonlin.nn import recording
from nonlin.nn.layers import Dropout, Linear
from nonlin.study import Recipe
from nonlin.training.loop import train
from nonlin.training.replay import Replayed
from nonlin.training.step import TrainingStep


@pytest.fixture
def written(monkeypatch):
    """Grows by one for each step that runs as it is written."""
    calls, call = [], TrainingStep.__call__
    monkeypatch.setattr(TrainingStep, "__call__", lambda *given: calls.append(call(*given)))
    return calls


def numbers(outcome):
    return outcome.scores, outcome.learned, [(e.scores, e.layers) for e in outcome.epochs]


@pytest.mark.parametrize("case", CASES)
def test_every_task_is_replayed_with_the_same_results(case, tmp_path, written, monkeypatch):
    trial, model, data, _ = parts_of(case, tmp_path, activation="mish", steps=9)
    trial = trial.with_changes(engine="fast").with_settings(clip=0.5)
    replayed = train(trial, model=model, data=data)
    assert len(written) == 4
    monkeypatch.setattr(TrainingStep, "is_repeatable", False)
    assert numbers(replayed) == numbers(train(trial, model=model, data=data))
    assert len(written) == 4 + 9


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw"])
@pytest.mark.parametrize("activation", ["relu", "prelu", "learnable_spline"])
def test_epochs_may_end_in_a_shorter_batch(optimizer, activation, monkeypatch):
    recipe = Recipe(
        epochs=2, batch_size=32, optimizer=optimizer, weight_decay=0.1, schedule="cosine"
    )
    assert len(few_digits().training_splits()[0]) % 32 > 1
    replayed = run(activation, "paper-cnn", recipe)
    monkeypatch.setattr(TrainingStep, "is_repeatable", False)
    assert numbers(replayed) == numbers(run(activation, "paper-cnn", recipe))


def own_model(activation):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 8), activation(), nn.Linear(8, 10))


@pytest.mark.parametrize(
    ("activation", "model", "engine"),
    [("relu", own_model, "fast"), (nn.ReLU, "mlp", "fast"), ("relu", "mlp", "reference")],
)
def test_a_users_code_and_the_reference_are_never_replayed(activation, model, engine, written):
    run(activation, model, Recipe(steps=8, batch_size=8), settings={"engine": engine})
    assert len(written) == 8


@pytest.mark.parametrize(
    "read", [torch.Tensor.item, torch.Tensor.tolist, lambda x: float(x.numpy())]
)
def test_a_step_that_reads_a_result_is_not_replayed(read):
    total = torch.zeros(())
    step = Replayed(lambda x: total.add_(read(x * 2)), lambda: [total])
    for value in range(10):
        step(torch.tensor(float(value)))
    assert total == 90


def test_a_recording_sees_kernels_and_the_copies_that_they_read():
    layers = nn.Sequential(Linear(256, 256), Dropout(0.5), Linear(256, 64)).requires_grad_(False)
    layers[0].weight.data = layers[0].weight.T.contiguous().T
    x, out = torch.randn(256, 256), torch.empty(256, 64)
    repeat = recording.record(lambda: out.copy_(layers(x)))
    for seed in range(3):
        x.normal_(), layers[0].weight.mul_(2)
        torch.manual_seed(seed)
        repeat()
        torch.manual_seed(seed)
        assert torch.equal(out, layers(x))


def test_large_work_is_done_but_not_recorded(monkeypatch):
    monkeypatch.setattr(recording, "_MOST_BYTES", 1000)
    x = torch.ones(1000)
    assert recording.record(lambda: x.copy_(x * 2 + 1)) is None
    assert (x == 3).all()


def test_the_vision_transformer_is_replayed_with_smoothed_labels(written):
    recipe = Recipe(steps=8, batch_size=8, label_smoothing=0.1)
    run("relu", "vit(depth=1, width=8, heads=2)", recipe)
    assert len(written) == 4


@pytest.mark.parametrize("select", [lambda x: x[x > 0], lambda x: x.masked_select(x > 0)])
def test_work_whose_shapes_depend_on_values_is_not_recorded(select):
    x, total = torch.tensor([-1.0, 2.0]), torch.zeros(())
    assert recording.record(lambda: total.add_(select(x).sum())) is None
    assert total == 2


def test_a_recording_leaves_out_the_kernels_of_other_threads():
    mish, x = nonlin.get("mish"), torch.ones(100)
    with ThreadPoolExecutor(1) as other:
        results = []
        repeat = recording.record(lambda: results.append(other.submit(mish, x).result()))
    results[0].zero_()
    repeat()
    assert not results[0].any()
