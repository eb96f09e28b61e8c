import doctest
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nonlin import NonlinError
from nonlin.stats import judge_pair, looks, metric_named, sequential

BASE = np.random.default_rng(0).normal(0.67, 0.01, 50)
NOISE = np.random.default_rng(1).normal(0, 0.01, 50)


def verdict(own, base, metric="accuracy", comparisons=1, **options):
    own, base = (x if isinstance(x, dict) else dict(enumerate(x)) for x in (own, base))
    return judge_pair(
        own, base, metric_named(metric), baseline="relu", comparisons=comparisons, **options
    )


def test_the_outcome_follows_the_direction_and_the_difference_does_not():
    higher, lower = (verdict(BASE + 0.05 + NOISE, BASE, name) for name in ("accuracy", "rmse"))
    assert (higher.outcome, lower.outcome) == ("better", "worse")
    assert higher.interval == lower.interval
    assert higher.ratio is None


def test_ratios_are_the_t_test_on_logarithms():
    own, base = [0.0009, 0.0014, 0.0011, 0.0012], [0.011, 0.043, 0.02, 0.017]
    found = verdict(own, base, "relative_error")
    reference = stats.ttest_rel(np.log(own), np.log(base))
    assert found.outcome == "better"
    assert found.p_value == pytest.approx(reference.pvalue)
    assert found.ratio == pytest.approx(stats.gmean(own) / stats.gmean(base))
    assert found.ratio_interval == pytest.approx(tuple(np.exp(reference.confidence_interval())))
    assert found.difference == pytest.approx(stats.gmean(own) - stats.gmean(base))


def test_a_ratio_of_two_wild_seeds_does_not_overflow():
    found = verdict([1e-30, 1e30], [1, 2], "mse", comparisons=1000)
    assert (found.outcome, found.ratio_interval) == ("undecided", (0, math.inf))


@pytest.mark.parametrize("first_seed", [6, 100])
def test_runs_that_seeds_do_not_pair_get_welchs_test(first_seed):
    own = BASE[20:24] + 3 * NOISE[:4]
    found = verdict(dict(enumerate(own, first_seed)), BASE[:7])
    reference = stats.ttest_ind(own, BASE[:7], equal_var=False)
    assert (found.paired, found.seeds) == (False, 4)
    assert found.p_value == pytest.approx(reference.pvalue)
    assert found.interval == pytest.approx(tuple(reference.confidence_interval()))


@given(
    st.integers(0, 2**32),
    st.integers(1, 12),
    st.sampled_from([0, 1, 10, 100]),
    st.sampled_from(["accuracy", "rmse", "mse"]),
    st.sampled_from([None, looks()]),
)
def test_outcome_interval_and_p_value_never_disagree(seed, seeds, spread, name, plan):
    rng = np.random.default_rng(seed)
    shared = 0.5 + rng.integers(0, rng.choice([1, 50]), seeds) * 1e-4
    own = shared + rng.integers(-spread, spread + 1, seeds) * 1e-4 + rng.choice([0, 0.001, -0.02])
    found = verdict(own, shared, name, comparisons=3, looks=plan)
    low, high = found.interval
    gain, loss = (low > 0, high < 0) if name == "accuracy" else (high < 0, low > 0)
    assert (found.outcome == "better", found.outcome == "worse") == (gain, loss)
    assert (found.p_value < 0.05) == (gain or loss)
    assert (found.seeds_needed > 0) == (found.outcome == "undecided")
    if found.outcome == "equivalent":
        assert -found.margin <= low <= 0 <= high <= found.margin


@pytest.mark.parametrize("plan", [None, looks()])
@pytest.mark.parametrize("seeds", [5, 50])
@pytest.mark.parametrize("metric", ["accuracy", "loss", "relative_error"])
def test_two_spellings_of_one_function_are_equivalent(metric, seeds, plan):
    found = verdict(BASE[:seeds], BASE[:seeds], metric, comparisons=9, looks=plan)
    assert (found.outcome, found.difference, found.interval) == ("equivalent", 0, (0, 0))


@pytest.mark.parametrize(("own", "outcome"), [(0.9, "equivalent"), (0.95, "better")])
def test_scores_that_never_vary_need_as_many_seeds_as_the_sign_test(own, outcome):
    five, six = (verdict([own] * seeds, [0.9] * seeds) for seeds in (5, 6))
    assert (five.outcome, five.seeds_needed, six.outcome) == ("undecided", 1, outcome)
    assert six.p_value == (stats.binomtest(6, 6).pvalue if own > 0.9 else 1)


def test_one_constant_difference_decides_sooner_the_finer_the_scores_are():
    fine = verdict(BASE[:5] + 0.05, BASE[:5], comparisons=9, looks=looks())
    right = np.array([350, 351, 349, 352, 350] * 2)
    coarse = verdict((right + 1) / 360, right / 360, comparisons=9, looks=looks())
    assert (fine.outcome, fine.seeds, coarse.outcome, coarse.seeds) == ("better", 5, "better", 10)


def test_a_run_that_diverged_on_one_side_only_rules_out_equivalence():
    base = 2 + NOISE[:10] / 100
    assert verdict([*base[:9], base[9]], base, "loss").outcome == "equivalent"
    assert verdict([*base[:9], math.nan], base, "loss").outcome == "undecided"
    assert verdict([math.inf] * 10, base, "loss").outcome == "worse"
    assert verdict([math.nan] * 10, [math.nan] * 10, "mse").outcome == "equivalent"


def test_looks_are_cut_at_a_cap():
    assert doctest.testmod(sequential) == (0, 2)
    assert looks() == looks(40) == looks(100) == (5, 10, 20, 40)
    assert (looks(10), looks(3)) == ((5, 10), (3,))
    with pytest.raises(NonlinError, match="two seeds"):
        looks(1)


@pytest.mark.parametrize("cap", [5, 12, None])
def test_a_look_gets_a_quarter_of_the_error_whatever_the_cap(cap):
    own = BASE[:5] + NOISE[:5]
    expected = stats.ttest_rel(own, BASE[:5]).confidence_interval(1 - 0.05 / 4 / 3)
    found = verdict(own, BASE[:5], comparisons=3, looks=looks(cap))
    assert found.interval == pytest.approx(tuple(expected))
    assert found.next_look == (None if cap == 5 else 10)


def test_the_first_look_that_decides_stands_whatever_follows():
    own = BASE + NOISE / 10 + np.where(np.arange(50) < 5, 0.02, -0.5)
    found = verdict(own, BASE, looks=looks())
    assert found == verdict(own[:5], BASE[:5], looks=looks())
    assert (found.outcome, found.seeds, found.next_look) == ("better", 5, None)


def test_there_is_no_look_between_looks():
    own = BASE + 0.02 + np.array([0.02, -0.02, 0.01, -0.01] + [0] * 46)
    assert verdict(own[:9], BASE[:9], comparisons=4).outcome == "better"
    first = verdict(own[:5], BASE[:5], looks=looks())
    assert (first.outcome, first.next_look) == ("undecided", 10)
    assert first.seeds + first.seeds_needed in looks()
    assert verdict(own[:9], BASE, looks=looks()) == first


def test_a_look_waits_for_a_running_seed_but_not_for_a_failed_one():
    own = {seed: BASE[seed] + 0.1 + NOISE[seed] / 10 for seed in (0, 1, 3, 4, 5)}
    waiting = verdict(own, BASE, looks=looks())
    assert (waiting.outcome, waiting.has_spread, waiting.next_look) == ("undecided", False, 5)
    done = verdict(own, BASE, looks=looks(), failed=[2])
    assert (done.outcome, done.seeds) == ("better", 4)


@pytest.mark.parametrize("huge", [1e12, 1e200])
def test_one_huge_score_hides_no_other_difference_and_does_not_overflow(huge):
    own, base = [*(BASE[:19] + 0.1 + NOISE[:19]), huge], [*BASE[:19], huge]
    assert verdict(own, base, "psnr").outcome == "better"
    assert verdict(own, BASE[:20], "psnr").p_value == pytest.approx(2 * stats.t.sf(1, 19))
