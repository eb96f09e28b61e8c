"""Studies as release 0.1 stored them. Never regenerate them: every release must open them."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from study_parts import stored_files

import nonlin
from nonlin.study import migration

STUDY = Path(__file__).with_name("format-1")
BUILT_IN = Path(__file__).with_name("format-1-built-in")
SETTINGS = {"data": "digits", "engine": "reference", "workers": 1, "progress": False}


def test_it_opens_whole():
    results = nonlin.load(STUDY)
    assert (results.notes, results.pending) == ((), ())
    assert (results.labels, len(results.tuning)) == (("relu", "prelu", "Wild"), 6)
    statuses = [record.outcome.status for record in results.records]
    assert statuses == ["ok", "ok", "diverged"] * 2
    prelu = results.records[1].outcome
    assert prelu.test_accuracy == 314 / 359
    assert prelu.learned == {"2": {"alpha": [pytest.approx(0.649193)]}}
    assert results.verdicts["prelu"].difference == pytest.approx(44 / 359)


def test_its_kept_model_still_predicts_the_same():
    results = nonlin.load(STUDY)
    model = results.load_model("prelu", model=f"{STUDY / 'small.py'}:build")
    predicted = model(torch.tensor(nonlin.load_data("digits").test.images)).argmax(1)
    assert predicted.tolist() == results.records[1].outcome.predictions.tolist()


def test_every_stored_number_is_still_there():
    results = nonlin.load(STUDY, everything=True)
    found = {
        (r.label, r.trial.seed, r.trial.recipe.lr): r for r in results.records + results.tuning
    }
    for path in (STUDY / "trials").iterdir():
        old = json.loads(path.read_bytes())["content"]
        new = found.pop((old["label"], old["trial"]["seed"], old["trial"]["recipe"]["lr"])).outcome
        for before, after in zip(old["outcome"].pop("epochs"), new.epochs, strict=True):
            assert list(before.pop("layers")) == [layer.model_dump() for layer in after.layers]
            assert before == {name: getattr(after, name) for name in before}
        whole = new.model_dump(mode="json")
        assert old["outcome"] == {
            k: whole[k] if k in whole else getattr(new, k) for k in old["outcome"]
        }
    assert not found


def test_a_study_goes_on_and_trains_again_only_what_may_be_stale(tmp_path):
    folder = shutil.copytree(BUILT_IN, tmp_path / "study")
    before, files = nonlin.load(folder), stored_files(folder)
    assert before.verdicts["x*tanh(x)"].margin == 0.02
    results = nonlin.compare(
        before.labels, out=folder, seeds=2, subset=200, epochs=1, lr=0.003, **SETTINGS
    )
    assert (results.reused, len(results.records)) == (2, 6)  # A typed formula had diverged.
    assert [r.outcome.train_seconds for r in results.records[:2]] == [
        r.outcome.train_seconds for r in before.records[:2]
    ]
    assert len(files.items() & stored_files(folder).items()) == 2
    assert len(nonlin.load(folder, everything=True).records) == 6

    again = nonlin.compare(
        ["relu"], seeds=1, subset=200, epochs=1, lr=0.003, out=tmp_path, **SETTINGS
    )
    assert again.records[0].outcome.test_loss == pytest.approx(before.records[0].outcome.test_loss)


def test_a_name_whose_definition_has_changed_is_not_reused(monkeypatch):
    today = nonlin.load(BUILT_IN).records[0].trial
    assert today.formula == nonlin.get("relu").fingerprint
    monkeypatch.setattr(migration, "_unchanged_names", lambda: {"relu": False})
    monkeypatch.setattr(migration, "_formula", migration._formula.__wrapped__)
    assert nonlin.load(BUILT_IN).records[0].trial.key != today.key


def test_every_name_of_format_1_still_means_the_same():
    """If one was changed on purpose, excuse it here: its old trials are then trained again."""
    assert [name for name, same in migration._unchanged_names().items() if not same] == []
