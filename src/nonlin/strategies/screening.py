"""Short runs for many formulas and full runs for few, on validation data alone.

Several trials are chosen ahead of their results. Those are read in the order in which they would
end on a cluster of that many workers, whatever the real order, so the choices are always the same.
"""

import heapq
import itertools
import math
import time
from collections.abc import Callable
from typing import NamedTuple

from nonlin.discovery.explorer import Candidate, Explorer
from nonlin.errors import NonlinError
from nonlin.stats import Metric
from nonlin.strategies.ledger import Ledger, Strategy
from nonlin.study import Entry, Outcome
from nonlin.study.search_log import SearchLog, Tried

_PROMOTE_EVERY = 5
_CLOSING_SHARE = 1 / 6
_MOST_CLOSING = 32
_FAILURES_TO_STOP = 8


class _Run(NamedTuple):
    end: float
    """When it would end, in the time that a full run takes."""
    number: int
    length: float
    candidate: Candidate
    entry: Entry


class Screening:
    def __init__(
        self,
        explorer: Explorer,
        metric: Metric,
        log: SearchLog,
        trials: int,
        say: Callable[[str], None],
    ) -> None:
        """`log` has the settings, and what earlier commands spent on this search."""
        self.budget = min(trials, log.trials_in_time or trials)
        self.asked = 0
        self._ran_earlier = log.trials
        self._explorer, self._metric, self._log, self._say = explorer, metric, log, say
        self._running: list[_Run] = []
        self._scores: dict[Candidate, list[float | None]] = {}
        self._errors: dict[Candidate, str] = {}
        self._failures = 0
        self._now = self._work_asked = self._work_done = 0.0
        """Counted in full runs, on the imagined cluster."""
        self._waiting_since: float | None = None
        """When this command first had to wait for a trial. Replaying stored ones takes no time."""
        self._leader: Candidate | None = None

    def run(self, ledger: Ledger, entry_for: Callable[[str, int], Entry]) -> Strategy:
        """`entry_for` makes the trial of a formula's nth run, counting from 0."""

        def start(candidate: Candidate) -> None:
            entry = entry_for(candidate.text, candidate.runs)
            length = 1.0 if candidate.runs else self._log.short
            run = _Run(self._now + length, self.asked, length, candidate, entry)
            heapq.heappush(self._running, run)
            candidate.runs += 1
            self.asked += 1
            self._work_asked += length
            ledger.ask([entry])

        def read_until(left: int) -> Strategy:
            while len(self._running) > left:
                run = heapq.heappop(self._running)
                while not (record := ledger.result(run.entry)):
                    self._waiting_since = self._waiting_since or time.monotonic()
                    yield
                self._read(run, record.outcome)

        explorer = self._explorer
        while self.asked < _exploring(self.budget):
            promotes = self.asked >= self._log.parallel and not self.asked % _PROMOTE_EVERY
            if not (candidate := (promotes and explorer.promote()) or explorer.propose()):
                break
            start(candidate)
            yield from read_until(self._log.parallel - 1)
            self._fit_budget_to_time()
        yield from read_until(0)
        while self.asked < self.budget and (candidate := explorer.promote()):
            start(candidate)
        yield from read_until(0)
        self.budget = self.asked
        self._log, self._waiting_since = self.log(), None

    @property
    def trials_left(self) -> int:
        """0 while the budget still depends on the time."""
        log = self._log
        return 0 if log.minutes and not log.trials_in_time else self.budget - self.asked

    def finalists(self, count: int) -> list[str]:
        """The leaders. Those that have had a full run come first."""
        leaders = sorted(self._explorer.leaders(), key=lambda one: len(one.badness) < 2)
        return [one.text for one in leaders[:count]]

    def log(self) -> SearchLog:
        tried = tuple(
            Tried(
                formula=c.text,
                size=c.size,
                scores=tuple(self._scores[c]),
                error=self._errors.get(c),
            )
            for c in self._explorer.candidates
            if c in self._scores
        )
        return self._log.model_copy(update={"tried": tried, "seconds": self._seconds()})

    def _read(self, run: _Run, outcome: Outcome) -> None:
        metric, candidate = self._metric, run.candidate
        score = outcome.scores.get(f"val_{metric.name}")
        if outcome.status == "ok" and score is None:
            raise NonlinError(
                f"{run.entry.trial.model} gives no validation score, and a search must not choose "
                'by test scores. Have it return {"val": ..., "test": ...}, or only {"val": ...}.'
            )
        self._now = run.end
        self._work_done += run.length
        self._scores.setdefault(candidate, []).append(score)
        candidate.badness.append(_badness(score, metric))
        if outcome.error_line:
            self._errors[candidate] = outcome.error_line
        self._failures += outcome.status == "failed"
        if self._failures == self._ended == min(_FAILURES_TO_STOP, self.budget):
            raise NonlinError(f"Every trial so far has failed. The last:\n{outcome.error}")
        self._announce_leader()

    def _announce_leader(self) -> None:
        leader = next(iter(self._explorer.leaders()), None) if self._waiting_since else None
        if leader and leader is not self._leader:
            self._leader, (first, *full) = leader, self._scores[leader]
            scores = [score for score in full or [first] if score is not None]
            metric = self._metric.fitted_to(scores)
            runs = "in full runs" if full or self._log.short == 1 else "in a short run"
            self._say(
                f"Best so far, of {len(self._scores)}: {leader.text}, with "
                f"{metric.format(metric.average(scores).mean)} on validation data {runs}."
            )

    @property
    def _ended(self) -> int:
        return self.asked - len(self._running)

    def _seconds(self) -> float:
        return self._log.seconds + (
            time.monotonic() - self._waiting_since if self._waiting_since else 0
        )

    def _fit_budget_to_time(self) -> None:
        """End the exploring now, if the trials so far and the closing ones will use up the time."""
        log = self._log
        if not (log.minutes and self._waiting_since) or log.trials_in_time:
            return
        if self.asked < self._ran_earlier:  # Their time is counted already.
            return
        budget = next(n for n in itertools.count(self.asked) if _exploring(n) == self.asked)
        seconds = self._seconds()
        if self._ended >= log.parallel:  # Before that, the pace is not known.
            seconds *= (self._work_asked + budget - self.asked) / self._work_done
        if seconds >= 60 * log.minutes:
            self.budget = min(self.budget, budget)
            self._log = log.model_copy(update={"trials_in_time": self.budget})


def _exploring(budget: int) -> int:
    """How many trials come before the closing ones, which are all full runs of the leaders."""
    return budget - min(round(budget * _CLOSING_SHARE), _MOST_CLOSING)


def _badness(score: float | None, metric: Metric) -> float:
    if score is None:
        return math.inf
    return metric.badness(math.log(max(score, 1e-300)) if metric.scale == "log" else score)
