"""The error rates that the verdicts promise, in seeded simulated studies."""

import numpy as np
import pytest

from nonlin import judge

NOISE = 0.007


def studies(count, gains, seeds, seed=0):
    """Yield verdicts on scores with a part shared by each seed and a part that is a run's own."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        shared = rng.normal(0.67, 0.01, seeds)
        own = rng.normal(0, NOISE, (1 + len(gains), seeds))
        table = shared + own + np.array([0, *gains])[:, None]
        yield list(judge({str(i): row for i, row in enumerate(table)}).values())


def test_ten_equal_activations_rarely_give_a_false_finding():
    false = [
        any(verdict.outcome in ("better", "worse") for verdict in study)
        for study in studies(4000, [0] * 9, seeds=5)
    ]
    assert 0.03 < np.mean(false) <= 0.05


def test_one_interval_covers_as_stated():
    covered = [v.interval[0] <= 0.01 <= v.interval[1] for (v,) in studies(6000, [0.01], seeds=5)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.008)


def test_corrected_intervals_cover_all_at_once():
    gains = np.linspace(-0.02, 0.02, 9)
    covered = [
        all(v.interval[0] <= gain <= v.interval[1] for v, gain in zip(study, gains, strict=True))
        for study in studies(4000, gains, seeds=5, seed=1)
    ]
    assert 0.95 <= np.mean(covered) < 0.97


def test_a_gain_of_two_deviations_is_found():
    gain = 2 * NOISE * np.sqrt(2)
    assert np.mean([v.outcome == "better" for (v,) in studies(2000, [gain], seeds=5)]) >= 0.8


def test_the_seeds_said_to_be_needed_decide_four_times_in_five():
    wobble = np.array([-2, -1, 0, 1, 2]) / np.std([-2, -1, 0, 1, 2], ddof=1)
    gain = 0.008
    first = judge({"relu": [0.67] * 5, "mine": 0.67 + gain + wobble * NOISE * np.sqrt(2)})["mine"]
    assert first.outcome == "undecided"
    rerun = studies(2000, [gain], seeds=first.seeds + first.seeds_needed)
    assert np.mean([v.outcome != "undecided" for (v,) in rerun]) == pytest.approx(0.82, abs=0.04)
