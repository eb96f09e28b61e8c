import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from nonlin.stats import looks, metric_named
from nonlin.study import DataSummary, Environment, Outcome, Record, StoredStudy, Trial
from nonlin.study.comparison import compare

BASE = np.random.default_rng(0).normal(2, 0.05, 40)
NOISE = np.random.default_rng(1).normal(0, 0.1, (2, 40))


def comparison(scores, metric="loss", **fields):
    """Judge a study in which each score is a number, "diverged" or "failed"."""

    def record(label, seed, score):
        names = dict.fromkeys(("task", "model", "model_identity", "data", "data_fingerprint"), "")
        trial = Trial(activation=label, formula=label, recipe=None, seed=seed, **names)
        outcome = (
            Outcome(status=score)
            if isinstance(score, str)
            else Outcome(status="ok", scores={f"test_{metric}": score})
        )
        return Record(label=label, trial=trial, outcome=outcome, environment=Environment())

    records = [record(name, *run) for name, runs in scores.items() for run in enumerate(runs)]
    data = {"": DataSummary(name="", task="", metrics=(metric_named(metric),))}
    study = StoredStudy(
        folder=Path(), records=tuple(records), data=data, labels=tuple(scores), **fields
    )
    (found,) = compare(study)
    return found


def test_only_the_undecided_and_their_baselines_go_on():
    scores = {"relu": BASE, "gelu": BASE - 1 + NOISE[0], "tanh": BASE + NOISE[1]}

    def after(**seeds):
        cut = {name: runs[: seeds.get(name, 5)] for name, runs in scores.items()}
        return comparison(cut, looks=looks(12)).next_looks

    assert after() == after(relu=10, tanh=7) == {"relu": 10, "tanh": 10}
    assert after(relu=10, tanh=10) == {"relu": 12, "tanh": 12}
    assert after(relu=12, tanh=12) == {}


def test_a_failed_seed_does_not_hold_a_look_back():
    gelu = [*(BASE - 5 + NOISE[0])[:4], "failed"]
    found = comparison({"relu": BASE[:5], "gelu": gelu, "tanh": ["failed"] * 5}, looks=looks())
    assert list(found.verdicts["relu"]) == ["gelu"]
    assert (found.verdicts["relu"]["gelu"].outcome, found.next_looks) == ("better", {})


def test_later_seeds_of_others_do_not_change_a_verdict():
    first = {"relu": BASE[:5], "gelu": (BASE + NOISE[0] / 100)[:5], "tanh": (BASE + NOISE[1])[:5]}
    later = first | {"relu": BASE[:10], "tanh": [*first["tanh"], *[1e-3] * 5]}
    before, after = (comparison(s, looks=looks()).verdicts["relu"]["gelu"] for s in (first, later))
    assert before.outcome == "equivalent"
    assert after == before


def test_two_baselines_are_compared_with_each_other_once():
    scores = {"relu": BASE[:5], "gelu": (BASE + NOISE[0])[:5], "tanh": (BASE + NOISE[1])[:5]}
    found = comparison(scores, baselines=("ReLU", "gelu"))
    assert found.comparisons == 3
    assert found.verdicts["relu"]["gelu"].p_value == found.verdicts["gelu"]["relu"].p_value
    expected = stats.ttest_rel(scores["tanh"], scores["gelu"]).confidence_interval(1 - 0.05 / 3)
    assert found.verdicts["gelu"]["tanh"].interval == pytest.approx(tuple(expected))


def test_ratios_rank_by_geometric_means():
    found = comparison({"relu": [1e-2, 1e-2], "tanh": [1e-5, 1e-1]}, "relative_error")
    tanh, relu = found.ranked
    assert (tanh.label, tanh.score.mean, found.rank(relu)) == ("tanh", pytest.approx(1e-3), 2)
    assert tanh.differences_from(relu) == pytest.approx({0: math.log(1e-3), 1: math.log(10)})


def test_a_diverged_run_counts_as_the_worst_score_seen():
    found = comparison({"relu": [2.0, 2.1], "gelu": [1.9, "diverged"], "tanh": [2.5, 2.4]})
    assert found.contenders[1].scores == {0: 1.9, 1: 2.5}
    assert found.verdicts["relu"]["gelu"].difference == pytest.approx(0.15)
