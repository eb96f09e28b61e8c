import pytest
from study_parts import a_trial

from nonlin.driver.estimate import Estimator


def test_a_task_not_yet_timed_is_estimated_from_what_its_trials_roughly_take():
    slow, quick = a_trial(), a_trial(data_fingerprint="beef")
    estimator = Estimator({"f00d": 100, "beef": 10**6}, rough_seconds={"f00d": 40, "beef": 4})
    estimator.add(slow)
    estimator.add(quick)
    estimator.started(slow)
    estimator.advanced(slow, 0.25, now=0)
    estimator.advanced(slow, 0.5, now=20)
    assert estimator.seconds_left() == pytest.approx(40 + 8)


def test_the_estimate_leaves_out_compiling_and_follows_each_models_pace():
    small, large = a_trial(), a_trial(model_identity="large")
    estimator = Estimator({"f00d": 100})
    estimator.expect_later([small, large, small.with_changes(seed=1), large.with_changes(seed=1)])
    estimator.expect_later([small.with_changes(seed=1), large.with_changes(seed=1)])
    for trial, whole in [(small, 10), (large, 100)]:
        estimator.add(trial)
        estimator.started(trial)
        estimator.advanced(trial, 0.1, now=500)
        estimator.advanced(trial, 0.5, now=500 + 0.4 * whole)
    assert estimator.seconds_left() == pytest.approx(1.5 * (10 + 100) / 2)
    assert estimator.share_done == pytest.approx(0.25)
