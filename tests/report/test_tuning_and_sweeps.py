import csv
import io

import pytest
from rich.console import Console
from simulated import DIVERGED, PENDING, ScoreStudy, around, equation_study

from nonlin import report
from nonlin.reference.charts import chart_style
from nonlin.report import sweeps, tuning
from nonlin.report.analysis import analyse
from nonlin.report.figures.common import looks_for
from nonlin.report.figures.sweeps import sweep_charts
from nonlin.report.figures.tuning import tuning_chart
from nonlin.study import Recipe


def printed(study):
    console = Console(file=io.StringIO(), width=80)
    report.print_summary(study, console)
    return console.file.getvalue()


def test_the_choices_are_shown_and_an_edge_is_flagged(study):
    study.tune("relu", {1e-4: 0.5, 1e-3: 0.6, 1e-2: DIVERGED}, 1e-3, [0.62, 0.61])
    study.tune("tanh", {1e-4: 0.55, 1e-3: 0.5, 1e-2: 0.4}, 1e-4, [0.56, 0.57])
    results = study.load()
    assert tuning.table(analyse(results)).rows == [
        ("relu", "0.001", "60.00%", "3", ""),
        ("tanh", "0.0001", "55.00%", "3", "the lowest learning rate tried"),
    ]
    assert "the lowest learning rate tried" in printed(results)
    assert len(report.to_dataframe(results)) == 4


def test_a_search_that_is_still_running_has_chosen_nothing(tmp_path):
    study = ScoreStudy(tmp_path, "loss").tune("relu", {0.1: 2.0, 1.0: 1.5}, 0.1, [PENDING])
    assert tuning.table(analyse(study.load())).rows == [("relu", "–", "–", "2")]
    assert "Validation loss" in report.write(study.load()).read_text("utf-8")


def test_each_tuned_setting_has_a_panel_with_the_best_score_at_each_value(tmp_path):
    analyses = analyse(equation_study(tmp_path))
    with chart_style():
        (exhibit,) = tuning_chart(analyses[0], looks_for(analyses))
    rate, frequency = exhibit.chart.axes
    assert (rate.get_xlabel(), frequency.get_xlabel()) == ("Learning rate", "Frequency")
    line, ring = frequency.lines[:2]
    assert line.get_xydata().tolist() == [[1, 0.004], [3, 0.001], [10, 0.002]]
    assert ring.get_xydata().tolist() == [[3, 0.001]]


def test_a_grid_gives_a_sweep_over_each_setting_at_each_value_of_the_other(tmp_path):
    study = ScoreStudy(tmp_path, "loss")
    for depth in (32, 2, 8):
        for width in (16, 64):
            for name, slope in (("relu", 0.01), ("tanh", 0.05)):
                scores = [1 + slope * depth + 1 / width + luck for luck in (-0.01, 0.01)]
                study.add(name, scores, arguments={"depth": depth, "width": width})
    results = study.load()
    analyses = analyse(results)
    found = sweeps.sweeps(analyses)
    assert [(sweep.name, sweep.context) for sweep in found[1:3]] == [
        ("depth", "train, width=64"),
        ("width", "train, depth=32"),
    ]
    assert len(found) == 5
    with chart_style():
        axes = next(sweep_charts(found[1:], looks_for(analyses))).chart.axes[0]
    assert axes.get_xscale() == "log"
    assert list(axes.lines[1].get_xdata()) == [2, 8, 32]
    assert axes.lines[1].get_ydata() == pytest.approx([1 + 0.05 * d + 1 / 64 for d in (2, 8, 32)])
    assert ["tanh", "1.116", "1.416", "2.616"] in map(str.split, printed(results).splitlines())

    report.export(results, "csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "export/sweeps.csv").read_text("utf-8"))))
    assert (rows[0]["varied"], rows[0]["value"], len(rows)) == ("depth", "32", 24)
    assert float(rows[0]["test_score"]) == pytest.approx(1.32 + 1 / 16)


def test_a_setting_that_only_follows_another_is_not_swept(study):
    for optimizer in ("adam", "sgd"):
        study.add("relu", [0.6], recipe=Recipe().with_values(optimizer=optimizer))
    (sweep,) = sweeps.sweeps(analyse(study.load()))
    assert (sweep.name, sweep.values) == ("optimizer", ["adam", "sgd"])


def test_a_model_argument_that_is_left_out_is_the_default(study):
    study.add("relu", [0.6], model="mlp").add("relu", [0.7], model="mlp", arguments={"depth": 8})
    results = study.load()
    (table,) = sweeps.all_tables(sweeps.sweeps(analyse(results)))
    assert [column.heading for column in table.columns[1:]] == ["depth=default", "depth=8"]
    assert list(report.to_dataframe(results).model) == ["mlp", "mlp(depth=8)"]


def test_an_activations_own_parameter_is_swept_beside_the_baseline(tmp_path):
    study = ScoreStudy(tmp_path, "accuracy").add("relu", around(0.66, 2))
    for step in range(12):
        alpha = step / 10
        label, scores = f"elu(alpha={alpha})", [0.7 - abs(alpha - 0.5) / 10] * 2
        study.add(label, scores, family="elu", swept={"alpha": alpha})
    analyses = analyse(study.load())
    (sweep,) = sweeps.sweeps(analyses)
    table = sweeps.table(sweep, "sweep")
    assert "| 0.5 | **70.00** |" in table.markdown()
    assert table.markdown().count("**") == 2
    with chart_style():
        chart = next(sweep_charts([sweep], looks_for(analyses))).chart
    assert [text.get_text() for text in chart.legends[0].texts] == ["elu", "relu"]
    assert chart.axes[0].get_xscale() == "linear"
