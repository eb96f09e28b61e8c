"""Tuning each activation's settings by the same rule, on validation scores alone.

The values lie on a lattice around the usual ones. Tuning tries the centre and its neighbours,
then the neighbours of the best so far, until that is surrounded or the budget is spent.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence

from nonlin.stats import Metric
from nonlin.strategies.ledger import Ledger, Strategy
from nonlin.study import Entry, Record

SEARCH_SEED = 1_000_003
"""The seed of tuning. It is none of the judged seeds, which would be favoured by it."""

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

    Each has at most `budget` trials for each setting that it tunes.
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
        self._budget = budget * len(entry.tuned)
        self._tried: dict[Point, Record] = {}

    def run(self) -> Generator[str, None, Entry]:
        """Yield the key of each trial that it waits for, and return the entry as tuned."""
        if not self._entry.tuned:
            return self._entry
        centre = (0,) * len(self._entry.tuned)
        # One run shows whether an experiment has a validation score to tune on.
        points = [centre, *(_neighbours(centre) if self._entry.trial.recipe else [])]
        while points := points[: self._budget - len(self._tried)]:
            yield from self._try(points)
            first = self._tried[centre].outcome
            if first.status == "ok" and f"val_{self._metric.name}" not in first.scores:
                return self._entry.model_copy(update={"tuned": ()})
            points = self._next_points()
        best = min(self._tried, key=lambda point: (self._badness(point), _reach(point)))
        return self._at(self._clear_of_collapse(best))

    def _clear_of_collapse(self, best: Point) -> Point:
        """One seed may survive a rate at which most collapse. Step back if that costs nothing."""
        margin = self._metric.margin
        if margin is None or "lr" not in self._entry.tuned or self._badness(best)[0]:
            return best
        axis = self._entry.tuned.index("lr")
        lower, higher = _neighbours(best)[2 * axis : 2 * axis + 2]
        if lower not in self._tried or higher not in self._tried:
            return best
        cost, fall = (self._gap(point, best) / margin for point in (lower, higher))
        return lower if cost <= 1 and fall > _COLLAPSE else best

    def _gap(self, point: Point, best: Point) -> float:
        """How much worse than the best it is, on the scale of the metric's margin."""
        failing, *scores = self._badness(point)
        if failing:
            return math.inf
        score, least = scores[0], self._badness(best)[1]
        if self._metric.scale == "log":
            return abs(math.log(score / least)) if score * least > 0 else math.inf
        return score - least

    def _try(self, points: list[Point]) -> Iterator[str]:
        trials = {point: self._at(point, seed=SEARCH_SEED, tuning=True) for point in points}
        self._ledger.ask(trials.values())
        for point, entry in trials.items():
            while not (record := self._ledger.result(entry)):
                yield entry.trial.key
            self._tried[point] = record

    def _next_points(self) -> list[Point]:
        """The untried neighbours of the best. All that tie for it count, to get off a plateau."""
        if len(self._tried) > 1 and all(r.outcome.status == "failed" for r in self._tried.values()):
            return []
        best = min(map(self._badness, self._tried))
        leaders = (point for point in self._tried if self._badness(point) == best)
        around = {near for point in leaders for near in _neighbours(point)}
        return sorted(around - self._tried.keys(), key=_reach)

    def _badness(self, point: Point) -> tuple[float, ...]:
        outcome = self._tried[point].outcome
        if outcome.status != "ok":  # Where nothing trains, smaller values are the way out.
            return (1, sum(point)) if outcome.status == "diverged" else (2,)
        score = outcome.scores.get(f"val_{self._metric.name}", float("nan"))
        return 0, self._metric.badness(score), outcome.scores.get("val_loss", 0.0)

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
