import pandas
import pytest
from trials import default_recipe, digits, random_data

from nonlin import load_data
from nonlin.errors import NonlinError
from nonlin.study import Recipe
from nonlin.tasks.recipes import RECIPES, named_recipe

PAPER = RECIPES["paper"]


def test_the_papers_recipe():
    assert named_recipe("paper", 100) == PAPER
    assert (PAPER.epochs, PAPER.batch_size, PAPER.optimizer, PAPER.lr) == (5, 64, "adam", 1e-3)
    assert PAPER.steps_per_pass(45_000) == 704
    assert {PAPER.rate_factor(step, 9) for step in range(9)} == {1}


def test_the_papers_cnn_keeps_the_papers_recipe_on_data_of_the_papers_size():
    assert default_recipe("paper-cnn", random_data((1,), count=50_000)) == PAPER


def test_augmentation_suits_the_data():
    for_digits = default_recipe("resnet20", digits())
    assert (for_digits.crop, for_digits.flip) == (0, False)
    assert default_recipe("resnet20", random_data((32, 32, 3))).crop == 4


def test_warm_up_then_cosine():
    recipe = Recipe(warmup=0.5, schedule="cosine")
    factors = [recipe.rate_factor(step, 6) for step in range(6)]
    assert factors == pytest.approx([1 / 3, 2 / 3, 1, 1, 0.75, 0.25])


@pytest.mark.parametrize("sgd", ["sgd", " SGD "])
def test_the_rate_follows_a_change_of_optimiser_unless_it_is_given(sgd):
    assert PAPER.with_values(optimizer=sgd).lr == 0.05
    assert PAPER.with_values(optimizer=sgd, lr=0.3).lr == 0.3


def test_a_recipes_name_may_be_in_any_case():
    assert named_recipe(" Paper", 100) == PAPER


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"epochs": 1, "steps": 9}, "only one"),
        ({"epochs": 0}, "epochs cannot be 0"),
        ({"lr": float("nan")}, "lr cannot be nan"),
        ({"optimizer": "lion"}, "'adam', 'adamw' or 'sgd'"),
    ],
)
def test_mistakes_are_explained(values, message):
    with pytest.raises(NonlinError, match=message):
        PAPER.with_values(**values)


def test_the_cosine_may_end_above_zero():
    assert Recipe(schedule="cosine", decay_to=0.1).rate_factor(50, 100) == pytest.approx(0.55)


@pytest.mark.parametrize("steps", [1, 7, 10, 2003])
def test_a_budget_in_steps_is_spent_exactly(steps):
    epochs = Recipe(steps=steps).epoch_steps(examples=50)
    assert [step for epoch in epochs for step in epoch] == list(range(steps))
    assert len(epochs) == min(steps, 10)
    assert Recipe(steps=steps).with_values(epochs=2).total_steps(128) == 4


def test_a_table_trains_for_a_number_of_steps_whatever_its_target():
    rows = pandas.DataFrame({"size": [1.5, 2.5, 0.25, 4.0] * 50, "kind": list("abab") * 50})
    for target in ("size", "kind"):
        data = load_data(rows, target=target, task="regression" if target == "size" else None)
        assert default_recipe("mlp", data).steps == 400
    assert default_recipe("mlp", random_data((3,))).steps is None
