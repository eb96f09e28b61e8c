import math

import numpy as np
import pytest
from scipy import stats

from nonlin.stats import Standing, estimate, is_collapsed, sampling_error, standings


def test_estimate_is_the_t_interval():
    sample = [0.93, 0.95, 0.99, 0.91]
    expected = stats.ttest_1samp(sample, 0).confidence_interval()
    assert estimate(sample).interval == pytest.approx(tuple(expected))
    assert math.isnan(estimate([]).mean)
    assert estimate([3.0]).error == math.inf


def test_sampling_error_of_one_run_is_the_binomial_one():
    correct = (np.arange(10_000) < 6700).astype(float)
    assert sampling_error(correct) == pytest.approx(1.96 * math.sqrt(0.67 * 0.33 / 1e4), rel=1e-3)


def test_collapse_is_told_from_weak_learning():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 10, 10_000)
    guesses = rng.integers(0, 10, 10_000)
    assert is_collapsed(np.full_like(labels, 3), labels)
    assert is_collapsed(guesses, labels)
    assert not is_collapsed(np.where(rng.random(10_000) < 0.03, labels, guesses), labels)


def test_collapse_on_unbalanced_and_tiny_test_sets():
    lopsided = np.array([0] * 95 + [1] * 5)
    assert is_collapsed(np.zeros_like(lopsided), lopsided)
    assert not is_collapsed(np.array([0] * 97 + [1] * 3), lopsided)
    tiny = np.array([0, 0, 1, 1])
    assert not is_collapsed(tiny, tiny)


def test_standings_average_ranks_and_share_ties():
    table = standings({"a": [0.1, 0.1 + 0.2, 0.5], "b": [0.9, 0.3, 0.6], "c": [0.5, 0.2, 0.7]})
    assert list(table) == ["b", "c", "a"]
    assert table["b"] == Standing(1.5, 2)
    assert table["a"] == Standing(2.5, 1)
