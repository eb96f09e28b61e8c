"""Tables as people export them give the verdicts of the plain mapping, or name what is wrong."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nonlin import NonlinError, judge
from nonlin.scores import MetricOptions, NamedColumns, study_of

SCORES = {
    "relu": [0.670, 0.659, 0.686, 0.673, 0.668],
    "gelu": [0.669, 0.666, 0.678, 0.686, 0.671],
    "mine": [0.684, 0.676, 0.697, 0.690, 0.679],
}
EXPECTED = judge(SCORES, metric="accuracy")
WIDE = pd.DataFrame(SCORES)
LONG = WIDE.rename_axis("seed").reset_index().melt("seed", None, "activation", "accuracy")
RUN_NAMES = LONG.activation + "-seed" + LONG.seed.astype(str)


def assert_same(found, expected=EXPECTED):
    assert {str(key).casefold() for key in found} == {str(key).casefold() for key in expected}
    for key, verdict in found.items():
        wanted = expected[key.casefold() if isinstance(key, str) else key]
        assert (verdict.outcome, verdict.seeds, verdict.paired) == (
            wanted.outcome,
            wanted.seeds,
            wanted.paired,
        )
        assert verdict.interval == pytest.approx(wanted.interval)


def saved(tmp_path, frame, **options):
    frame.to_csv(path := tmp_path / "scores.csv", **({"index": False} | options))
    return path


def with_first(header, cells):
    return pd.DataFrame({header: cells} | SCORES)


def with_means(frame):
    means = pd.DataFrame([{"seed": name, **WIDE.agg(name)} for name in ("mean", "std")])
    return pd.concat([frame, means.assign(seed=["Mean", "Std. dev"])])


UNNAMED_METRIC = {
    "wide": WIDE,
    "seed": with_first("seed", [42, 7, 123, 0, 1]),
    "seed last": WIDE.assign(Seed=range(5), Runtime=[51, 52, 50, 49, 50], notes="ok"),
    "units": with_first("Seed no.", [3, 1, 4, 5, 9]).assign(**{"Train time (s)": 61.5}),
    "step": with_first("Step", range(5)),
    "unnamed": with_first("Unnamed: 0", range(5)),
    "counter": with_first("Lauf", range(1, 6)),
    "text ids": with_first("who", list("abcde")),
    "means below": with_means(with_first("seed", range(5))),
    "column for each seed": WIDE.T.add_prefix("Seed ").assign(mean=WIDE.mean()).reset_index(),
    "score": LONG.rename(columns={"accuracy": "score"}),
    "any header": LONG.set_axis(["seed", "what", "how good"], axis=1),
}
NAMED_METRIC = {
    "long": LONG,
    "shuffled": LONG.sample(frac=1, random_state=0),
    "letter case": LONG.assign(
        activation=[name.upper() if at % 2 else name for at, name in enumerate(LONG.activation)]
    ).rename(columns=str.upper),
    "headers": WIDE.add_suffix(" test acc (%)"),
    "prefixes": WIDE.add_prefix("val_acc_"),
    "tuned rates": LONG.assign(lr=np.repeat([0.1, 0.01, 0.3], 5)),
    "metric column": LONG.rename(columns={"accuracy": "value"}).assign(metric="Accuracy"),
    "test before validation": LONG.rename(columns={"accuracy": "test_acc"}).assign(val_loss=0.3),
    "run names": pd.DataFrame({"Name": RUN_NAMES, "eval/accuracy": LONG.accuracy}),
    "curves": pd.concat([LONG.assign(epoch=2), LONG.assign(epoch=1, accuracy=0.3)]),
    "wandb runs": pd.concat(
        [LONG.assign(State="finished"), LONG[:2].assign(State=["crashed", "running"], accuracy=0.2)]
    ).assign(Name=[f"calm-sky-{n}" for n in range(17)], Runtime=range(100, 117), _step=500),
    "wandb chart": pd.DataFrame(
        {"Step": [0, 1]}
        | {
            f"{name} - val/acc{end}": [0.1, score]
            for name, score in zip(RUN_NAMES, LONG.accuracy, strict=True)
            for end in ("", "__MIN", "__MAX")
        }
    ),
    "mlflow": pd.DataFrame(
        {
            "run_id": [f"{n:x}f{n}" for n in range(15)],
            "experiment_id": 1,
            "status": "FINISHED",
            "metrics.test_accuracy": LONG.accuracy,
            "metrics.train_loss": 1 - LONG.accuracy,
            "params.act_fn": LONG.activation,
            "params.seed": LONG.seed.astype(str),
            "params.lr": "0.001",
            "tags.mlflow.runName": RUN_NAMES,
        }
    ),
}


@pytest.mark.parametrize("form", UNNAMED_METRIC)
def test_a_table_that_names_no_metric(form, tmp_path):
    for table in (UNNAMED_METRIC[form], saved(tmp_path, UNNAMED_METRIC[form])):
        assert_same(judge(table, metric="accuracy"))
        with pytest.raises(NonlinError, match='better="higher"'):
            judge(table)


@pytest.mark.parametrize("form", NAMED_METRIC)
def test_a_table_that_names_its_metric(form, tmp_path):
    for table in (NAMED_METRIC[form], saved(tmp_path, NAMED_METRIC[form], index=True)):
        assert_same(judge(table))
        assert_same(judge(table, metric="accuracy"))
        with pytest.raises(NonlinError, match="higher is better"):
            judge(table, better="lower")


@pytest.mark.parametrize(
    "table",
    [
        LONG.set_index(["activation", "seed"]),
        LONG.pivot(index="seed", columns="activation"),
        LONG.to_dict("records"),
        LONG.to_dict("list"),
        WIDE.T,
        {"seed": range(5)} | SCORES,
    ],
)
def test_other_shapes_in_python(table):
    assert_same(judge(table, metric="accuracy"))


@pytest.mark.parametrize("frame", [with_first("seed", range(5)), LONG])
def test_a_spreadsheet_with_a_title_semicolons_and_decimal_commas(frame, tmp_path):
    path = saved(tmp_path, frame, sep=";", decimal=",")
    path.write_text("Results, March\n\n" + path.read_text().replace("\n", "\n;;\n", 2))
    assert_same(judge(path, metric="accuracy"))


def test_every_row_of_a_repeated_index_counts():
    twice = pd.concat([WIDE, WIDE[::-1].set_axis(range(5)) * 0.99])
    expected = judge(twice.to_dict("list"), metric="accuracy")
    assert expected["mine"].seeds == 10
    assert judge(twice, metric="accuracy") == expected


@pytest.mark.parametrize("frame", [with_first("seed", range(5)), LONG])
def test_a_repeated_seed_is_named(frame, tmp_path):
    with pytest.raises(NonlinError, match=r"'relu' has seed 0 twice, in rows 2 and \d+"):
        judge(saved(tmp_path, pd.concat([frame, frame])), metric="accuracy")


def test_an_activation_called_step_is_judged():
    assert "step" in judge(WIDE.rename(columns={"mine": "step"}), metric="accuracy")


@pytest.mark.parametrize(
    ("cell", "counts_as"),
    [(None, None), ("n/a", None), ("failed", None), ("NaN", 0.1), ("diverged", 0.1)],
)
def test_missing_failed_and_diverged_cells(cell, counts_as, tmp_path):
    def with_cell(value):
        return SCORES | {"mine": [*SCORES["mine"][:4], value]}

    path = saved(tmp_path, pd.DataFrame(with_cell(cell)))
    expected = judge(with_cell(counts_as), metric="accuracy")
    assert_same(judge(path, metric="accuracy", chance=0.1), expected)


def test_nan_in_a_data_frame_is_missing_unless_chance_is_given():
    frame = WIDE.assign(mine=[*SCORES["mine"][:4], math.nan])
    assert judge(frame, metric="accuracy")["mine"].difference == pytest.approx(0.01475)
    assert judge(frame, metric="accuracy", chance=0.1)["mine"].difference < -0.1


def test_a_long_table_without_seeds_is_unpaired():
    apart = {name: {(name, at): x for at, x in enumerate(runs)} for name, runs in SCORES.items()}
    expected = judge(apart, metric="accuracy")
    assert not expected["mine"].paired
    assert_same(judge(LONG.drop(columns="seed")), expected)


@pytest.mark.parametrize(
    ("column", "setting"), [("dataset", "a"), ("lr", "lr=a"), ("colour", "colour=a")]
)
def test_settings_are_never_pooled(column, setting):
    other = LONG.assign(accuracy=1 - LONG.accuracy)
    verdicts = judge(pd.concat([LONG.assign(**{column: "a"}), other.assign(**{column: "b"})]))
    assert len(verdicts) == 4
    assert verdicts[setting, "mine"] == judge(SCORES, metric="accuracy", comparisons=4)["mine"]
    assert verdicts[setting[:-1] + "b", "mine"].outcome == "worse"


def test_rows_of_several_metrics_are_judged_each_in_its_own_direction():
    table = LONG.assign(loss=LONG.accuracy).melt(["seed", "activation"], var_name="metric")
    verdicts = judge(table)
    assert [verdicts[name, "mine"].outcome for name in ("accuracy", "loss")] == ["better", "worse"]
    assert_same(judge(table, metric="acc"))


def test_columns_can_be_named():
    table = LONG.set_axis(["Saat", "Funktion", "Wert"], axis=1).assign(Zeit=3.5)
    named = {"activation_column": "funktion", "seed_column": "Saat", "score_column": "Wert"}
    assert_same(judge(table, metric="accuracy", **named))
    assert_same(judge(LONG.assign(f1=0.5), metric="Accuracy"))


def test_the_trials_file_of_results_format_1():
    path = Path(__file__).parents[2] / "replication" / "table" / "trials.csv"
    wide = pd.read_csv(path).pivot(index="seed", columns="activation", values="test_accuracy")
    assert_same(judge(path), judge(wide, metric="accuracy"))


def test_the_report_is_told_what_was_decided_in_reading():
    study = study_of(NAMED_METRIC["wandb chart"], MetricOptions(), NamedColumns(), [])
    assert "not taken for activations: 'Step', 'relu-seed0 - val/acc__MIN'" in study.notes[0]
    assert study.notes[1] == "Each run is scored at its last 'Step'."
    assert [data.scored_on for data in study.data.values()] == ["validation"]


CURVE = np.linspace(0.1, 0.6, 20)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (WIDE[:0], "no rows"),
        (WIDE[["relu"]], "do not show which activation"),
        (LONG.drop(columns="activation"), "do not show which activation"),
        (WIDE.set_axis(["relu", "mine", "mine"], axis=1), "Two columns are called 'mine'"),
        (WIDE.set_axis(["relu", "mine", "Mine"], axis=1), "Two columns are called 'mine'"),
        (WIDE.assign(mine=[0.6, 0.7, "0.6 ± 0.1", 0.6, 0.7]), "Row 2 has '0.6 ± 0.1'"),
        (WIDE.assign(mine=["0.6 ± 0.1"] * 5), "Row 0 has '0.6 ± 0.1'"),
        (LONG.assign(activation=["relu", None, *LONG.activation[2:]]), "Row 1 .* no activation"),
        (with_first("seed", [0, 1, 2, 3, "Mittel"]), "Row 4 has 'Mittel'"),
        (LONG.assign(activation=None), "Row 0 .* no activation"),
        (pd.DataFrame({"epoch": range(4), "relu": CURVE[:4], "mine": CURVE[4:8]}), "curves"),
        (LONG.assign(f1=0.5), "Several columns .* 'accuracy', 'f1'"),
        (WIDE.agg(["mean", "std"]).T.rename_axis("activation"), "means and deviations"),
        (pd.DataFrame({"Step": range(20), "relu": CURVE, "mine": CURVE**2}), "learning curves"),
    ],
)
def test_a_table_that_cannot_be_judged_names_the_cause(table, message):
    with pytest.raises(NonlinError, match=message):
        judge(table, better="higher")


def test_a_metric_that_the_table_does_not_hold_is_refused():
    with pytest.raises(NonlinError, match="No column holds the metric 'loss'"):
        judge(LONG, metric="loss")
