"""The error rates that the verdicts promise, in seeded simulated studies. `-s` prints them."""

import numpy as np
import pytest

from nonlin.stats import judge_pair, looks, metric_named

ACCURACY = metric_named("accuracy")
SPREAD = 0.007
DEVIATION = SPREAD * np.sqrt(2)
"""Of a paired difference."""


def normal(rng, shape):
    return rng.normal(0, SPREAD, shape)


def skewed(rng, shape):
    return SPREAD * (1 - rng.exponential(1, shape))


def far_off(rng, shape):
    """One run in ten loses ten times the usual spread."""
    return normal(rng, shape) - 10 * SPREAD * (rng.random(shape) < 0.1)


def studies(count, gains, seeds, noise=normal, plan=None, comparisons=None, seed=0):
    """Yield verdicts on scores with a part shared by each seed and a part that is a run's own."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        shared = rng.normal(0.67, 0.01, seeds)
        table = shared + noise(rng, (1 + len(gains), seeds)) + np.array([0, *gains])[:, None]
        base, *rivals = (dict(enumerate(row)) for row in table.tolist())
        options = {"baseline": "relu", "comparisons": comparisons or len(gains), "looks": plan}
        yield [judge_pair(rival, base, ACCURACY, **options) for rival in rivals]


def false_share(found):
    return np.mean([any(v.outcome in ("better", "worse") for v in study) for study in found])


@pytest.mark.heavy
@pytest.mark.parametrize("noise", [normal, skewed, far_off])
def test_ten_equal_activations_rarely_give_a_false_finding_at_any_look(noise):
    rate = false_share(studies(2000, [0] * 9, 40, noise, looks()))
    print(f"\n{noise.__name__}: {rate:.2%} of studies name a winner or loser")
    assert 0 < rate <= 0.05


@pytest.mark.heavy
def test_ten_equal_activations_rarely_give_a_false_finding_in_a_fixed_design():
    rate = false_share(studies(4000, [0] * 9, seeds=5))
    print(f"\nfive fixed seeds: {rate:.2%} of studies name a winner or loser")
    assert 0.03 < rate <= 0.05


@pytest.mark.heavy
def test_going_on_after_a_cap_between_looks_keeps_the_promise():
    capped, resumed = (studies(4000, [0], 40, plan=plan) for plan in (looks(14), looks()))
    rate = false_share(map(list.__add__, capped, resumed))
    print(f"\ncapped, then resumed: {rate:.2%}")
    assert 0.02 < rate <= 0.05


@pytest.mark.parametrize(("size", "most_seeds"), [(1, 25), (2, 11), (4, 7)])
def test_looks_find_a_gain_among_nine_comparisons(size, most_seeds):
    found = [v for (v,) in studies(1000, [size * DEVIATION], 40, plan=looks(), comparisons=9)]
    power, seeds = np.mean([(v.outcome == "better", v.seeds) for v in found], axis=0)
    print(f"\n{size} deviations: found in {power:.1%}, with {seeds:.1f} seeds")
    assert power >= 0.95
    assert seeds <= most_seeds


def test_one_interval_covers_as_stated():
    covered = [v.interval[0] <= 0.01 <= v.interval[1] for (v,) in studies(6000, [0.01], seeds=5)]
    print(f"\none interval: {np.mean(covered):.2%}")
    assert np.mean(covered) == pytest.approx(0.95, abs=0.008)


@pytest.mark.heavy
def test_corrected_intervals_cover_all_at_once():
    gains = np.linspace(-0.02, 0.02, 9)
    covered = [
        all(v.interval[0] <= gain <= v.interval[1] for v, gain in zip(study, gains, strict=True))
        for study in studies(4000, gains, seeds=5, seed=1)
    ]
    print(f"\nnine intervals: {np.mean(covered):.2%}")
    assert 0.95 <= np.mean(covered) < 0.97


def test_five_fixed_seeds_find_a_gain_of_two_deviations():
    assert np.mean([v.outcome == "better" for (v,) in studies(2000, [2 * DEVIATION], 5)]) >= 0.8


def test_the_seeds_said_to_be_needed_decide_four_times_in_five():
    wobble = np.array([-2, -1, 0, 1, 2]) / np.std([-2, -1, 0, 1, 2], ddof=1)
    gain = 0.008
    own, base = dict(enumerate(0.67 + gain + wobble * DEVIATION)), dict.fromkeys(range(5), 0.67)
    first = judge_pair(own, base, ACCURACY, baseline="relu", comparisons=1)
    assert first.outcome == "undecided"
    rerun = studies(2000, [gain], seeds=first.seeds + first.seeds_needed)
    assert np.mean([v.outcome != "undecided" for (v,) in rerun]) == pytest.approx(0.82, abs=0.04)
