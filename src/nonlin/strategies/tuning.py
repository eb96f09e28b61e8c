"""Tuning each activation's settings by the same rule, on validation scores alone.

The values lie on a lattice around the usual ones. Tuning tries the centre and its neighbours,
then the neighbours of the best so far, until that is surrounded or the budget is spent.
One seed may survive a rate at which most collapse, so a best beside a collapse is checked.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from statistics import fmean

import numpy as np

from nonlin.stats import Metric
from nonlin.strategies.ledger import Ledger, Strategy
from nonlin.study import Entry, Outcome

TUNING_SEED = 1_000_003
"""The first seed of tuning. It is none of the judged seeds, which would be favoured by it."""
CHECKING_SEEDS = (TUNING_SEED + 1, TUNING_SEED + 2)

_RATE_STEP = 10**0.5
_OTHER_STEP = 2.0
_COLLAPSE = 20  # margins

Point = tuple[int, ...]
"""For each tuned setting, the number of steps above its usual value."""


def tune(
    ledger: Ledger,
    entries: Sequence[Entry],
    metric_of: Callable[[Entry], Metric],
    budget: int,
    on_chosen: Callable[[Entry], None],
) -> Strategy:
    """Pass each entry to `on_chosen`, with its best settings, as soon as its tuning has ended.

    Each tries at most `budget` points for each setting that it tunes.
    """
    waiting: dict[str, list[Iterator[str]]] = defaultdict(list)

    def tuner(entry: Entry) -> Iterator[str]:
        on_chosen((yield from _Tuner(ledger, entry, metric_of(entry), budget).run()))

    ready = [tuner(entry) for entry in entries]
    while True:
        for one in ready:
            if key := next(one, None):
                waiting[key].append(one)
        if not waiting:
            return
        ready = waiting.pop((yield).trial.key, [])


class _Tuner:
    def __init__(self, ledger: Ledger, entry: Entry, metric: Metric, budget: int) -> None:
        self._ledger, self._entry, self._metric = ledger, entry, metric
        self._column = f"val_{metric.name}"
        self._budget = budget * len(entry.tuned)
        self._tried: dict[Point, list[Outcome]] = defaultdict(list)

    def run(self) -> Generator[str, None, Entry]:
        """Yield the key of each trial that it waits for, and return the entry as tuned."""
        if not self._entry.tuned:
            return self._entry
        centre = (0,) * len(self._entry.tuned)
        # One run shows whether an experiment has a validation score to tune on.
        points = [centre, *(_neighbours(centre) if self._entry.trial.recipe else [])]
        while points := points[: self._budget - len(self._tried)]:
            yield from self._try(points, [TUNING_SEED])
            (first,) = self._tried[centre]
            if first.status == "ok" and self._column not in first.scores:
                return self._entry.model_copy(update={"tuned": ()})
            points = self._next_points()
        return self._at((yield from self._checked_best()))

    def _checked_best(self) -> Generator[str, None, Point]:
        """Beside a collapse, step back if that costs nothing. Otherwise, ask more seeds."""
        while len(self._tried[best := self._best()]) == 1 and "lr" in self._entry.tuned:
            others = _neighbours(best)
            slower = others.pop(2 * self._entry.tuned.index("lr"))
            if not any(self._margins_behind(point, best) > _COLLAPSE for point in others):
                break
            if self._margins_behind(slower, best) <= 1:
                return slower
            yield from self._try([best], CHECKING_SEEDS)
        return best

    def _best(self) -> Point:
        return min(self._tried, key=lambda point: (self._badness(point), _reach(point)))

    def _margins_behind(self, point: Point, best: Point) -> float:
        """NaN if the point was not tried, or if not even the best trained."""
        if point not in self._tried or self._badness(best)[0]:
            return math.nan
        scores = [self._score(point), self._score(best)]
        if self._badness(point)[0] or not np.isfinite(scores).all():
            return math.inf
        # An own experiment's metric has no margin until there are scores.
        metric = self._metric.fitted_to(scores)
        return float(np.ptp(metric.judged(scores))) / metric.known_margin

    def _try(self, points: Sequence[Point], seeds: Sequence[int]) -> Iterator[str]:
        trials = [(p, self._at(p, seed=seed, tuning=True)) for p in points for seed in seeds]
        self._ledger.ask(entry for _, entry in trials)
        for point, entry in trials:
            while not (record := self._ledger.result(entry)):
                yield entry.trial.key
            self._tried[point].append(record.outcome)

    def _next_points(self) -> list[Point]:
        """The untried neighbours of the best. All that tie for it count, to get off a plateau."""
        if len(self._tried) > 1 and all(o.status == "failed" for (o,) in self._tried.values()):
            return []
        best = self._best()
        tied = [point for point in self._tried if self._badness(point) == self._badness(best)]
        if (untried := self._untried_around(tied)) or len(best) == 1:
            return untried
        # With two settings a ridge may run diagonally, so go on from all that are as good.
        return self._untried_around(p for p in self._tried if self._margins_behind(p, best) <= 1)

    def _untried_around(self, points: Iterable[Point]) -> list[Point]:
        around = {near for point in points for near in _neighbours(point)}
        return sorted(around - self._tried.keys(), key=_reach)

    def _badness(self, point: Point) -> tuple[float, ...]:
        outcomes = self._tried[point]
        statuses = {outcome.status for outcome in outcomes}
        if statuses != {"ok"}:  # Where nothing trains, smaller values are the way out.
            return (1, sum(point)) if "diverged" in statuses else (2,)
        loss = fmean(outcome.scores.get("val_loss", 0.0) for outcome in outcomes)
        return 0, self._metric.badness(self._score(point)), loss

    def _score(self, point: Point) -> float:
        return fmean(outcome.scores.get(self._column, math.nan) for outcome in self._tried[point])

    def _at(self, point: Point, **changes: object) -> Entry:
        trial = self._entry.trial
        values = {
            name: _stepped(trial.settings[name], steps, _RATE_STEP if name == "lr" else _OTHER_STEP)
            for name, steps in zip(self._entry.tuned, point, strict=True)
        }
        changed = trial.with_settings(**values).with_changes(**changes)
        return self._entry.model_copy(update={"trial": changed})


def _neighbours(point: Point) -> list[Point]:
    return [
        (*point[:axis], point[axis] + step, *point[axis + 1 :])
        for axis in range(len(point))
        for step in (-1, 1)
    ]


def _reach(point: Point) -> tuple[int, Point]:
    return sum(map(abs, point)), point


def _stepped(usual: float, steps: int, factor: float) -> float:
    return float(f"{usual * factor**steps:.2g}") if steps else usual
