from pathlib import Path

import pytest
from simulated import COLLAPSED, PENDING, Study, around

from nonlin import report
from nonlin.paper.table_1 import TABLE_1
from nonlin.paper.tables import CIFAR_10_FINGERPRINT, tables
from nonlin.study import Recipe, read_study
from nonlin.study.comparison import compare

REPLICATION = Path(__file__).parents[2] / "replication"


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path, examples=500, fingerprint=CIFAR_10_FINGERPRINT)


def replicate(study, seeds=5, noise=0.002, slow=1.0, changes=None, **accuracies):
    for index, (name, row) in enumerate(TABLE_1.items()):
        accuracy = accuracies.get(name, COLLAPSED if name == "sigmoid" else row.accuracy)
        is_word = isinstance(accuracy, str)
        scores = [accuracy] * seeds if is_word else around(accuracy, seeds, noise, index)
        study.add(name, scores, seconds=40 * (slow if name == "gelu" else 1), **(changes or {}))
    return compare(study.load())[0]


def claims(comparison):
    return tables(comparison)[1].rows


def marks(comparison):
    return {claim: mark for claim, mark, _ in claims(comparison)}


def test_claims_hold_in_a_study_that_bears_them_out(study):
    found = marks(replicate(study, spline=0.76, swish=0.70, gelu=0.70, elu=0.69))
    assert found.pop("The spline is smooth") == "not held"
    assert set(found.values()) == {"held"}
    assert len(found) == 10


def test_claims_fail_in_a_study_that_contradicts_them(study):
    contrary = {"spline": 0.65, "gelu": 0.64, "tanh": 0.70, "sigmoid": 0.5}
    assert set(marks(replicate(study, slow=1.5, **contrary)).values()) == {"not held"}


def test_a_spline_level_with_relu_refutes_the_size_but_not_the_sign(study):
    comparison = replicate(study, noise=0.004, spline=0.678)
    found = marks(comparison)
    assert found["The spline is more accurate than ReLU"] == "undecided"
    assert found["The spline leads ReLU by 3.61 points"] == "not held"
    assert found["The spline reaches 71.48%"] == "not held"
    low, high = comparison.verdicts["relu"]["spline"].interval
    assert f"({100 * low:+.2f} to {100 * high:+.2f})".replace("-", "−") in claims(comparison)[1][2]


@pytest.mark.parametrize(
    "departure",
    [{"seeds": 1}, {"changes": {"recipe": Recipe(epochs=1)}}, {"changes": {"tuned": ("lr",)}}],
)
def test_one_seed_or_another_recipe_settles_only_the_mathematics(study, departure):
    *measured, smooth = claims(replicate(study, **{"seeds": 2} | departure))
    assert {mark for _, mark, _ in measured} == {"undecided"}
    assert smooth[1:] == [
        "not held",
        "its slope jumps from 0.0 to 1.0 at 0 and from 1.0 to 0.1 at 1",
    ]


def test_an_unfinished_replication_stands_beside_table_1(study):
    beside, found = tables(replicate(study, seeds=2, selu=PENDING))
    assert found.rows[0][1:] == ["undecided", "no result for selu"]
    rows = {row[0]: row for row in beside.rows}
    assert len(rows) == 9
    assert rows["swish"][2::2] == ("68.33", "0.9785", "54.11")
    assert rows["sigmoid"][1:3] == ("10.00", "10.00")


def test_a_replication_that_has_only_begun_has_a_report(study):
    replicate(study, seeds=1, **dict.fromkeys(TABLE_1, PENDING))
    begun = report.ReportedStudy(**vars(study.load()), extra_tables=tables)
    assert "no result for spline" in report.write(begun).read_text("utf-8")


def test_the_study_is_known_by_its_facts_and_not_by_its_names(study, tmp_path):
    assert tables(replicate(study, seeds=1, changes={"data": "copy of the images"}))
    namesake = Study(tmp_path / "namesake", examples=100, data="cifar10")
    assert tables(replicate(namesake, seeds=1)) == []
    deeper = Study(tmp_path / "deeper", examples=100, fingerprint=CIFAR_10_FINGERPRINT)
    assert tables(replicate(deeper, seeds=1, changes={"model": "vgg"})) == []
    assert tables(compare(read_study(REPLICATION / "halves"))[0]) == []


def test_every_interval_of_the_stored_replication_has_the_same_correction(tmp_path):
    from scipy import stats

    stored = read_study(REPLICATION / "table")
    spline = [r.outcome.test_accuracy for r in stored.records if r.label == "spline"]
    low, high = stats.ttest_1samp(spline, 0).confidence_interval(1 - 0.05 / 9)
    report.export(report.ReportedStudy(**vars(stored), extra_tables=tables), "md", tmp_path)
    assert f"({low:.2%} to {high:.2%})" in (tmp_path / "claims.md").read_text("utf-8")
