import pytest
from nonlin.report.claims import claims
from nonlin.report.comparison import compare
from nonlin.report.paper import TABLE_1, beside_table_1
from simulated import COLLAPSED, PENDING, around

from nonlin.study.recipe import PAPER


def replicate(study, seeds=5, noise=0.002, slow=1.0, recipe=PAPER, **accuracies):
    for index, (name, row) in enumerate(TABLE_1.items()):
        accuracy = accuracies.get(name, COLLAPSED if name == "sigmoid" else row.accuracy)
        is_word = isinstance(accuracy, str)
        scores = [accuracy] * seeds if is_word else around(accuracy, seeds, noise, index)
        study.add(name, scores, seconds=40 * (slow if name == "gelu" else 1), recipe=recipe)
    return compare(study.load(paper=True))[0]


def marks(comparison):
    return {claim: mark for claim, mark, _ in claims(comparison).rows}


def test_claims_hold_in_a_study_that_bears_them_out(study):
    found = marks(replicate(study, spline=0.74, swish=0.70, gelu=0.70, elu=0.69))
    assert found.pop("The spline is smooth") == "not held"
    assert set(found.values()) == {"held"}
    assert len(found) == 10


def test_claims_fail_in_a_study_that_contradicts_them(study):
    contrary = {"spline": 0.65, "gelu": 0.64, "tanh": 0.70, "sigmoid": 0.5}
    assert set(marks(replicate(study, slow=1.5, **contrary)).values()) == {"not held"}


def test_a_spline_level_with_relu_refutes_the_size_but_not_the_sign(study):
    comparison = replicate(study, noise=0.005, spline=0.68)
    found = marks(comparison)
    assert found["The spline is more accurate than ReLU"] == "undecided"
    assert found["The spline leads ReLU by 3.61 points"] == "not held"
    assert found["The spline reaches 71.48%"] == "not held"
    low, high = next(v.interval for c, v in comparison.judged if c.label == "spline")
    assert (
        f"({100 * low:+.2f} to {100 * high:+.2f})".replace("-", "−")
        in claims(comparison).rows[1][2]
    )


@pytest.mark.parametrize("departure", [{"seeds": 1}, {"recipe": PAPER.with_values(epochs=1)}])
def test_one_seed_or_another_recipe_settles_only_the_mathematics(study, departure):
    *measured, smooth = claims(replicate(study, **departure)).rows
    assert {mark for _, mark, _ in measured} == {"undecided"}
    assert smooth[1:] == [
        "not held",
        "its slope jumps from 0.0 to 1.0 at 0 and from 1.0 to 0.1 at 1",
    ]


def test_an_unfinished_replication_stands_beside_table_1(study):
    comparison = replicate(study, selu=PENDING)
    assert claims(comparison).rows[0][1:] == ["undecided", "no result for selu"]
    rows = {row[0]: row for row in beside_table_1(comparison).rows}
    assert len(rows) == 9
    assert rows["swish"][2::2] == ("68.33", "0.9785", "54.11")
    assert rows["sigmoid"][1:3] == ("10.00", "10.00")
