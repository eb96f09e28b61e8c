"""Every sentence and cell of a report follows from the numbers."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from simulated import COLLAPSED, CPU, DIVERGED, FAILED, PENDING, ScoreStudy, Study

from nonlin import NonlinError, report
from nonlin.report import causes, layers, tables
from nonlin.report.analysis import analyse
from nonlin.report.answer import answer, cautions
from nonlin.report.table import Best
from nonlin.stats import looks, metric_named
from nonlin.study import Environment
from nonlin.study.outcome import LayerDiagnostics

RELU = [0.670, 0.659, 0.686, 0.673, 0.668]


def plus(*thousandths):
    return [score + gain / 1000 for score, gain in zip(RELU, thousandths, strict=False)]


def sentences(study):
    return answer(analyse(study))


def by_heading(table):
    return dict(zip((c.heading for c in table.columns), zip(*table.rows, strict=True), strict=True))


def test_a_diverged_run_scores_chance_and_a_failed_one_nothing(eventful):
    ranking = by_heading(tables.ranking(analyse(eventful)[0]))
    assert ranking["Activation"] == ("gelu", "Mine", "relu", "x**3", "sigmoid")
    assert ranking["Accuracy (%)"][3].startswith(f"{(62 + 63 + 61 + 2 * 10) / 5:.2f}")
    assert ranking["Seeds"] == ("5", "3", "5", "5", "5")
    assert ranking["Runs"] == ("", "1 failed, 1 pending", "", "2 diverged", "5 collapsed")


def test_verdicts_are_corrected_paired_t_tests(eventful):
    expected = stats.ttest_rel([0.690, 0.681, 0.703, 0.694, 0.688], RELU)
    verdicts = report.verdicts(eventful)
    assert verdicts["gelu"].p_value == pytest.approx(4 * expected.pvalue)
    interval = tuple(expected.confidence_interval(1 - 0.05 / 4))
    assert verdicts["gelu"].interval == pytest.approx(interval)
    assert set(verdicts) == {"gelu", "x**3", "sigmoid", "Mine"}


def test_the_correction_covers_other_settings_and_pending_activations(study):
    for model in ("mlp", "vgg"):
        study.add("relu", RELU, model=model).add("gelu", plus(9, 12, 7, 11, 8), model=model)
    verdicts = report.verdicts(study.add("elu", [PENDING], model="vgg").load())
    alone = stats.ttest_rel(plus(9, 12, 7, 11, 8), RELU).pvalue
    assert verdicts["mlp on cifar10", "gelu"].p_value == pytest.approx(3 * alone)


def test_the_baseline_is_relu_by_any_name_else_the_first_named(tmp_path):
    renamed = Study(tmp_path / "a").add("gelu", RELU).add("plain", RELU, spec="ReLU").load()
    assert report.verdicts(renamed)["gelu"].baseline == "plain"
    unfinished = Study(tmp_path / "b").add("elu", [PENDING]).add("gelu", [0.6]).add("tanh", [0.5])
    assert analyse(unfinished.load())[0].comparison.baseline.label == "elu"


def test_another_baseline_and_margin(eventful):
    verdict = report.verdicts(replace(eventful, margin=2), "GELU")["relu"]
    assert (verdict.outcome, verdict.baseline, verdict.margin) == ("worse", "gelu", 0.02)
    with pytest.raises(NonlinError, match="Did you mean 'gelu'"):
        report.verdicts(eventful, "geluu")


def test_several_baselines_share_one_correction_and_each_get_their_say(study):
    mine = plus(20, 22, 17, 21, 20)
    study.add("relu", RELU).add("gelu", plus(40, 43, 38, 41, 40)).add("silu", mine)
    results = study.load(baselines=["relu", "gelu"])
    against_gelu = report.verdicts(results, "gelu")["silu"]
    alone = stats.ttest_rel(mine, plus(40, 43, 38, 41, 40)).pvalue
    assert against_gelu.p_value == pytest.approx(3 * alone)
    assert report.verdicts(results)["silu"].baseline == "relu"
    assert "With gelu as the baseline, silu and relu are worse." in sentences(results)
    ranking = by_heading(tables.ranking(analyse(results)[0]))
    assert ranking["Against relu"] == ("better", "better", "baseline")
    assert ranking["Against gelu"] == ("baseline", "worse", "worse")


def test_sampling_error_and_class_accuracy_come_from_the_predictions(study):
    results = study.add("relu", [0.7]).add("gelu", [0.72]).load()
    (analysis,) = analyse(results)
    (relu, gelu), classes = analysis.comparison.contenders, analysis.classes
    first, second = (1.0 * (run.outcome.predictions == study.labels) for run in results.records)
    binomial = 1.96 * math.sqrt(0.7 * 0.3 / 1000)
    assert classes.sampling_error(relu) == pytest.approx(binomial, rel=0.01)
    paired = stats.ttest_rel(second, first).confidence_interval()
    assert classes.sampling_error_over(gelu, relu) == pytest.approx((paired.high - paired.low) / 2)
    by_class = [first[study.labels == k].mean() for k in range(10)]
    assert classes.accuracy_by_class(relu) == pytest.approx(by_class)


def test_only_the_hardest_of_many_classes_are_shown(tmp_path):
    study = Study(tmp_path, classes=tuple(f"class {k}" for k in range(100)), examples=90)
    (analysis,) = analyse(study.add("relu", [0.5, 0.6]).load())
    table = analysis.classes.table()
    shown = [float(text) for text in table.rows[0][1:]]
    assert shown == sorted(100 * analysis.classes.accuracy_by_class(analysis.ranked[0])[:90])[:12]
    assert "12 hardest of 90" in table.note


@pytest.mark.parametrize(
    ("scores", "sentence"),
    [
        (plus(20, 22, 17, 21, 20), "gelu is better than relu by 2.00 points (95% interval +1.77"),
        (plus(-20, -22, -17, -21, -20), "gelu is worse than relu by 2.00 points (95% interval −2."),
        (plus(1, -1, 0, 2, -2), "gelu is equivalent to relu, within 0.5 points"),
        (plus(20, -15, 4, 11, -5), "gelu leads relu by 0.30 points, which 5 seeds leave undecided"),
        (plus(-90), "gelu trails relu by 9.00 points, but one seed decides nothing."),
        (plus(0, 0, 0), "gelu is level with relu in all 3 seeds, but so few seeds with no spread"),
        ([PENDING], "The test accuracy of relu is 67.12%; nothing can be compared with relu yet."),
    ],
)
def test_the_answer_for_two_activations(study, scores, sentence):
    assert sentences(study.add("relu", RELU).add("gelu", scores).load())[0].startswith(sentence)


@pytest.mark.parametrize(
    ("metric", "factors", "sentence"),
    [
        ("rmse", (0.90, 0.91, 0.89), "gelu is better than relu, with RMSE lower by 0.200 (95%"),
        ("rmse", (1.10, 1.11, 1.09), "gelu is worse than relu, with RMSE higher by 0.200 (95%"),
        ("rmse", (0.7, 1.2, 0.8), "gelu leads relu, with RMSE lower by 0.200, which 3 seeds"),
        ("psnr", (1.10, 1.11, 1.09), "gelu is better than relu by 0.20 dB (95% interval +0.15"),
        (
            "mse",
            (0.50, 0.51, 0.49),
            "gelu is better than relu, with 0.50× its MSE (95% interval 0.",
        ),
        ("mse", (1.001, 0.999, 1.0), "gelu is equivalent to relu, within 2% (95% interval 0.998×"),
        (metric_named("wear", "lower"), (2, 2.1, 1.9), "gelu is worse than relu, with wear higher"),
    ],
)
def test_the_answer_follows_the_metric(tmp_path, metric, factors, sentence):
    study = ScoreStudy(tmp_path, metric).add("relu", [2.0] * 3)
    assert sentences(study.add("gelu", [2 * x for x in factors]).load())[0].startswith(sentence)


def test_the_leader_and_the_bold_cell_are_the_lowest_where_lower_is_better(tmp_path):
    study = ScoreStudy(tmp_path, "loss").add("relu", [2.0, 2.01, 2.02])
    results = study.add("elu", [1.9, 1.92, 1.91]).add("gelu", [1.5, 1.52, 1.51]).load()
    assert sentences(results)[0].startswith("gelu is better")
    table = tables.ranking(analyse(results, "std")[0])
    assert by_heading(table)["Loss"] == ("1.510 ± 0.010", "1.910 ± 0.010", "2.010 ± 0.010")
    assert [cell for row in table.rows for cell in row if isinstance(cell, Best)] == [
        "1.510 ± 0.010"
    ]
    assert "**1.510 ± 0.010**" in table.markdown()


def test_runs_with_no_seed_in_common_are_called_unpaired(tmp_path):
    study = ScoreStudy(tmp_path, "loss").add("relu", [2.0, 2.1, 2.05])
    results = study.add("gelu", [1.5, 1.6, 1.55], seeds=[7, 8, 9]).load()
    assert "Differences in loss, unpaired." in tables.verdicts(analyse(results)[0])[0].note
    assert "no partner" in report.write(results).read_text("utf-8")


def test_no_interval_reaches_past_what_is_possible(study):
    results = study.add("relu", [0.9, 0.92]).add("gelu", [0.8, DIVERGED]).load()
    (analysis,) = analyse(results)
    assert "−100.00 to +100.00" in sentences(results)[0]
    assert by_heading(tables.ranking(analysis))["Accuracy (%)"] == (
        "91.00 (78.29 to 100.00)",
        "45.00 (0.00 to 100.00)",
    )


@pytest.mark.parametrize(
    ("planned", "seeds", "advice"),
    [
        (looks(), 5, "Run it again with --seeds auto"),
        (looks(5), 5, "Run it again with --seeds auto"),
        (looks(10), 10, r"would take about \d+ seeds; this study has reached its cap of 10"),
        (None, 5, r"would take about \d+ seeds. Choose the total first"),
        (None, 1, "Run at least 5 seeds"),
    ],
)
def test_the_advice_on_what_is_undecided_suits_the_design(study, planned, seeds, advice):
    study.add("relu", (2 * RELU)[:seeds]).add("gelu", (2 * plus(20, -15, 4, 11, -5))[:seeds])
    assert re.search(advice, sentences(study.load(looks=planned))[-1])


def test_the_answer_names_the_cost_the_others_and_the_bad_runs(eventful):
    first, cost, others, diverged, collapsed = sentences(eventful)
    assert first.startswith("gelu is better than relu by 2.00 points")
    ratio = re.search(r"([\d.]+)× as long to train in nonlin", cost)[1]
    assert float(ratio) == pytest.approx(44 / 40, abs=0.02)
    assert others == "Of the others, Mine and x**3 are undecided; sigmoid is worse."
    assert diverged == "2 runs of x**3 diverged."
    assert collapsed.startswith("5 runs of sigmoid stayed at chance: 100% of the units in layer 3")
    assert "since epoch 1, as the spread of its inputs grew from 0.2 to 99.5" in collapsed
    assert collapsed.endswith("layer 1 is 1e−9, against 0.001 with gelu.")


def test_a_difference_in_cost_that_is_only_noise_is_called_so(study, eventful):
    equal = study.add("relu", RELU).add("gelu", plus(20, 22, 17, 21, 20)).load()
    assert "to train in nonlin (within noise)" in sentences(equal)[1]
    assert "noise" not in sentences(eventful)[1]


@pytest.mark.parametrize("change", [{"threads": 8}, {"device": "cuda"}])
def test_only_trials_that_ran_alike_have_their_times_compared(study, change):
    study.add("relu", RELU).add("gelu", plus(20, 22, 17))
    study.add("gelu", [0.7, 0.69], seeds=[3, 4], seconds=5, where=CPU.model_copy(update=change))
    results = study.load()
    table = tables.ranking(analyse(results)[0])
    assert float(by_heading(table)["Training (s)"][0].split()[0]) == pytest.approx(40, rel=0.03)
    assert "Times leave out 2 runs" in table.note
    ratio = re.search(r"([\d.]+)× as long to train", sentences(results)[1])[1]
    assert float(ratio) == pytest.approx(1, abs=0.03)


def test_a_higher_mean_is_not_called_a_win(study):
    study.add("relu", RELU).add("gelu", plus(20, -15, 4, 11, -5)).add("elu", plus(-9, 3, 1, 0, -4))
    assert sentences(study.load())[0] == "No activation is shown to be better than relu."


def test_several_settings_get_average_ranks_and_wins(study):
    for model, gain in (("mlp", 20), ("vgg", 30), ("vit", -20)):
        study.add("relu", RELU, model=model)
        study.add("gelu", plus(*(gain + np.array([1, -1, 0, 2, -2]))), model=model)
    study.add("relu", RELU, model="resnet20").add("gelu", [FAILED], model="resnet20")
    analyses = analyse(study.load())
    assert tables.overall(analyses).rows == [
        ("gelu", "1.33", "2", "2", "0", "0", "1"),
        ("relu", "1.67", "1", "–", "–", "–", "–"),
    ]
    assert answer(analyses)[0] == "gelu is better than relu in 2 of 4 settings."


def test_cautions_name_what_is_unfinished_failed_or_mixed(eventful, study):
    unfinished, failed = cautions(eventful)
    assert "24 of 25 trials" in unfinished
    assert failed.startswith("1 trial failed")
    elsewhere = Environment(device="cuda", versions={"torch": "2.11.0"})
    devices, versions = cautions(study.add("relu", RELU).add("gelu", RELU, where=elsewhere).load())
    assert "mixed devices (cpu and cuda)" in devices
    assert "mixed versions of torch (2.11.0 and 2.13.0)" in versions


def with_layer(study, name, score, **ending):
    """Store one run, whose only layer starts healthy and ends as given."""
    entry, outcome, where = study.add(name, [score]).planned.pop()
    start = LayerDiagnostics(name="dense", dead=0, saturated=0, mean=0, spread=0.2, gradient=1e-3)
    end = outcome.epochs[0].model_copy(update={"layers": (start.model_copy(update=ending),)})
    outcome = outcome.model_copy(update={"initial_layers": (start,), "epochs": (end,)})
    study.planned.append((entry, outcome, where))
    return analyse(study.load())[0]


@pytest.mark.parametrize(
    ("name", "ending", "cause"),
    [
        ("relu", {"mean": -9, "spread": 8}, ", as the mean of its inputs fell from 0 to −9, where"),
        ("relu", {"mean": 0.1, "spread": 80}, "."),
        ("tanh", {"mean": 0.1, "spread": 80}, ", as the spread of its inputs grew from 0.2 to 80,"),
        ("tanh", {"mean": 30, "spread": 1}, ", as the mean of its inputs rose from 0 to 30, where"),
    ],
)
def test_dead_units_get_a_cause_only_where_the_numbers_show_it(study, name, ending, cause):
    analysis = with_layer(study, name, 0.6, dead=0.7, **ending)
    (finding,) = causes.findings(analysis, layers.histories(analysis.comparison))
    opening = f"With {name}, 70% of the units in layer 1 (dense) end dead, over half since epoch 1"
    assert finding.startswith(opening + cause)


def test_a_collapse_without_a_visible_cause_says_so(study):
    (sentence,) = causes.collapses(with_layer(study, "sigmoid", COLLAPSED))
    assert sentence.startswith("1 run of sigmoid stayed at chance, for no cause that")


def test_one_collapsed_seed_is_explained_by_its_own_diagnostics(study):
    (analysis,) = analyse(study.add("sigmoid", [0.6, 0.61, COLLAPSED]).load())
    assert "100% of the units in layer 3" in causes.collapses(analysis)[0]


def test_inputs_that_overflowed_are_not_called_dead(study):
    analysis = with_layer(study, "exp(30*x)", DIVERGED, dead=1.0, spread=None, gradient=None)
    found = causes.findings(analysis, layers.histories(analysis.comparison))
    assert found == ["With exp(30*x), the inputs overflow at layer 1 (dense)."]


def test_a_layer_that_was_dead_for_long_and_revived_is_named(study):
    (analysis,) = analyse(study.add("sigmoid", [0.6]).load())
    found = layers.histories(analysis.comparison)
    assert causes.findings(analysis, found) == []
    found[analysis.ranked[0]].dead[1:4, 2] = 0.6, 0.9, 0.7
    (finding,) = causes.findings(analysis, found)
    assert (
        "up to 90% of the units in layer 3 (dense) were dead between epoch 1 and epoch 3" in finding
    )


def test_the_score_that_a_diverged_run_borrows_never_passes_for_a_result(tmp_path):
    results = ScoreStudy(tmp_path, "loss").add("relu", [1.0] * 2).add("gelu", [DIVERGED] * 2).load()
    assert sentences(results)[0].endswith("gelu diverged in 2 of 2 runs, and relu in 0 of 2.")
    assert by_heading(tables.ranking(analyse(results)[0]))["Loss"] == ("1.000", "–")
