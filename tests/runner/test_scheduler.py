"""The scheduler, with workers that follow a script. test_studies.py has real ones."""

from collections import Counter
from pathlib import Path
from queue import SimpleQueue

import pytest
from study_parts import a_trial, an_entry

from nonlin import NonlinError
from nonlin.runner.estimate import Estimator
from nonlin.runner.local import LocalPool
from nonlin.runner.messages import Died, Finished, Job, Progress, Ready, Refused, Threads, needs
from nonlin.runner.pool import Worker
from nonlin.runner.progress import Meter
from nonlin.runner.scheduler import ATTEMPTS, Scheduler
from nonlin.study import Environment
from nonlin.study.outcome import Outcome

DONE = Finished(Outcome(status="diverged"), Environment())


class Scripted(Worker):
    def __init__(self, greeting, answer):
        self.orders, self.answer, self.news = [], answer, SimpleQueue()
        self.news.put(greeting)

    def send(self, order):
        self.orders.append(order)
        for news in self.answer(order):
            self.news.put(news)

    def receive(self):
        return self.news.get()

    def stop(self):
        self.news.put(Died("stopped"))


class ScriptedPool(LocalPool):
    _fit_in_memory = 1000

    def __init__(self, answer, cores=2, greeting=Ready(("cpu",))):  # noqa: B008
        super().__init__("auto", None)
        self._cores, self.script, self.workers = cores, (greeting, answer), []

    def start_worker(self):
        self.workers.append(Scripted(*self.script))
        self._started.append(self.workers[-1])
        return self.workers[-1]

    def jobs(self):
        return [[order for order in w.orders if isinstance(order, Job)] for w in self.workers]


def run(pool, seeds):
    entries = [an_entry(seed=seed) for seed in range(seeds)]
    meter = Meter({"f00d": 100}, quiet=True)
    meter.expect(entries, stored=0)
    scheduler = Scheduler(pool, dict.fromkeys(needs(a_trial()).values()), meter)
    with pool:
        results = scheduler.run([Job(entry.trial, Path(), None) for entry in entries])
        return {trial.seed: result for trial, result in results}


def finishes(order):
    return [Progress(0.5), DONE] if isinstance(order, Job) else []


def test_each_trial_runs_once_and_data_goes_once_to_each_worker():
    pool = ScriptedPool(finishes)
    assert sorted(run(pool, 30)) == list(range(30))
    assert sum(map(len, pool.jobs())) == 30
    for jobs in filter(None, pool.jobs()):
        assert [len(job.parcels) for job in jobs] == [3] + [0] * (len(jobs) - 1)


def test_a_trial_that_kills_its_workers_fails_after_bounded_attempts():
    def answer(order):
        deadly = isinstance(order, Job) and order.trial.seed == 1
        return [Died("it crashed")] if deadly else finishes(order)

    pool = ScriptedPool(answer)
    results = run(pool, 4)
    assert [results[seed].outcome.status == "failed" for seed in range(4)] == [0, 1, 0, 0]
    assert "it crashed" in results[1].outcome.error
    assert Counter(job.trial.seed for jobs in pool.jobs() for job in jobs)[1] == ATTEMPTS


def test_workers_that_cannot_start_end_the_study():
    with pytest.raises(NonlinError, match=r"keep dying.*no torch"):
        run(ScriptedPool(finishes, greeting=Died("no torch")), 4)


def test_a_refusal_ends_the_study():
    with pytest.raises(NonlinError, match="wrong shape"):
        run(ScriptedPool(lambda order: [Refused("wrong shape")]), 4)


def test_the_last_trial_is_given_the_freed_cores():
    pool = ScriptedPool(None, cores=4)

    def answer(order):
        if isinstance(order, Job) and all(pool.jobs()):  # Both are running: one ends.
            return [DONE]
        return [DONE] if order == Threads(4) else []

    pool.script = Ready(("cpu",)), answer
    results = run(pool, 2)
    threads = [[o.count for o in w.orders if isinstance(o, Threads)] for w in pool.workers]
    assert sorted(threads) == [[2], [2, 4]]
    assert [result.environment.concurrency for result in results.values()] == [2, 2]


def test_workers_are_spread_over_all_cards_several_to_a_card():
    pool = ScriptedPool(None, cores=64)

    def answer(order):
        if isinstance(order, Job) and sum(map(len, pool.jobs())) == 8:
            for worker in pool.workers:
                worker.answer = finishes
                worker.news.put(DONE)
        return []

    pool.script = Ready(("cuda:0", "cuda:1")), answer
    assert len(run(pool, 20)) == 20
    assert Counter(jobs[0].device for jobs in pool.jobs()) == {"cuda:0": 4, "cuda:1": 4}


def test_workers_are_limited_by_memory():
    pool = ScriptedPool(finishes, cores=64)
    pool._fit_in_memory = 3
    run(pool, 20)
    assert len(pool.workers) == 3


def test_the_estimate_leaves_out_compiling_and_follows_each_models_pace():
    small, large = a_trial(), a_trial(model_identity="large")
    estimator = Estimator({"f00d": 100})
    estimator.expect([small, large, small.with_changes(seed=1), large.with_changes(seed=1)])
    for trial, whole in [(small, 10), (large, 100)]:
        estimator.started(trial)
        estimator.advanced(trial, 0.1, now=500)
        estimator.advanced(trial, 0.5, now=500 + 0.4 * whole)
    assert estimator.seconds_left() == pytest.approx(1.5 * (10 + 100) / 2)
    assert estimator.share_done == pytest.approx(0.25)
