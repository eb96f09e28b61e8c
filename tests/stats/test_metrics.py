import json
import math
from dataclasses import asdict, replace

import pytest
from scipy import stats

from nonlin import NonlinError
from nonlin.stats import Metric, known_metric, metric_named


@pytest.mark.parametrize(
    ("spelling", "name", "better"),
    [
        ("Test Acc (%)", "accuracy", "higher"),
        ("eval/top-1", "accuracy", "higher"),
        ("acc@5", "top5", "higher"),
        ("top1_error", "error_rate", "lower"),
        ("metrics.val_loss", "loss", "lower"),
        ("bestValPPL", "perplexity", "lower"),
        ("mean_squared_error", "mse", "lower"),
        ("test mean absolute error", "mae", "lower"),
        ("R²", "r2", "higher"),
        ("r2_score", "r2", "higher"),
        ("PSNR (dB)", "psnr", "higher"),
        ("relative L2 error", "relative_error", "lower"),
        ("average_precision", "map", "higher"),
        ("F1-score", "f1", "higher"),
        ("WER", "wer", "lower"),
        ("mean reward", "reward", "higher"),
    ],
)
def test_usual_spellings(spelling, name, better):
    metric = metric_named(spelling)
    assert (metric.name, metric.better) == (name, better)
    assert Metric(**json.loads(json.dumps(asdict(metric)))) == metric


@pytest.mark.parametrize(
    "name",
    ["neg_log_loss", "neg_mean_squared_error", "-loss", "1-accuracy", "loss_scale", "score", ""],
)
def test_a_direction_is_never_guessed(name):
    assert known_metric(name) is None
    with pytest.raises(NonlinError, match='better="higher" or better="lower"'):
        metric_named(name)
    assert metric_named(name, "Higher").better == "higher"


def test_a_direction_that_contradicts_the_name_is_refused():
    with pytest.raises(NonlinError, match="lower is better"):
        metric_named("rmse", "higher")
    with pytest.raises(NonlinError, match="must be"):
        metric_named("mine", "up")


def test_printing():
    assert metric_named("accuracy").format(0.6712) == "67.12%"
    assert metric_named("accuracy").fitted_to([67.12]).format(67.12) == "67.12%"
    assert metric_named("psnr").format(22.134) == "22.13 dB"
    assert metric_named("rmse").format(0.49) == "0.4900"
    assert metric_named("reward").format(1234.2) == "1234"
    assert metric_named("accuracy").number(-1e-9, signed=True) == "+0.00"
    assert metric_named("accuracy").format_margin() == "0.5 points"
    assert metric_named("relative_error").format_margin() == "10%"


def test_a_margin_is_typed_in_points_per_cent_or_the_unit():
    accuracy = metric_named("accuracy").with_margin(2)
    assert accuracy.margin == 0.02
    assert accuracy.fitted_to([60, 70]).margin == pytest.approx(2)
    assert metric_named("mse").with_margin(5).margin == pytest.approx(math.log(1.05))
    assert metric_named("loss").with_margin(0.1).fitted_to([0.01, 5]).margin == 0.1
    for name, typed in [("accuracy", 0.005), ("accuracy", 25), ("mse", 0), ("psnr", math.nan)]:
        with pytest.raises(NonlinError, match="margin cannot be"):
            metric_named(name).with_margin(typed)


def test_fitting_suits_the_size_of_the_scores():
    small, large = (metric_named("loss").fitted_to([2 * x, 2.1 * x, math.nan]) for x in (1e-6, 1e3))
    assert (small.margin, large.margin) == (2e-8, 20)
    assert (large.scale, large.diverged) == ("linear", 2100)
    assert metric_named("reward").fitted_to([-5, -300, 20]).diverged == -300
    assert metric_named("reward").fitted_to([100, 100, -1e6, -1e6]).margin == 1
    assert metric_named("wer").fitted_to([0.2, 0.3, 1.4]).factor == 100
    assert metric_named("loss").fitted_to([]).margin > 0


def test_errors_are_ratios_where_they_span_orders_and_none_is_zero():
    assert metric_named("loss").fitted_to([1e-4, 3e-2]).scale == "log"
    assert metric_named("loss").fitted_to([-1e-4, 3e-2]).scale == "linear"
    assert metric_named("reward").fitted_to([1, 300]).scale == "linear"
    with_zero = metric_named("mse").fitted_to([0, 0.5, 1])
    assert (with_zero.scale, with_zero.margin) == ("linear", 0.005)


def test_a_fully_stated_metric_is_left_alone():
    for name, scores in [("accuracy", [0.0, 1.0]), ("rmse", [0.001, 50]), ("r2", [-9, 1])]:
        stated = replace(metric_named(name), margin=0.01, diverged=0.1)
        assert stated.fitted_to(scores) == stated


def test_averages_are_geometric_for_ratios_and_stay_in_range():
    errors = [0.001, 0.004, 0.03]
    assert metric_named("mse").average(errors).mean == pytest.approx(stats.gmean(errors))
    assert metric_named("accuracy").average([0.99, 1.0, 0.9]).interval[1] == 1
    assert metric_named("mse").average([0.5]).interval == (-math.inf, math.inf)
