"""A user's own training function: alone, and in whole studies."""

import copy
import math
import os
import random
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from study_parts import a_trial

import nonlin
from nonlin import NonlinError, report
from nonlin.stats import metric_named
from nonlin.tasks.experiment import Experiment
from nonlin.training.jobs import run_experiment
from nonlin.usercode.inputs import changed
from nonlin.usercode.origin import locally_installed

QUICK = {"metric": "loss", "workers": 1, "progress": False, "out": "out"}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report, "write", report.write_csv)  # Charts are slow, and tested elsewhere.


def call(function, metric="loss", **trial):
    experiment = Experiment.of(function, metric_named(metric))
    trial = a_trial(recipe=None, **trial)
    where = {"device": "cpu", "on_progress": lambda share: None}
    return run_experiment(trial, experiment=experiment, activation=None, **where)


def returning(value):
    return lambda activation: (activation(), value)[1]


@pytest.mark.parametrize(
    ("returned", "scores"),
    [
        (2, {"test_loss": 2}),
        (torch.tensor([0.5]), {"test_loss": 0.5}),
        (np.float32(0.5), {"test_loss": 0.5}),
        ({"val": 1, "test": 2, "model": object()}, {"val_loss": 1, "test_loss": 2}),
        ({"Validation": 1, "loss": 2}, {"val_loss": 1, "test_loss": 2}),
        (
            {"val/loss": 1, "test_loss": 2, "acc": 0.5},
            {"val_loss": 1, "test_loss": 2, "test_accuracy": 0.5},
        ),
        ({"val": 1}, {"val_loss": 1, "test_loss": 1}),
    ],
)
def test_scores_may_be_returned_in_the_usual_ways(returned, scores):
    assert call(returning(returned)).scores == scores


def test_a_validation_score_never_passes_for_a_test_score_in_silence():
    assert "validation score is judged" in call(returning({"val": 1})).caution


@pytest.mark.parametrize("returned", [None, "0.5", True, (1, 2), {"accuracy": 1}, torch.ones(2)])
def test_no_number_is_one_clear_message(returned):
    with pytest.raises(NonlinError, match="must return its loss as a number"):
        call(returning(returned))


@pytest.mark.parametrize("returned", [math.nan, {"val": math.inf, "test": 1}])
def test_a_score_that_is_not_finite_is_a_divergence(returned):
    assert call(returning(returned)).status == "diverged"


def test_the_global_generators_are_seeded_as_a_script_would_whatever_the_activation_draws():
    def train(activation):
        activation(4)
        return {"test": torch.rand(()).item(), "a": np.random.rand(), "b": random.random()}

    scores = call(train, seed=7, activation="rrelu").scores
    assert scores["test_loss"] == torch.rand((), generator=torch.Generator().manual_seed(7))
    assert scores["test_a"] == np.random.RandomState(7).rand()
    assert scores["test_b"] == random.Random(7).random()


def test_a_long_curve_is_thinned_and_tuning_keeps_no_test_score():
    def train(activation, report):
        activation()
        for step in range(1, 5001):
            report(step, loss=1 / step)
            if step % 1000 == 0:
                report(step, val=2 / step, test=3.0)
        return {"val": 1, "test": 2}

    outcome = call(train, tuning=True)
    assert [e.step for e in outcome.epochs if e.val_loss] == [1000, 2000, 3000, 4000, 5000]
    assert 200 <= len(outcome.epochs) <= 205 and outcome.epochs[-1].train_loss == 1 / 5000
    assert "test_" not in outcome.model_dump_json()


def test_what_an_experiment_read_is_watched_but_not_what_it_wrote_or_any_secret(monkeypatch):
    def train(activation):
        activation()
        Path("log.txt").write_text(str(os.getenv("API_TOKEN")))
        os.environ["LEFT_BEHIND"] = Path("log.txt").read_text()
        return float(Path("data.txt").read_text()) + int(os.getenv("WIDTH", "2"))

    Path("data.txt").write_text("1")
    inputs = call(train).inputs
    assert changed(inputs, os.environ) == [] and "LEFT_BEHIND" not in os.environ
    monkeypatch.setenv("WIDTH", "3")
    Path("data.txt").write_text("22")
    assert (
        sorted(changed(inputs, os.environ)) == sorted(inputs) == ["file data.txt", "variable WIDTH"]
    )


def test_a_file_that_compiled_code_reads_is_watched_but_not_one_that_it_writes():
    import pyarrow as pa
    import pyarrow.parquet as pq

    def train(activation):
        activation()
        torch.save(torch.rand(9), "best.pt")
        return pq.read_table("rows.parquet").num_rows

    pq.write_table(pa.table({"x": [1]}), "rows.parquet")
    Path("best.pt").touch()
    inputs = call(train).inputs
    pq.write_table(pa.table({"x": [1, 2]}), "rows.parquet")
    assert changed(inputs, os.environ) == list(inputs) == ["file rows.parquet"]


def test_a_package_that_was_installed_from_a_folder_is_watched(tmp_path, monkeypatch):
    (about := tmp_path / "site-packages" / "our_nets-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: our-nets\nVersion: 1\n")
    (about / "RECORD").write_text("our_nets.py,,\n")
    (about / "direct_url.json").write_text('{"url": "file:///our_nets", "dir_info": {}}')
    (source := about.parent / "our_nets.py").write_text("LOSS = 1")
    monkeypatch.syspath_prepend(about.parent)
    monkeypatch.setattr(
        "nonlin.usercode.inputs.locally_installed", cache(locally_installed.__wrapped__)
    )

    def train(activation):
        activation()
        return __import__("our_nets").LOSS

    inputs = call(train).inputs
    assert changed(inputs, os.environ) == []
    source.write_text("LOSS = 22")
    assert changed(inputs, os.environ) == [f"file {source}"]


@pytest.mark.parametrize("trains_a_copy", [False, True])
def test_learned_values_are_stored_if_training_reached_them(trains_a_copy):
    def train(activation):
        _, layer = activation(), activation()
        (copy.deepcopy(layer) if trains_a_copy else layer).alpha.data.fill_(2)
        return 1

    trained = {"activation1": {"alpha": [0.25]}, "activation2": {"alpha": [2]}}
    assert call(train, activation="prelu").learned == ({} if trains_a_copy else trained)


@pytest.mark.parametrize("misuse", [torch.nn.Sequential, {"relu": 1}.__getitem__])
def test_a_maker_that_is_used_as_a_layer_or_a_name_is_one_clear_message(misuse):
    with pytest.raises(NonlinError, match=r"write activation\(\)"):
        call(lambda activation: misuse(activation))


def descend(activation, seed, lr=1e-2, steps=20):
    """Fits w*f(1) = 1. An activation ten times as large needs a rate a hundredth as large."""
    size = activation()(torch.ones(1)).item()
    weight = 0.0
    for _ in range(steps):
        weight -= lr * 2 * size * (weight * size - 1)
    error = abs(weight * size - 1) + (0.02 if size > 5 else 0.04)
    return {"val": error, "test": error + 0.002 * random.random() * size**0.2}


def test_the_verdict_is_right_when_the_best_rates_differ_a_hundredfold():
    untuned = nonlin.compare(["relu", "10*x"], experiment=descend, lr=0.1, **QUICK)
    assert untuned.verdicts["10*x"].outcome != "better"
    results = nonlin.compare(["relu", "10*x"], experiment=descend, **QUICK)
    rates = {record.label: record.trial.arguments["lr"] for record in results.records}
    assert rates == {"relu": 0.32, "10*x": 0.0032}
    assert results.verdicts["10*x"].outcome == "better"
    frame = results.to_dataframe()
    assert (set(frame.metric), len(frame), frame.test_score.max() < 0.05) == ({"loss"}, 10, True)


def noisy(activation, seed, lr=0.1, shape=(1, 2), scale=1.0):
    gain = activation()(torch.tensor(-1.0)).item()
    if shape != (1, 2) or (seed == 1 and gain < -0.5):
        raise ValueError("my own bug")
    return scale * (10 + gain + np.random.default_rng([seed, int(-1e3 * gain)]).normal(0, 0.2))


def test_arguments_make_a_grid_and_an_exception_fails_its_trial_alone():
    results = nonlin.compare(
        ["relu", "elu"], experiment=noisy, seeds=3, scale=[1.0, 2.0], shape=(1, 2), **QUICK
    )
    assert list(results.settings()) == ["noisy, scale=1.0", "noisy, scale=2.0"]
    assert [(r.label, r.trial.seed) for r in results.failed] == [("elu", 1)] * 2
    assert {(r.tuned, r.trial.arguments["lr"]) for r in results.records} == {((), 0.1)}


def test_a_script_that_always_fails_stops_the_study_and_names_its_line():
    with pytest.raises(NonlinError, match=r"first 3 .* line \d+ of .*test_experiments.py with Val"):
        nonlin.compare(["relu", "elu"], experiment=noisy, shape=(0,), **QUICK)
    assert len(nonlin.load("out").failed) == 3


@pytest.mark.heavy
def test_automatic_seeds_give_the_same_verdicts_on_any_number_of_workers():
    def study(**changes):
        return nonlin.compare(["relu", "silu", "gelu"], experiment=noisy, **QUICK | changes)

    first_look = study()
    resumed, parallel = study(seeds="auto"), study(seeds="auto", workers=3, out="other")
    assert resumed.verdicts == parallel.verdicts != first_look.verdicts
    assert resumed.reused == len(first_look.records + first_look.tuning)
    assert resumed.verdicts == nonlin.load("out").verdicts
    assert max(verdict.seeds for verdict in study(max_seeds=7).verdicts.values()) == 7


@pytest.mark.heavy
def test_a_change_in_a_file_that_it_reads_trains_it_again():
    def train(activation):
        activation()
        return float(Path("data.txt").read_text())

    found = []
    for content in ("1", "1", "2"):
        Path("data.txt").write_text(content)
        results = nonlin.compare(["relu", "gelu"], experiment=train, seeds=1, **QUICK)
        found.append((results.reused, results.records[0].outcome.test_loss))
    assert found == [(0, 1), (2, 1), (0, 2)]
    assert "exactly the same" in results.notes[0]


def test_an_experiment_that_never_uses_the_activation_stops_the_study():
    with pytest.raises(NonlinError, match="never uses the activation"):
        nonlin.compare(["relu", "gelu"], experiment=lambda activation, seed: seed, **QUICK)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": None}, "Say what the scores are"),
        ({"metric": "wobble"}, "better="),
        ({"step": 3}, "Did you mean 'steps'"),
        ({"seed": 3}, "gives seed"),
        ({"steps": np.eye(2)}, "functools.partial"),
        ({"experiment": lambda activation, width: 0}, "width"),
        ({"experiment": 3}, "a function, not int"),
    ],
)
def test_a_mistake_is_found_before_any_trial(settings, message):
    with pytest.raises(NonlinError, match=message):
        nonlin.compare(["relu"], **{"experiment": descend, **QUICK, **settings})
    assert not Path("out").exists()
