import doctest
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import nonlin
from nonlin import NonlinError, judge

RELU = [0.6695, 0.6587, 0.6857, 0.6731]
SPLINE = [0.6693, 0.6658, 0.6784, 0.6863]


def shifted(by):
    return list(np.add(RELU, by))


def test_the_docstring_example():
    assert doctest.testmod(nonlin.stats.scores) == (0, 2)


def test_two_way_study_is_the_paired_t_test():
    verdict = judge({"relu": RELU, "spline": SPLINE})["spline"]
    reference = stats.ttest_rel(SPLINE, RELU)
    assert verdict.p_value == pytest.approx(reference.pvalue)
    assert verdict.interval == pytest.approx(tuple(reference.confidence_interval()))
    assert verdict.difference == pytest.approx(0.0032)
    assert (verdict.outcome, verdict.seeds, verdict.margin) == ("undecided", 4, 0.005)


def test_interval_and_p_value_are_both_corrected():
    mine = shifted([0.02, 0.03, 0.01, 0.025])
    verdict = judge({"relu": RELU, "mine": mine, "b": SPLINE, "c": SPLINE})["mine"]
    reference = stats.ttest_rel(mine, RELU)
    assert verdict.p_value == pytest.approx(3 * reference.pvalue)
    assert verdict.interval == pytest.approx(tuple(reference.confidence_interval(1 - 0.05 / 3)))
    assert judge({"relu": RELU, "mine": mine}, comparisons=3)["mine"] == verdict


@pytest.mark.parametrize(
    ("gains", "outcome"),
    [
        ([0.02, 0.021, 0.019, 0.022], "better"),
        ([-0.02, -0.021, -0.019, -0.022], "worse"),
        ([0.001, -0.001, 0.0005, -0.0004], "equivalent"),
        ([0.0010, 0.0011, 0.0009, 0.0012], "better"),  # Inside the margin too.
        ([-0.0010, -0.0011, -0.0009, -0.0012], "worse"),
        ([0.02, -0.02, 0.01, 0.0], "undecided"),
    ],
)
def test_outcomes_in_fractions_and_in_percent(gains, outcome):
    fractions = judge({"relu": RELU, "mine": shifted(gains)})["mine"]
    percent = judge({"relu": np.multiply(RELU, 100), "mine": np.multiply(shifted(gains), 100)})
    assert fractions.outcome == percent["mine"].outcome == outcome
    assert percent["mine"].difference == pytest.approx(100 * fractions.difference)
    assert (fractions.seeds_needed > 0) == (outcome == "undecided")


@given(st.integers(0, 2**32), st.integers(1, 8), st.integers(2, 6), st.sampled_from([1, 10, 100]))
def test_outcome_interval_and_p_value_never_disagree(seed, seeds, names, spread):
    rng = np.random.default_rng(seed)
    table = 0.5 + (rng.integers(-spread, spread + 1, (names, seeds)) * 1e-4)
    table += rng.choice([0, 0.001, 0.02], (names, 1))
    for verdict in judge({str(i): row for i, row in enumerate(table)}).values():
        low, high = verdict.interval
        assert (verdict.outcome == "better") == (low > 0)
        assert (verdict.outcome == "worse") == (high < 0)
        assert (verdict.outcome == "equivalent") == (-0.005 <= low <= 0 <= high <= 0.005)
        assert (verdict.p_value < 0.05) == (low > 0 or high < 0)


@pytest.mark.parametrize(
    "scores",
    [
        {"relu": [0.1], "mine": [0.9]},
        {"relu": [0.9] * 5, "mine": [0.9] * 5},
        {"relu": [0.9] * 5, "mine": [0.95] * 5},
        {"relu": [0.90, 0.91, 0.93], "mine": [0.91, 0.92, 0.94]},
        {"relu": np.float32([0.90, 0.91, 0.93]), "mine": np.float32([0.91, 0.92, 0.94])},
        {"relu": np.float32([90.1, 91.2, 63.3]), "mine": np.float32([90.2, 91.3, 63.4])},
    ],
)
def test_one_seed_or_no_spread_decides_nothing(scores):
    verdict = judge(scores)["mine"]
    assert (verdict.outcome, verdict.p_value, verdict.has_spread) == ("undecided", 1, False)
    assert verdict.interval == (-math.inf, math.inf)
    assert verdict.seeds_needed >= 1


def test_the_baseline_is_relu_else_the_first():
    assert list(judge({"a": SPLINE, "ReLU": RELU})) == ["a"]
    assert list(judge({"a": SPLINE, "b": RELU})) == ["b"]
    assert list(judge({"a": SPLINE, "relu": RELU}, baseline="a")) == ["relu"]


def test_mappings_and_data_frames_pair_by_seed():
    expected = judge({"relu": RELU, "mine": SPLINE})
    backwards = dict(reversed(list(enumerate(SPLINE)))) | {9: 0.99}
    keyed = judge({"relu": dict(enumerate(RELU)), "mine": backwards})
    assert keyed["mine"].interval == pytest.approx(expected["mine"].interval)
    assert judge(pd.DataFrame({"relu": RELU, "mine": SPLINE})) == expected


def test_a_diverged_run_scores_chance():
    diverged = judge({"relu": RELU, "mine": [*SPLINE[:3], math.nan]}, chance=0.1)
    assert diverged == judge({"relu": RELU, "mine": [*SPLINE[:3], 0.1]})


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ([RELU, SPLINE], {}, "mapping"),
        ({"relu": RELU}, {}, "at least one other"),
        ({"relu": RELU, "mine": SPLINE[:3]}, {}, "'mine' has 3"),
        ({"relu": [], "mine": []}, {}, "no seed in common"),
        ({"relu": {0: 0.5}, "mine": {1: 0.5}}, {}, "no seed in common"),
        ({"relu": 0.5, "mine": 0.6}, {}, "one for each seed"),
        ({"relu": "11", "mine": "12"}, {}, "must be numbers"),
        ({"relu": [0.5], "mine": [None]}, {}, "must be numbers"),
        ({"relu": [0.5], "mine": [math.nan]}, {}, "chance="),
        ({"relu": [0.5], "mine": [math.inf]}, {}, "accuracies"),
        ({"relu": [0.5], "mine": [-0.2]}, {}, "accuracies"),
        ({"relu": [0.67], "mine": [68.0]}, {}, "look like percentages"),
        ({"relu": RELU, "mine": SPLINE}, {"baseline": "rleu"}, "Did you mean 'relu'"),
        ({"relu": RELU, "mine": SPLINE}, {"margin": 0.5}, "half a point is 0.005"),
        ({"relu": RELU, "mine": SPLINE}, {"margin": math.nan}, "margin"),
        ({"relu": RELU, "mine": SPLINE}, {"confidence": 95}, "confidence"),
        ({"relu": RELU, "mine": SPLINE}, {"comparisons": 0}, "comparisons"),
    ],
)
def test_bad_input_names_its_cause(scores, options, message):
    with pytest.raises(NonlinError, match=message):
        judge(scores, **options)
