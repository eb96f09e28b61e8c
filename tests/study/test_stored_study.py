"""A study as release 0.1 stored it. Never regenerate it: every later release must open it."""

from pathlib import Path

import pytest
import torch

import nonlin

STUDY = Path(__file__).with_name("format-1")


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
