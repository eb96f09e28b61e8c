import doctest
import math
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nonlin
from nonlin import NonlinError
from nonlin.scores import judging

judge = partial(nonlin.judge, metric="accuracy")

RELU = [0.6695, 0.6587, 0.6857, 0.6731]
SPLINE = [0.6693, 0.6658, 0.6784, 0.6863]


def shifted(by):
    return list(np.add(RELU, by))


def test_the_docstring_example():
    assert doctest.testmod(judging) == (0, 3)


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
        ({"relu": [], "mine": []}, {}, "has no score"),
        ({"relu": 0.5, "mine": 0.6}, {}, "one for each seed"),
        ({"relu": "11", "mine": "12"}, {}, "must be numbers"),
        ({"relu": [0.5], "mine": [None]}, {}, "'mine' has no score"),
        ({"relu": [0.5], "mine": [[0.5]]}, {}, "must be numbers"),
        ({"relu": [0.5], "mine": [math.nan]}, {}, "give None.*chance="),
        ({"relu": [0.5], "mine": [math.nan]}, {"chance": 10}, "cannot score 10"),
        ({"relu": [0.5], "mine": [150]}, {}, "name another metric"),
        ({"relu": [0.5], "mine": [-0.2]}, {}, "name another metric"),
        ({"relu": [0.67], "mine": [68.0]}, {}, "look like percentages"),
        ({"relu": RELU, "mine": SPLINE}, {"baseline": "rleu"}, "Did you mean 'relu'"),
        ({"relu": RELU, "mine": SPLINE}, {"margin": 0.5}, "half a point is 0.005"),
        ({"relu": RELU, "mine": SPLINE}, {"margin": math.nan}, "margin"),
        ({"relu": RELU, "mine": SPLINE}, {"confidence": 95}, "confidence"),
        ({"relu": RELU, "mine": SPLINE}, {"comparisons": 0}, "comparisons"),
        ({"relu": RELU, "mine": SPLINE}, {"metric": "mse", "margin": 5}, 'as "5%"'),
        ({"relu": RELU, "mine": SPLINE}, {"margin": "wide"}, "margin is a number"),
        ({"relu": RELU, "mine": SPLINE}, {"better": "lower"}, "higher is better"),
        ({"relu": ["diverged"], "mine": ["failed"]}, {}, "No run has a score"),
        ({"relu": RELU, "mine": SPLINE}, {"chance": "10%"}, "chance must be a number"),
        ({"relu": ["failed"], "mine": [0.5]}, {}, "No verdict is possible"),
        (dict.fromkeys(range(2001), (0.5,)), {}, "limits are"),
    ],
)
def test_bad_input_names_its_cause(scores, options, message):
    with pytest.raises(NonlinError, match=message):
        judge(scores, **options)


PERPLEXITIES = {"relu": [24.1, 24.3, 24.0], "mine": [22.0, 22.3, 22.1]}


def test_the_direction_is_never_guessed():
    with pytest.raises(NonlinError, match=r'add metric="accuracy".*better="lower"'):
        nonlin.judge(PERPLEXITIES)
    for said in ({"metric": "perplexity"}, {"better": "lower"}, {"metric": "x", "better": "lower"}):
        verdict = nonlin.judge(PERPLEXITIES, **said)["mine"]
        assert (verdict.outcome, verdict.difference) == ("better", pytest.approx(-2, abs=0.01))


@pytest.mark.parametrize("said", [{"metric": "mse"}, {"metric": "loss"}, {"better": "lower"}])
def test_small_errors_get_a_small_margin(said):
    relu = np.array([0.00121, 0.00095, 0.00110, 0.00132, 0.00102])
    assert nonlin.judge({"relu": relu, "mine": relu[::-1] / 6}, **said)["mine"].outcome == "better"
    noisy = {"relu": relu, "mine": relu * [0.1, 1.5, 0.2, 1.1, 0.3]}
    assert nonlin.judge(noisy, **said)["mine"].outcome == "undecided"


def test_a_margin_is_in_the_unit_of_the_scores_or_a_ratio():
    plain = nonlin.judge(PERPLEXITIES, metric="perplexity", margin=0.5)["mine"]
    assert (plain.margin, plain.ratio) == (0.5, None)
    ratio = nonlin.judge(PERPLEXITIES, better="lower", margin="5%")["mine"]
    assert ratio.margin == pytest.approx(0.05 * stats.gmean(PERPLEXITIES["relu"]))


def test_scores_may_be_negative_or_large():
    rewards = {"relu": [-210.0, -190, -205, -199], "mine": [480.0, 530, 495, 510]}
    assert nonlin.judge(rewards, metric="reward")["mine"].outcome == "better"
    assert nonlin.judge(rewards, metric="loss")["mine"].outcome == "worse"


@pytest.mark.parametrize("mine", [dict(enumerate(SPLINE[:3], 10)), SPLINE[:3]])
def test_runs_that_nothing_pairs_are_judged_unpaired(mine):
    verdict = judge({"relu": RELU, "mine": mine})["mine"]
    assert not verdict.paired
    welch = stats.ttest_ind(SPLINE[:3], RELU, equal_var=False)
    assert verdict.p_value == pytest.approx(welch.pvalue)


@pytest.mark.parametrize("mine", [[*SPLINE[:3], None], pd.Series([*SPLINE[:3], math.nan])])
def test_missing_is_not_diverged(mine):
    assert judge({"relu": RELU, "mine": mine}) == judge({"relu": RELU[:3], "mine": SPLINE[:3]})


def test_series_with_a_repeated_index_keep_every_run():
    relu, mine = (pd.Series(runs, index=[0, 1, 0, 1]) for runs in (RELU, SPLINE))
    assert judge({"relu": relu, "mine": mine}) == judge({"relu": RELU, "mine": SPLINE})


def test_several_baselines_share_the_error():
    scores = {"relu": RELU, "gelu": SPLINE, "mine": shifted([0.02, 0.03, 0.01, 0.025])}
    verdicts = judge(scores, ["relu", "GELU"])
    assert list(verdicts) == [
        ("relu", "gelu"),
        ("relu", "mine"),
        ("gelu", "relu"),
        ("gelu", "mine"),
    ]
    assert verdicts["gelu", "mine"] == judge(scores, "gelu", comparisons=3)["mine"]


def test_small_percentages_are_not_taken_for_fractions():
    verdict = judge({"relu": [1.2, 1.3, 1.1], "mine": [0.8, 0.9, 0.7]}, metric="error rate")["mine"]
    assert verdict.margin == 0.5


def test_names_need_not_be_text():
    assert list(judge({0.1: RELU, 0.2: SPLINE}, baseline=0.2)) == [0.1]


def test_judging_lists_loads_neither_pytorch_nor_pandas():
    script = (
        "import sys, nonlin; nonlin.judge({'relu': [1, 2], 'b': [2, 4]}, better='higher');"
        "assert not {'torch', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
