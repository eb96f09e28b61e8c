"""What every task must do. A new task needs only a row in `DATA`."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from trials import few_digits, make_trial, run, task_for

from nonlin.data import Split, load_data
from nonlin.study import Outcome
from nonlin.tasks import TASKS, load_task_data
from nonlin.training.kept import load_model


def rows(_):
    x = np.random.default_rng(0).normal(size=(300, 3))
    return load_data((x, 1000 + 50 * x[:, 0] - 20 * x[:, 1] ** 2))


def text(folder):
    words = np.random.default_rng(0).choice(["the", "quick", "brown", "fox", "jumps"], 1500)
    (folder / "words.txt").write_text(" ".join(words))
    return load_data(folder / "words.txt")


SMALL = "mlp(depth=2, width=32)"
DATA = {
    "classification": (lambda _: few_digits(), SMALL, {"lr": 0.01}),
    "regression": (rows, SMALL, {"lr": 0.01}),
    "text": (text, "gpt(depth=1, width=16, heads=2, context=8)", {"lr": 0.02}),
    "field": (
        lambda _: load_data(task="field", image_size=24),
        SMALL,
        {"frequency": 3, "lr": 0.01},
    ),
    "pde": (lambda _: load_task_data("burgers"), SMALL, {"frequency": 2, "batch_size": 128}),
}


class Case:
    def __init__(self, name, folder):
        load, self.model, changes = DATA[name]
        self.data = load(folder)
        self.task = task_for(self.data, self.model)
        self.recipe = self.task.recipe().with_values(steps=80, **changes)
        self.task.check(self.recipe)
        self.kept = folder / "kept"
        self.outcome = self.run(weights=self.kept)

    def run(
        self, activation="gelu", data=None, steps=80, engine="reference", settings=(), **options
    ):
        recipe, settings = (
            self.recipe.with_values(steps=steps),
            {"engine": engine, **dict(settings)},
        )
        return run(
            activation, self.model, recipe, data=data or self.data, settings=settings, **options
        )

    def load(self, path):
        return load_model(make_trial("gelu", self.model, self.recipe, task=self.task.name), path)


@pytest.fixture(scope="module", params=DATA)
def case(request, tmp_path_factory):
    return Case(request.param, tmp_path_factory.mktemp("task"))


def test_every_task_is_covered():
    assert DATA.keys() == TASKS.keys()


def test_it_measures_its_metrics_and_learns_more_than_a_diverged_run(case):
    metric, *others = case.task.metrics()
    score = case.outcome.scores[f"test_{metric.name}"]
    assert (
        metric.margin > 0
        and metric.badness(score) < metric.badness(metric.diverged) - 2 * metric.margin
    )
    assert {f"{s}_{m.name}" for s in ("val", "test") for m in others} <= case.outcome.scores.keys()
    assert case.outcome.epochs[-1].train_loss < case.outcome.epochs[0].train_loss
    assert all(layer.gradient > 0 for layer in case.outcome.epochs[-1].layers)
    assert case.outcome.epochs[-1].layers and case.outcome.latency_ms > 0


def test_its_results_and_summary_survive_json(case):
    stored = Outcome.model_validate_json(case.outcome.model_dump_json())
    assert stored.without_timings() == case.outcome.without_timings()
    summary = case.task.summary()
    assert type(summary).model_validate_json(summary.model_dump_json()) == summary
    assert (summary.picture is None) == (case.outcome.picture is None)


def test_its_kept_model_gives_the_stored_scores(case):
    with torch.no_grad():
        scores = case.task.evaluate(case.load(case.kept), "test").scores
    assert scores == pytest.approx({k: case.outcome.scores[f"test_{k}"] for k in scores}, rel=1e-4)


def test_it_resumes_bit_for_bit(case, tmp_path):
    def stop(share):
        if share > 0.45:
            raise KeyboardInterrupt

    saving = {"checkpoint": tmp_path / "checkpoint", "checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        case.run(**saving, on_progress=stop)
    shares = []
    resumed = case.run(**saving, on_progress=shares.append)
    assert resumed.without_timings() == case.outcome.without_timings()
    assert len(shares) == 48


def test_the_engines_agree(case):
    fast, reference = (case.run(steps=10, engine=name).scores for name in ("fast", "reference"))
    assert fast == pytest.approx(reference, rel=1e-3)


def test_a_gate_trains(case):
    assert case.run("silu", steps=10, settings={"gated": True}).status == "ok"


def test_a_divergence_is_an_outcome(case):
    assert case.run("log(x)", steps=10).status == "diverged"


def test_tuning_sees_no_test_data(case, monkeypatch):
    evaluate, splits = type(case.task).evaluate, set()

    def watched(task, model, split):
        splits.add(split)
        return evaluate(task, model, split)

    monkeypatch.setattr(type(case.task), "evaluate", watched)
    outcome = case.run(steps=3, settings={"tuning": True})
    assert (splits, outcome.picture) == ({"val"}, None)
    assert {name.split("_")[0] for name in outcome.scores} == {"val"}


def test_changing_the_test_data_changes_no_trained_weight(case, tmp_path):
    if case.task.name == "pde":
        pytest.skip("it has no stored examples")
    if case.task.name == "text":
        text = (case.kept.parent / "words.txt").read_text()
        (tmp_path / "other.txt").write_text(text[:-500] + text[:-501:-1])
        altered = load_data(tmp_path / "other.txt")
    else:
        test = case.data.test
        altered = replace(case.data, test=Split(test.inputs[::-1].copy(), test.targets))
    outcome = case.run(data=altered, weights=tmp_path / "other")
    first, second = (case.load(path).state_dict() for path in (case.kept, tmp_path / "other"))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert outcome.val_loss == case.outcome.val_loss
    assert not math.isclose(outcome.test_loss, case.outcome.test_loss)
