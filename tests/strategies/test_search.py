"""Whole searches, planned as a user's are, over results that a function of the trial makes up."""

import csv
import io
import math
import random
from contextlib import suppress
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats
from rich.console import Console
from study_parts import a_record

import nonlin
from nonlin import NonlinError, report
from nonlin.discovery.curves import Sampler, curve_of
from nonlin.discovery.space import Space
from nonlin.driver.found import Found
from nonlin.driver.searching import RunningSearch
from nonlin.strategies import screening
from nonlin.strategies.grid import with_seeds

SMALL = {"trials": 12, "parallel": 4, "seeds": 5}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(activation, seed, steps=100):
    raise AssertionError("The results are made up.")


def train_at(activation, seed, lr=0.01):
    raise AssertionError("The results are made up.")


class Simulation:
    """Answers a search's trials as this many workers would, in a random order."""

    def __init__(self, loss, workers=1, stored=None, stop_after=math.inf, **settings):
        if "data" not in settings:
            settings = {"experiment": train, "metric": "loss"} | settings
        self.said, self.ran, self.queues = [], [], []
        idle = SimpleNamespace(results=tuple)
        driver = SimpleNamespace(runner=idle, say=self.said.append, workers=workers)
        search = RunningSearch(SMALL | settings, "nonlin search", driver)
        self.folder, ledger = search.folder, search.ledger
        self.stored = {} if stored is None else stored
        self.folder.record = lambda entry: self.stored.get(entry.trial.key)
        self.folder.store_record = lambda record: self.stored.update({record.trial.key: record})
        strategy, chance, waiting = search.strategy(), random.Random(workers), []
        next(strategy, None)
        while (waiting := waiting + search.take_jobs()) and len(self.ran) < stop_after:
            self.queues.append(len(waiting))
            entry, _ = waiting.pop(chance.randrange(min(workers, len(waiting))))
            self.ran.append(entry)
            ledger.add(record := self.result(entry, loss(entry.trial), search))
            with suppress(StopIteration):
                strategy.send(record)
        self.plan, self.found = ledger.plan(), Found.of(ledger.study(), lambda _: [])

    def result(self, entry, loss, search):
        if isinstance(loss, str):
            return a_record(entry, loss)
        name = search.planned_search.data.metric.name
        splits = ("val",) if entry.trial.tuning else ("val", "test")
        return a_record(entry, **{f"{split}_{name}": loss for split in splits})


def luck(trial):
    """The same on validation and test data, so that judging on a seed of the search would show."""
    return random.Random(f"{trial.formula} {trial.seed}").gauss(0, 0.01)


@cache
def distance(formula, target="0.25*gelu(4*x)"):
    return float(
        np.abs(curve_of(nonlin.get(formula)).slopes - curve_of(nonlin.get(target)).slopes).mean()
    )


def like_a_sharp_gelu(trial):
    return 1 + distance(trial.activation) + luck(trial) / 100


def baselines_are_poor(trial):
    return 1 + (trial.activation in ("relu", "gelu")) + luck(trial)


@pytest.mark.heavy
@pytest.mark.parametrize(("seeds", "searches"), [(5, 500), ("auto", 100)])
def test_among_equal_candidates_at_most_one_search_in_twenty_names_a_winner(seeds, searches):
    winners = 0
    for number in range(searches):

        def loss(trial, number=number):
            return random.Random(f"{number} {trial.formula} {trial.seed}").gauss(1, 0.05)

        # One baseline is the easiest to beat by luck.
        settings = {"baseline": "relu", "finalists": 5, "seeds": seeds, "search_seed": number}
        found = Simulation(loss, **settings).found
        assert len(found.finalists) == 5 and not found.pending
        winners += found.winner is not None
    print(f"{winners} of {searches} searches named a winner")
    assert winners <= 0.05 * searches


def test_a_search_learns_from_its_scores():
    found = Simulation(
        lambda t: distance(t.activation, "0.5*tanh(3*x)"), trials=70, parallel=8
    ).found
    space, sampler, chance = Space(), Sampler({}), random.Random(0)
    trees = [space.random(chance) for _ in range(200)]
    at_random = [
        distance(space.text(t), "0.5*tanh(3*x)") for t in trees if sampler.curve(t).can_train
    ]
    later = [one.scores[0] for one in found.candidates[20:]]
    assert np.median(later) < np.quantile(at_random, 0.1)
    assert min(later) <= min(at_random)


def test_many_get_short_runs_few_get_full_ones_and_none_is_tested_before_the_end():
    run = Simulation(like_a_sharp_gelu, trials=30, finalists=2)
    screened, judged = run.ran[:30], run.ran[30:]
    assert all(e.trial.tuning for e in screened) and not any(e.trial.tuning for e in judged)
    short = {e.label for e in screened if e.trial.arguments == {"steps": 50}}
    full = {e.label for e in screened if not e.trial.arguments}
    assert len(short) == len(run.found.candidates) > 3 * len(full)
    assert {f.label for f in run.found.finalists} <= full < short
    assert {e.trial.seed for e in screened}.isdisjoint(e.trial.seed for e in judged)
    assert len(judged) == 4 * 5
    assert run.found.search.trials == 30


def test_the_workers_do_not_change_the_answer_and_sixteen_have_work():
    one, many = (Simulation(like_a_sharp_gelu, n, trials=50, parallel=None) for n in (1, 16))
    assert [e.trial.key for e in one.ran] != [e.trial.key for e in many.ran]
    assert one.found.candidates == many.found.candidates
    assert one.found.verdicts == many.found.verdicts
    assert min(one.queues[:20]) >= 16


def test_a_stopped_search_goes_on_to_the_same_end():
    whole = Simulation(like_a_sharp_gelu)
    begun = Simulation(like_a_sharp_gelu, workers=3, stop_after=7)
    assert begun.found.winner is None and "unfinished" in repr(begun.found)
    with pytest.raises(NonlinError, match="unfinished"):
        _ = begun.found.best
    rest = Simulation(like_a_sharp_gelu, stored=begun.stored)
    assert len(begun.ran) + len(rest.ran) == len(whole.ran)
    assert rest.found.candidates == whole.found.candidates
    longer = Simulation(like_a_sharp_gelu, stored=rest.stored, trials=18)
    assert sum(entry.trial.tuning for entry in longer.ran) < 18 - 9


def test_a_budget_in_minutes_is_kept_and_not_spent_twice(monkeypatch):
    clock = SimpleNamespace(now=1.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(screening, "time", clock)

    def slow(trial):
        clock.now += trial.tuning * trial.arguments.get("steps", 100) / 25
        return like_a_sharp_gelu(trial)

    timed, stored = {"trials": None, "parallel": None, "minutes": 1}, {}
    for stop_after in (10, math.inf):
        run = Simulation(slow, stored=stored, stop_after=stop_after, **timed)
        run.folder.store_plan(run.plan)
    assert 54 <= clock.now - 1 <= 66
    again = Simulation(slow, workers=8, stored=stored, **timed)
    assert not again.ran and again.found.candidates == run.found.candidates


def test_a_budget_in_trials_owes_nothing_to_an_earlier_one_in_minutes():
    alone = Simulation(like_a_sharp_gelu, parallel=None)
    timed = Simulation(like_a_sharp_gelu, parallel=None, minutes=1)
    timed.folder.store_plan(timed.plan)
    after = Simulation(like_a_sharp_gelu, parallel=None, stored=timed.stored)
    assert after.found.candidates == alone.found.candidates != timed.found.candidates


def in_one_folder(loss, *commands):
    stored, runs = {}, []
    for settings in commands:
        runs.append(run := Simulation(loss, stored=stored, **settings))
        run.folder.store_plan(run.plan)
    return [run.found for run in runs]


def test_each_new_judging_in_a_folder_is_stricter_and_says_so():
    def loss(trial):
        return 1 + luck(trial)

    commands = [{}, {}, {"trials": 30}, {"seeds": 6}, {"search_seed": 1, "trials": 24}]
    commands += [{"fresh": True}, {"baseline": "relu"}, {"trials": 30}]
    found = in_one_folder(loss, *commands)
    assert [one.search.judging for one in found] == [1, 1, 2, 3, 4, 1, 1, 2]
    assert found[0].verdicts == found[1].verdicts

    for study, divisor in ((found[0], 1), (found[2], 2), (found[4], 12)):
        label, scores = study.finalists[0].label, {}
        for record in study.records:
            scores.setdefault(record.label, []).append(record.outcome.test_loss)
        # Three finalists and two baselines make seven comparisons.
        test = scipy.stats.ttest_rel(scores[label], scores["relu"])
        expected = test.confidence_interval(1 - 0.05 / (7 * divisor))
        assert study.verdicts[label].interval == pytest.approx(tuple(expected))
        text = study._repr_html_()
        assert ("verdicts are stricter" in text) == ("earlier judging" in text) == (divisor > 1)


def test_test_scores_do_not_order_the_finalists():
    found = Simulation(lambda trial: 1 + luck(trial), finalists=2).found
    uneven, even = (one.label for one in found.finalists)

    def order(spread_of_test_scores, later_val_score):
        def record(old, seed):
            val = {uneven: 4 if seed % 2 else 0.5, even: 1.5}.get(old.label, 2)
            val = later_val_score if seed >= 5 and old.label == even else val
            (entry,) = with_seeds([old], [seed])
            return a_record(entry, val_loss=val, test_loss=spread_of_test_scores**seed)

        first = [one for one in found.records if one.trial.seed == 0]
        records = tuple(record(one, seed) for one in first for seed in range(10))
        return [one.label for one in replace(found, records=records, looks=(5, 10)).finalists]

    # The arithmetic mean puts the even one first, and the geometric mean the other.
    assert order(1.01, 1.5) == order(100, 1.5) == order(1.01, 50) == [even, uneven]


def test_the_page_of_a_call_with_no_arguments_shows_a_call_that_parses():
    run = Simulation(lambda trial: "diverged")
    run.folder.store_plan(run.plan)
    page = report.write(replace(run.found, command="nonlin.search()")).read_text(encoding="utf-8")
    assert "nonlin.search(fresh=True)" in page


def test_a_winner_is_the_best():
    found = Simulation(baselines_are_poor).found
    assert found.best == found.winner == found.finalists[0]
    assert found.verdicts[found.best.label].outcome == "better"
    assert f"{found.best.label} is better than every baseline" in repr(found)


def test_beating_only_some_baselines_wins_nothing_and_the_best_baseline_is_kept():
    def loss(trial):
        return {"relu": 2, "mish": 0.5}.get(trial.activation, 1) + luck(trial)

    found = Simulation(loss, baseline=["relu", "mish"]).found
    assert {verdict.outcome for verdict in found.verdicts.values()} == {"better"}
    assert found.winner is None and found.best == nonlin.get("mish")
    assert "none is better" in repr(found)


def test_a_baseline_under_another_spelling_is_no_finalist():
    def loss(trial):
        return distance(trial.activation, "silu")

    found = Simulation(loss, baseline="x/(1 + exp(-x))").found
    assert found.front[0].formula == "silu"
    assert nonlin.get("silu") not in found.finalists


def test_a_gate_may_be_a_baseline():
    def accuracy(trial):
        return 0.5 + trial.gated / 4 + luck(trial)

    run = Simulation(accuracy, data="digits", model="mlp", baseline=["swiglu", "relu"])
    assert {e.label for e in run.ran if e.trial.gated} == {"swiglu"}
    assert run.found.winner is None
    with pytest.raises(NonlinError, match="keep swiglu"):
        _ = run.found.best


def test_candidates_run_at_the_rate_of_the_best_baseline_and_finalists_are_tuned():
    def loss(trial):
        best = {"relu": 0.001, "gelu": 0.1}.get(trial.activation, 0.32)
        return abs(math.log(trial.arguments["lr"] / best)) + 1 + (trial.activation == "relu")

    run = Simulation(loss, experiment=train_at)
    assert {e.trial.arguments["lr"] for e in run.ran if e.setting == "full run"} == {0.1}
    rates = {record.label: record.trial.arguments["lr"] for record in run.found.records}
    assert sorted(rates.values()) == [0.001, 0.1, 0.32, 0.32, 0.32]


def test_a_published_recipe_is_shortened_but_not_tuned():
    run = Simulation(lambda trial: 0.5 + luck(trial), data="digits", recipe="paper")
    lengths = {(entry.setting == "short run", entry.trial.recipe.epochs) for entry in run.ran}
    assert lengths == {(True, 2), (False, 5)}
    assert {entry.trial.recipe.lr for entry in run.ran} == {0.001}


def test_an_equation_gets_no_formula_without_a_second_derivative():
    found = Simulation(lambda trial: 1 + luck(trial), data="helmholtz", tune=False).found
    assert found.baselines == ("tanh", "sine")
    assert not any(nonlin.get(one.formula).is_piecewise_linear for one in found.candidates)


def test_variations_are_judged_against_their_start():
    found = Simulation(lambda trial: 1 + luck(trial), start="hard_swish").found
    assert found.baselines == ("hard_swish", "relu", "gelu")
    assert all("hard_swish" in one.formula for one in found.candidates) and found.candidates[5:]


def test_a_bad_candidate_costs_one_trial():
    def loss(trial):
        return {"silu": "failed", "elu": "diverged"}.get(trial.activation) or 1 + luck(trial)

    run = Simulation(loss)
    assert [sum(e.label == bad for e in run.ran) for bad in ("silu", "elu")] == [1, 1]
    assert len(run.found.finalists) == 3 and not run.found.failed


def test_a_search_in_which_all_fails_stops_early():
    with pytest.raises(NonlinError, match="Every trial so far has failed"):
        Simulation(lambda trial: "failed", trials=1000)


def test_a_search_in_which_all_diverges_finds_nothing():
    found = Simulation(lambda trial: "diverged").found
    assert (found.finalists, found.front, found.winner) == ([], [], None)
    assert "found no formula" in report.write(found).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trials": 0}, "trials cannot be 0"),
        ({"trials": 10**6}, "trials cannot be 1000000"),
        ({"minutes": math.nan}, "minutes cannot be nan"),
        ({"short": 2}, "short cannot be 2"),
        ({"start": ["relu", "gelu"]}, "a name or a formula"),
        ({"steps": [10, 20]}, "one setting"),
        ({"activations": ["relu"]}, "Give baseline or start"),
        ({"data": "digits", "finalist": 2}, "Did you mean 'finalists'"),
    ],
)
def test_mistakes_are_found_before_any_trial(settings, message):
    with pytest.raises(NonlinError, match=message):
        Simulation(None, **settings)


def test_a_file_of_the_users_is_not_replaced(tmp_path):
    (tmp_path / "candidates.csv").write_text("name,votes\n")
    with pytest.raises(NonlinError, match="would replace"):
        Simulation(None, out=tmp_path)


def test_the_front_is_in_the_terminal_the_csv_and_the_page():
    found = Simulation(like_a_sharp_gelu, trials=40, seeds=2, finalists=1).found
    first = {one.formula: (one.size, one.scores[0]) for one in found.candidates}
    unbeaten = {
        formula
        for formula, (size, loss) in first.items()
        if not any(s <= size and other < loss for s, other in first.values())
    }
    assert {one.formula for one in found.front} == unbeaten and len(unbeaten) > 1

    report.print_summary(found, console := Console(file=io.StringIO(), width=200))
    page = report.write(found).read_text(encoding="utf-8").replace("<wbr>", "")
    for text in (console.file.getvalue(), page):
        assert f"It tried {len(first)} candidates in 40 trials" in text
        assert all(formula in text for formula in unbeaten)
    assert 'class="picture front"' in page
    with (found.folder / "candidates.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["formula"] for row in rows] == list(first)
    assert {row["formula"] for row in rows if row["on_front"] == "True"} == unbeaten
