"""Tuning and sequential seeds, over results that a function of the trial makes up."""

import math
import random
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from study_parts import a_record, a_summary, an_entry

from nonlin.stats import metric_named
from nonlin.strategies.grid import with_seeds
from nonlin.strategies.ledger import Ledger
from nonlin.strategies.sequential import until_decided
from nonlin.strategies.tuning import TUNING_SEED, tune
from nonlin.study import Folder, Plan, Recipe
from nonlin.study.comparison import compare

LOOKS = (5, 10, 20, 40)


class InMemory(Folder):
    def __init__(self):
        super().__init__("nowhere")
        self.stored = {}

    def record(self, entry):
        return self.stored.get(entry.trial.key)

    def store_record(self, record):
        self.stored[record.trial.key] = record


def ledger_for(entries, folder=None, **plan):
    plan = Plan(command="", entries=with_seeds(entries, range(5)), **plan)
    return Ledger(folder or InMemory(), plan, {"f00d": a_summary()}, lambda record: True)


def carry_out(ledger, strategy, result, order=0):
    """Answer the trials in a random order, as many workers would. Return those that ran."""
    chance, waiting, ran = random.Random(order), [], []
    next(strategy, None)
    while waiting := waiting + ledger.take_unstarted():
        ran.append(entry := waiting.pop(chance.randrange(len(waiting))))
        ledger.add(record := result(entry))
        with suppress(StopIteration):
            strategy.send(record)
    return ran


def tuned(result, names=("lr",), budget=9, metric="loss", order=0, seed=TUNING_SEED):
    """Return the recipe that was chosen, and the rates that were tried with `seed`."""
    entry = an_entry(recipe=Recipe(frequency=8.0)).model_copy(update={"tuned": names})
    ledger, chosen = ledger_for([entry]), []
    search = tune(ledger, [entry], lambda _: metric_named(metric), budget, chosen.append)
    ran = carry_out(ledger, search, result, order)
    assert all(entry.trial.tuning and entry.trial.seed >= 40 for entry in ran)
    return chosen[0].trial.recipe, sorted(e.trial.recipe.lr for e in ran if e.trial.seed == seed)


def best_at(rate):
    def result(entry):
        distance = abs(math.log(entry.trial.recipe.lr / rate))
        return a_record(entry, val_loss=distance, val_psnr=-distance, test_loss=-distance)

    return result


@pytest.mark.parametrize("metric", ["loss", "psnr"])
@pytest.mark.parametrize(
    ("best", "tried"),
    [
        (1e-3, [3.2e-4, 1e-3, 3.2e-3]),
        (1e-2, [3.2e-4, 1e-3, 3.2e-3, 1e-2, 3.2e-2]),
        (1e-5, [3.2e-6, 1e-5, 3.2e-5, 1e-4, 3.2e-4, 1e-3, 3.2e-3]),
    ],
)
def test_a_search_tries_three_rates_and_steps_outward_until_past_the_best(metric, best, tried):
    recipe, rates = tuned(best_at(best), metric=metric)
    assert (recipe.lr, rates) == (best, tried)


@pytest.mark.parametrize(
    ("lower", "higher", "chosen"),
    [(0.898, 0.1, 3.2e-4), (0.898, None, 3.2e-4), (0.88, 0.1, 1e-3), (0.898, 0.85, 1e-3)],
)
def test_a_search_steps_back_from_a_collapse_if_that_costs_nothing(lower, higher, chosen):
    def result(entry):
        score = {3.2e-4: lower, 1e-3: 0.9, 3.2e-3: higher}[entry.trial.recipe.lr]
        return a_record(entry, val_accuracy=score) if score else a_record(entry, "diverged")

    recipe, checked = tuned(result, metric="accuracy", seed=TUNING_SEED + 1)
    assert (recipe.lr, checked) == (chosen, [1e-3] if lower == 0.88 else [])


@pytest.mark.parametrize("metric", ["relative_error", "loss"])
@pytest.mark.parametrize(
    ("on_other_seeds", "chosen"), [(0.0015, 1e-3), (1.0, 3.2e-4), (None, 3.2e-4)]
)
def test_a_best_rate_beside_a_collapse_must_hold_on_other_seeds(metric, on_other_seeds, chosen):
    def result(entry):
        error = {1e-4: 0.01, 3.2e-4: 0.0022, 1e-3: 0.0013, 3.2e-3: 1.0}[entry.trial.recipe.lr]
        if entry.trial.seed != TUNING_SEED and entry.trial.recipe.lr == 1e-3:
            error = on_other_seeds
        scores = {f"val_{metric}": error}
        return a_record(entry, **scores) if error else a_record(entry, "diverged")

    recipe, rates = tuned(result, metric=metric, seed=TUNING_SEED + 2)
    assert (recipe.lr, rates) == (chosen, sorted({chosen, 1e-3}))


def test_a_rate_that_collapses_is_not_chosen_again_with_another_frequency():
    def result(entry):
        recipe, lucky = entry.trial.recipe, entry.trial.seed == TUNING_SEED
        if recipe.lr > 1e-3 or (recipe.lr == 1e-3 and not lucky):
            return a_record(entry, val_relative_error=1.0)
        return a_record(
            entry, val_relative_error=1e-6 / recipe.lr + abs(recipe.frequency - 8) / 1e4
        )

    recipe, _ = tuned(result, ("lr", "frequency"), metric="relative_error")
    assert (recipe.lr, recipe.frequency) == (3.2e-4, 8)


def test_a_search_stops_at_its_budget():
    recipe, rates = tuned(best_at(1e9), budget=4)
    assert (recipe.lr, len(rates)) == (1e-2, 4)


def test_a_search_goes_down_from_divergence():
    def result(entry):
        return a_record(entry, "diverged") if entry.trial.recipe.lr > 5e-5 else best_at(1)(entry)

    assert tuned(result)[0].lr == 3.2e-5


def test_a_search_gets_off_a_plateau():
    def result(entry):
        return a_record(entry, val_accuracy=0.9 if entry.trial.recipe.lr == 0.032 else 0.1)

    assert tuned(result, metric="accuracy")[0].lr == 0.032


def test_a_search_that_only_fails_keeps_the_usual_rate():
    recipe, rates = tuned(lambda entry: a_record(entry, "failed"))
    assert (recipe.lr, len(rates)) == (1e-3, 3)


@pytest.mark.parametrize("order", range(3))
def test_two_settings_are_tuned_together_whichever_trial_ends_first(order):
    def result(entry):
        recipe = entry.trial.recipe
        # A higher frequency wants a lower rate.
        loss = (
            abs(math.log(recipe.frequency / 32))
            + math.log(recipe.lr * recipe.frequency * 100) ** 2 / 9
        )
        return a_record(entry, val_loss=loss)

    recipe, rates = tuned(result, ("lr", "frequency"), order=order)
    assert (recipe.lr, recipe.frequency, len(rates)) == (3.2e-4, 32, 13)


def test_two_settings_follow_a_ridge_that_begins_just_below_the_best():
    ridge = {(1e-3, 8): 18.0, (3.2e-3, 8): 17.95, (3.2e-3, 4): 19.0, (3.2e-3, 2): 20.0}

    def result(entry):
        recipe = entry.trial.recipe
        return a_record(entry, val_psnr=ridge.get((recipe.lr, recipe.frequency), 17.5))

    recipe, _ = tuned(result, ("lr", "frequency"), metric="psnr")
    assert (recipe.lr, recipe.frequency) == (3.2e-3, 2)


def judged(gains, folder=None, order=0, looks=LOOKS, **plan):
    def result(entry):
        noise = np.random.default_rng([entry.trial.seed, list(gains).index(entry.label)]).normal()
        return a_record(entry, test_accuracy=0.5 + 0.02 * (gains[entry.label] + noise))

    def strategy():
        ledger.ask(first := with_seeds(entries, range(5)))
        yield from ledger.wait_for(first)
        yield from until_decided(ledger)

    entries = [an_entry(activation=name) for name in gains]
    ledger = ledger_for(entries, folder, looks=looks, **plan)
    ran = carry_out(ledger, strategy(), result, order)
    (comparison,) = compare(ledger.study())
    return comparison, len(ran)


GAINS = {"relu": 0, "gelu": 15, "mish": -1.2, "elu": 0}


def test_only_what_is_undecided_gets_more_seeds():
    comparison, _ = judged(GAINS)
    seeds = {contender.label: len(contender.runs) for contender in comparison.contenders}
    outcomes = {label: verdict.outcome for label, verdict in comparison.verdicts["relu"].items()}
    assert outcomes == {"gelu": "better", "mish": "worse", "elu": "undecided"}
    assert (seeds["gelu"], seeds["elu"], seeds["relu"]) == (5, 40, 40)
    assert 5 < seeds["mish"] < 40


def test_the_verdicts_are_the_same_in_any_order_and_after_a_pause():
    unbroken, trials = judged(GAINS)
    folder = InMemory()
    _, first_look = judged(GAINS, folder, looks=(5,))
    resumed, later = judged(GAINS, folder, order=1)
    assert (resumed.verdicts, first_look, first_look + later) == (unbroken.verdicts, 20, trials)


def test_the_first_look_alone_is_as_strict_as_the_first_of_four():
    alone, of_four = (judged(GAINS, looks=looks)[0] for looks in ((5,), LOOKS))
    gelu = alone.verdicts["relu"]["gelu"]
    assert gelu == of_four.verdicts["relu"]["gelu"]
    assert gelu.p_value > replace(alone, looks=None).verdicts["relu"]["gelu"].p_value


def test_seeds_go_on_while_a_verdict_against_any_baseline_is_undecided():
    comparison, _ = judged({"relu": 0, "gelu": 15, "mish": 15}, baselines=("relu", "gelu"))
    assert [len(contender.runs) for contender in comparison.contenders] == [5, 40, 40]
