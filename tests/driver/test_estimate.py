import pytest
from study_parts import a_trial

from nonlin.driver.estimate import Estimator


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
