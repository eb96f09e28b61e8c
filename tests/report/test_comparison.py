import math
from dataclasses import replace

import numpy as np
import pytest
from nonlin.report.comparison import compare
from scipy import stats
from simulated import DIVERGED, FAILED, PENDING, Study

import nonlin
from nonlin import NonlinError
from nonlin.report import tables
from nonlin.report.answer import answer, cautions
from nonlin.study import Environment
from nonlin.study.recipe import PAPER

RELU = [0.670, 0.659, 0.686, 0.673, 0.668]


def plus(*thousandths):
    return [score + gain / 1000 for score, gain in zip(RELU, thousandths, strict=False)]


def by_label(results):
    (comparison,) = compare(results)
    return {contender.label: contender for contender in comparison.contenders}


def test_a_diverged_run_scores_chance_and_a_failed_one_nothing(eventful):
    found = by_label(eventful)
    assert found["x**3"].accuracy.mean == pytest.approx((0.62 + 0.63 + 0.61 + 2 * 0.1) / 5)
    assert found["x**3"].mean("test_loss").count == 3
    assert (found["Mine"].accuracy.count, found["Mine"].verdict.seeds) == (3, 3)
    assert [tables.trouble(contender) for contender in found.values()] == [
        "",
        "",
        "2 diverged",
        "5 collapsed",
        "1 failed, 1 pending",
    ]


def test_verdicts_are_corrected_paired_t_tests(eventful):
    expected = stats.ttest_rel([0.690, 0.681, 0.703, 0.694, 0.688], RELU)
    verdict = eventful.verdicts["gelu"]
    assert verdict.p_value == pytest.approx(4 * expected.pvalue)
    assert verdict.interval == pytest.approx(tuple(expected.confidence_interval(1 - 0.05 / 4)))
    assert set(eventful.verdicts) == {"gelu", "x**3", "sigmoid", "Mine"}


def test_the_correction_covers_other_settings_and_pending_activations(study):
    for model in ("mlp", "vgg"):
        study.add("relu", RELU, model=model).add("gelu", plus(9, 12, 7, 11, 8), model=model)
    verdicts = study.add("elu", [PENDING], model="vgg").load().verdicts
    alone = stats.ttest_rel(plus(9, 12, 7, 11, 8), RELU).pvalue
    assert verdicts["mlp on cifar10", "gelu"].p_value == pytest.approx(3 * alone)


def test_the_baseline_is_relu_by_any_name_else_the_first_named(tmp_path):
    renamed = Study(tmp_path / "a").add("gelu", RELU).add("plain", RELU, spec="ReLU").load()
    assert renamed.verdicts["gelu"].baseline == "plain"
    unfinished = Study(tmp_path / "b").add("elu", [PENDING]).add("gelu", [0.6]).add("tanh", [0.5])
    assert compare(unfinished.load())[0].baseline.label == "elu"


def test_another_baseline_and_margin(eventful):
    verdict = replace(eventful, baseline="GELU", margin=0.02).verdicts["relu"]
    assert (verdict.outcome, verdict.baseline, verdict.margin) == ("worse", "gelu", 0.02)
    with pytest.raises(NonlinError, match="Did you mean 'gelu'"):
        compare(replace(eventful, baseline="geluu"))


def test_sampling_error_and_class_accuracy_come_from_the_predictions(study):
    results = study.add("relu", [0.7]).add("gelu", [0.72]).load()
    relu, gelu = by_label(results).values()
    first, second = (1.0 * (run.outcome.predictions == study.labels) for run in results.records)
    assert relu.sampling_error == pytest.approx(1.96 * math.sqrt(0.7 * 0.3 / 1000), rel=0.01)
    paired = stats.ttest_rel(second, first).confidence_interval()
    assert gelu.sampling_error_over(relu) == pytest.approx((paired.high - paired.low) / 2)
    assert relu.class_accuracy == pytest.approx(
        [first[study.labels == k].mean() for k in range(10)]
    )


@pytest.mark.parametrize(
    ("scores", "sentence"),
    [
        (
            plus(20, 22, 17, 21, 20),
            "gelu is better than relu by 2.00 points (95% interval +1.77 to",
        ),
        (plus(-20, -22, -17, -21, -20), "gelu is worse than relu by 2.00 points (95% interval −2."),
        (plus(1, -1, 0, 2, -2), "gelu is equivalent to relu, within 0.5 points"),
        (plus(20, -15, 4, 11, -5), "gelu leads relu by 0.30 points, which 5 seeds leave undecided"),
        (plus(-90), "gelu trails relu by 9.00 points, but one seed decides nothing."),
        (plus(0, 0, 0), "gelu is level with relu in all 3 seeds, but seeds that show no spread"),
        ([PENDING], "relu reaches 67.12% test accuracy; nothing can be paired with relu yet."),
    ],
)
def test_the_answer_for_two_activations(study, scores, sentence):
    results = study.add("relu", RELU).add("gelu", scores).load()
    assert answer(compare(results))[0].startswith(sentence)


def test_the_answer_names_the_cost_the_others_and_the_bad_runs(eventful):
    first, cost, *rest = answer(compare(eventful))
    assert first.startswith("gelu is better than relu by 2.00 points")
    assert float(cost.split()[2].rstrip("×")) == pytest.approx(44 / 40, abs=0.02)
    assert rest == [
        "Of the others, Mine and x**3 are undecided; sigmoid is worse.",
        "2 runs of x**3 diverged.",
        "5 runs of sigmoid stayed at chance.",
    ]


def test_a_difference_in_cost_that_is_only_noise_is_called_so(study, eventful):
    equal = study.add("relu", RELU).add("gelu", plus(20, 22, 17, 21, 20)).load()
    assert "to train (within noise)" in answer(compare(equal))[1]
    assert "noise" not in answer(compare(eventful))[1]


def test_a_higher_mean_is_not_called_a_win(study):
    study.add("relu", RELU).add("gelu", plus(20, -15, 4, 11, -5)).add("elu", plus(-9, 3, 1, 0, -4))
    assert answer(compare(study.load()))[0] == "No activation is shown to be better than relu."


def test_several_settings_get_average_ranks_and_wins(study):
    for model, gain in (("mlp", 20), ("vgg", 30), ("vit", -20)):
        study.add("relu", RELU, model=model)
        study.add("gelu", plus(*(gain + np.array([1, -1, 0, 2, -2]))), model=model)
    study.add("relu", RELU, model="resnet20").add("gelu", [FAILED], model="resnet20")
    comparisons = compare(study.load())
    assert tables.overall(comparisons).rows == [
        ("gelu", "1.33", "2", "2", "0", "0", "1"),
        ("relu", "1.67", "1", "–", "–", "–", "–"),
    ]
    assert answer(comparisons)[0] == "gelu is better than relu in 2 of 4 settings."


def test_cautions_name_what_is_unfinished_failed_or_mixed(eventful, study):
    unfinished, failed = cautions(eventful)
    assert "24 of 25 trials" in unfinished
    assert failed.startswith("1 trial failed")
    elsewhere = Environment(device="cuda", versions={"torch": "2.11.0"})
    devices, versions = cautions(study.add("relu", RELU).add("gelu", RELU, where=elsewhere).load())
    assert "mixed devices (cpu and cuda)" in devices
    assert "mixed versions of torch (2.11.0 and 2.13.0)" in versions


def test_the_search_for_rates_is_tabulated_and_an_edge_is_flagged(study):
    searches = {"relu": [0.5, 0.6, DIVERGED], "tanh": [0.55, 0.5, 0.4]}
    for (name, scores), best in zip(searches.items(), (1e-3, 1e-4), strict=True):
        study.add(name, RELU, recipe=PAPER.with_values(lr=best), tuned=True)
        for rate, score in zip((1e-4, 1e-3, 1e-2), scores, strict=True):
            study.add(name, [score], recipe=PAPER.with_values(lr=rate), tuning=True)
    results = study.load()
    assert tables.tuning(compare(results)[0], results.tuning).rows == [
        ("relu", "50.0", "60.0", "10.0", "0.001", ""),
        ("tanh", "55.0", "50.0", "40.0", "0.0001", "at the edge of the search"),
    ]
    assert len(nonlin.load(results.folder).to_dataframe()) == 10


def test_only_the_hardest_of_many_classes_are_shown(tmp_path):
    study = Study(tmp_path, classes=tuple(f"class {k}" for k in range(100)), examples=90)
    (comparison,) = compare(study.add("relu", [0.5, 0.6]).load())
    table = tables.classes(comparison)
    shown = [float(text) for text in table.rows[0][1:]]
    assert shown == sorted(100 * comparison.baseline.class_accuracy[:90])[:12]
    assert "12 hardest of 90" in table.note
