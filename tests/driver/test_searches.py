"""Searches on real workers."""

from pathlib import Path

import pytest
import torch

import nonlin
from nonlin import NonlinError, report
from nonlin.cli.main import main

QUICK = {"metric": "loss", "workers": 1, "engine": "reference", "progress": False, "out": "out"}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit_tanh(activation, steps=8):
    x = torch.linspace(-2, 2, 21)
    y = activation()(x)
    if y.max() > 3:
        raise ValueError("This one is too steep.")
    loss = (y - torch.tanh(x)).square().mean() + 1 / steps
    return {"val": loss, "test": loss * (1 + 0.01 * torch.rand(()))}


def test_a_search_of_an_experiment_is_stored_and_loaded(monkeypatch):
    monkeypatch.setattr(report, "write", report.write_csv)  # Charts are slow, and tested elsewhere.
    settings = {"experiment": fit_tanh, "baseline": ["relu", torch.nn.SiLU], "seeds": 3, **QUICK}
    found = nonlin.search(trials=12, finalists=1, **settings)
    assert found.best == found.winner == nonlin.get("tanh")
    assert found.verdicts_against("SiLU")["tanh"].outcome == "better"
    tried = {one.formula: one for one in found.candidates}
    assert tried["tanh"].scores[:2] == pytest.approx((1 / 4, 1 / 8))
    assert (tried["relu2"].scores, tried["relu2"].error) == (
        (None,),
        "ValueError: This one is too steep.",
    )
    assert not found.failed

    for everything in (False, True):
        loaded = nonlin.load("out", everything=everything)
        assert (loaded.best, loaded.candidates) == (found.best, found.candidates)
    assert "The search found" in found._repr_html_()
    assert Path("out/candidates.csv").exists()


@pytest.mark.heavy
def test_a_search_does_not_choose_by_test_scores():
    with pytest.raises(NonlinError, match="gives no validation score"):
        nonlin.search(experiment=lambda activation: (activation(), 1.0)[1], **QUICK)


@pytest.mark.heavy
def test_the_command_searches_a_task_and_a_later_study_takes_over_its_folder(capsys):
    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(list(words))
        assert stop.value.code == 0
        return capsys.readouterr()

    task = ["--data", "digits", "--model", "mlp(depth=1, width=16)", "--epochs", "2"]
    task += ["--no-tune", "--seeds", "2", "--workers", "1"]
    command = ["search", "-tanh(x)", "--trials", "6", "--finalists", "1", *task]
    first, again = run(*command), run(*command)
    assert "Best so far" in first.err and "Score against simplicity" in first.out
    assert "Trained 0 trials" in again.err and again.out == first.out

    folder = "runs/search-mlp-digits"
    assert run("report", folder, "--all", "--export", "markdown,svg")
    assert {"front.md", "front.svg"} <= {path.name for path in Path(folder, "export").iterdir()}
    assert "Trained 0 trials" in run("compare", "relu", "gelu", *task, "--out", folder).err
    assert not Path(folder, "candidates.csv").exists() and nonlin.load(folder).search is None
