"""Does the search reach in 100 trials what random search over the same space reaches in 300?

Each short or full run is one trial. Random search gives each of its formulas a full run, and skips
duplicates and those that cannot train, as the search does. Each method picks one formula on
validation data, and that is scored on test data with seeds that neither has seen.

To save time, the repeats of random search draw from one pool of random formulas. They overlap, so
its interval leaves out the luck of that pool.
"""

import argparse
import shelve
import statistics
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from random import Random

from timing import print_table

from nonlin import stats
from nonlin.discovery.curves import Sampler
from nonlin.discovery.space import Space
from nonlin.driver.driver import Driver
from nonlin.driver.searching import RunningSearch
from nonlin.runner import open_pool
from nonlin.strategies.tuning import TUNING_SEED
from nonlin.study import Environment, Outcome, Record, Trial
from nonlin.study.comparison import score_of
from nonlin.training.loop import train

TASK = {"task": "field", "model": "mlp(depth=2, width=32)", "steps": 200, "batch_size": 128}
TASK |= {"lr": 0.01, "tune": False}
FRESH_SEEDS = range(5)


class Trials:
    """Runs trials in this process. One that several repeats ask for is run once."""

    def __init__(self, driver: Driver, folder: Path, outcomes: shelve.Shelf[Outcome]) -> None:
        self.driver, self.folder, self.outcomes = driver, folder, outcomes
        self.planned = self.search("usual").planned_search
        self.metric = self.planned.data.metric

    def search(self, name: str, **settings: int) -> RunningSearch:
        return RunningSearch(TASK | settings | {"out": self.folder / name}, "", self.driver)

    def run(self, trial: Trial) -> Outcome:
        if trial.key not in self.outcomes:
            shared = self.planned.shared
            self.outcomes[trial.key] = train(trial, model=shared["model"], data=shared["data"])
        return self.outcomes[trial.key]

    def score(self, formula: str, seed: int, split: str) -> float:
        entry = self.planned.with_formula(self.planned.baselines[0], formula)
        outcome = self.run(entry.trial.with_changes(seed=seed, tuning=split == "val"))
        record = Record(**dict(entry), outcome=outcome, environment=Environment())
        return score_of(record, split, self.metric)

    def fresh_score(self, formula: str) -> float:
        return statistics.fmean(self.score(formula, seed, "test") for seed in FRESH_SEEDS)


def by_search(trials: Trials, budget: int, repeat: int) -> str:
    """Return the first finalist of a search with the default settings."""
    search = trials.search(str(repeat), trials=budget, search_seed=repeat)
    strategy, ledger, waiting = search.strategy(), search.ledger, []
    next(strategy)
    while ledger.finalists is None:
        waiting += ledger.take_unstarted()
        entry = waiting.pop(0)
        record = Record(**dict(entry), outcome=trials.run(entry.trial), environment=Environment())
        ledger.add(record)
        with suppress(StopIteration):
            strategy.send(record)
    assert ledger.plan().search.trials == budget
    return ledger.finalists[0]


def random_formulas(count: int) -> list[str]:
    space, sampler, chance = Space(), Sampler({}), Random("random search 0")
    formulas: dict[bytes, str] = {}
    while len(formulas) < count:
        curve = sampler.curve(tree := space.random(chance))
        if curve.can_train:
            formulas.setdefault(curve.identity, space.text(tree))
    return list(formulas.values())


def at_random(trials: Trials, pool: list[str], budgets: tuple[int, ...], repeat: int) -> list[str]:
    """Return the best formula within each budget."""
    formulas = Random(repeat).sample(pool, max(budgets))

    def badness(formula: str) -> float:
        return trials.metric.badness(trials.score(formula, TUNING_SEED, "val"))

    return [min(formulas[:budget], key=badness) for budget in budgets]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--pool", type=int, default=900, help="Formulas for random search.")
    parser.add_argument("--keep", type=Path, help="A file of outcomes, from which to go on.")
    arguments = parser.parse_args()
    few, many = arguments.trials, 3 * arguments.trials
    methods = (f"search, {few}", f"random, {few}", f"random, {many}")
    with (
        tempfile.TemporaryDirectory() as folder,
        open_pool(1, "cpu", None, "nonlin") as pool,
        shelve.open(str(arguments.keep or Path(folder, "outcomes"))) as outcomes,
    ):
        trials, scores = Trials(Driver(pool, quiet=True), Path(folder), outcomes), []
        drawn = random_formulas(arguments.pool)
        for repeat in range(arguments.repeats):
            picks = [by_search(trials, few, repeat), *at_random(trials, drawn, (few, many), repeat)]
            scores.append([trials.fresh_score(pick) for pick in picks])
            for method, pick, score in zip(methods, picks, scores[-1], strict=True):
                print(f"Repeat {repeat}, {method}: {trials.metric.format(score)} for {pick}")
            print(f"{len(outcomes)} trials, {time.process_time():.0f} s so far", flush=True)
        usual = [(one.label, trials.fresh_score(one.label)) for one in trials.planned.baselines]

    def with_interval(values: list[float]) -> str:
        found = stats.estimate(values)
        return f"{found.mean:.2f} ± {found.error:.2f}"

    rows = [
        (
            method,
            with_interval([row[at] for row in scores]),
            with_interval([row[0] - row[at] for row in scores]) if at else "",
            f"{sum(row[0] >= row[at] for row in scores)} of {len(scores)}" if at else "",
        )
        for at, method in enumerate(methods)
    ]
    rows += [(label, f"{score:.2f}", "", "") for label, score in usual]
    header = ("method, trials", "test PSNR, dB", "the search's lead", "repeats that it matches")
    print_table(header, rows, "The pick's score on fresh seeds: the mean, ± half its 95% interval")


if __name__ == "__main__":
    main()
