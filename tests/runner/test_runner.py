"""The runner, with workers that follow a script. The tests of whole studies have real ones."""

from collections import Counter
from queue import SimpleQueue

import pytest

from nonlin import NonlinError
from nonlin.runner.local import LocalPool
from nonlin.runner.messages import Assignment, Died, Job, Progress, Ready, Refused, Result, Threads
from nonlin.runner.pool import Worker
from nonlin.runner.runner import ATTEMPTS, Runner

DONE = object()
"""Stands for the result of whichever job the worker has."""


class Scripted(Worker):
    def __init__(self, greeting, answer):
        self.orders, self.answer, self.events = [], answer, SimpleQueue()
        self.events.put(greeting)

    def send(self, order):
        self.orders.append(order)
        for events in self.answer(order):
            self.events.put(events)

    def receive(self):
        event = self.events.get()
        if event is not DONE:
            return event
        return Result([order for order in self.orders if isinstance(order, Assignment)][-1].job.key)

    def stop(self):
        self.events.put(Died("stopped"))


class ScriptedPool(LocalPool):
    _fit_in_memory = 1000

    def __init__(self, answer, cores=2, greeting=Ready(("cpu",))):  # noqa: B008
        super().__init__("auto", None, "os")
        self._cores, self.script, self.workers = cores, (greeting, answer), []

    def start_worker(self):
        self.workers.append(Scripted(*self.script))
        self._started.append(self.workers[-1])
        return self.workers[-1]

    def jobs(self):
        return [
            [order for order in w.orders if isinstance(order, Assignment)] for w in self.workers
        ]


def run(pool, count):
    runner, shared = Runner(pool), {"data": [1, 2], "model": "mlp"}
    for number in range(count):
        runner.submit(Job(str(number), print, shared=shared))
    with pool:
        return {int(result.key): result for result in runner.results()}


def finishes(order):
    return [Progress(0.5), DONE] if isinstance(order, Assignment) else []


def test_each_trial_runs_once_and_data_goes_once_to_each_worker():
    pool = ScriptedPool(finishes)
    assert sorted(run(pool, 30)) == list(range(30))
    assert sum(map(len, pool.jobs())) == 30
    for jobs in filter(None, pool.jobs()):
        assert [len(job.payloads) for job in jobs] == [2] + [0] * (len(jobs) - 1)


def test_a_trial_that_kills_its_workers_fails_after_bounded_attempts():
    def answer(order):
        deadly = isinstance(order, Assignment) and order.job.key == "1"
        return [Died("it crashed")] if deadly else finishes(order)

    pool = ScriptedPool(answer)
    results = run(pool, 4)
    assert [bool(results[seed].error) for seed in range(4)] == [0, 1, 0, 0]
    assert "it crashed" in results[1].error
    assert Counter(one.job.key for jobs in pool.jobs() for one in jobs)["1"] == ATTEMPTS


def test_workers_that_cannot_start_end_the_study():
    with pytest.raises(NonlinError, match=r"keep dying.*no torch"):
        run(ScriptedPool(finishes, greeting=Died("no torch")), 4)


def test_a_refusal_ends_the_study():
    with pytest.raises(NonlinError, match="wrong shape"):
        run(ScriptedPool(lambda order: [Refused("wrong shape")]), 4)


def test_the_last_trial_is_given_the_freed_cores():
    pool = ScriptedPool(None, cores=4)

    def answer(order):
        if isinstance(order, Assignment) and all(pool.jobs()):  # Both are running: one ends.
            return [DONE]
        return [DONE] if order == Threads(4) else []

    pool.script = Ready(("cpu",)), answer
    results = run(pool, 2)
    threads = [[o.count for o in w.orders if isinstance(o, Threads)] for w in pool.workers]
    assert sorted(threads) == [[2], [2, 4]]
    assert [result.environment for result in results.values()] == [
        {"concurrency": 2, "threads": 2},
        {"concurrency": 2, "threads": 4},
    ]


def test_workers_are_spread_over_all_cards_several_to_a_card():
    pool = ScriptedPool(None, cores=64)

    def answer(order):
        if isinstance(order, Assignment) and sum(map(len, pool.jobs())) == 8:
            for worker in pool.workers:
                worker.answer = finishes
                worker.events.put(DONE)
        return []

    pool.script = Ready(("cuda:0", "cuda:1")), answer
    assert len(run(pool, 20)) == 20
    assert Counter(jobs[0].device for jobs in pool.jobs()) == {"cuda:0": 4, "cuda:1": 4}


def test_workers_are_limited_by_memory():
    pool = ScriptedPool(finishes, cores=64)
    pool._fit_in_memory = 3
    run(pool, 20)
    assert len(pool.workers) == 3


def test_a_job_submitted_meanwhile_takes_its_turn_by_priority():
    pool = ScriptedPool(finishes, cores=1)
    runner, order = Runner(pool), []
    for key in "abc":
        runner.submit(Job(key, print), priority=1)
    with pool:
        for result in runner.results():
            order.append(result.key)
            if result.key == "a":
                runner.submit(Job("urgent", print), priority=0)
    assert order == ["a", "b", "urgent", "c"]
