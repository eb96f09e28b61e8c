"""Where a function stands among the known ones: its score, its rank and its two verdicts."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from nonlin import stats
from nonlin.leaderboard.parts import BASELINE_SEEDS, Part, chosen_parts
from nonlin.leaderboard.stored import FunctionRuns, read_part
from nonlin.stats import Average, Verdict

LOOKS = (stats.SEEDS, BASELINE_SEEDS)
"""There can be no later look, since the baselines have no more seeds."""

Role = Literal["usual", "best"]
ROLES: dict[Role, str] = {"usual": "usual choice", "best": "best known"}
"""The two baselines of each part, with what they are called in a sentence."""


class Board:
    """One part of the suite, with the known functions' results."""

    def __init__(self, part: Part) -> None:
        self.part, self.stored = part, read_part(part.name)
        functions = self.stored.functions
        scores = (run.test for one in functions for run in one.runs if run.test is not None)
        # Fitted to the stored scores alone, so that every user has the same margin.
        self.metric = self.stored.metric.fitted_to(scores)
        self.known = {one.name: Placing(self, one.name, one, one.name) for one in functions}
        self.usual, self.best = self.known[self.stored.usual], self.known[self.stored.best]

    def baseline(self, role: Role) -> "Placing":
        return self.usual if role == "usual" else self.best

    @property
    def in_order(self) -> list["Placing"]:
        """The known functions, best first."""
        return sorted(self.known.values(), key=lambda placing: placing.badness)


@dataclass(frozen=True, eq=False)
class Placing:
    """One function on one part."""

    board: Board = field(repr=False)
    label: str
    trials: FunctionRuns = field(repr=False)
    known_as: str | None = None
    """The known function that it is, under whatever name."""
    failed_seeds: frozenset[int] = field(default=frozenset(), repr=False)
    error: str | None = None
    """The last line of the first error that a trial ended in."""
    comparisons: int = field(default=1, repr=False)
    """How many comparisons the whole scorecard makes."""
    looks: tuple[int, ...] | None = field(default=LOOKS, repr=False)

    @property
    def part(self) -> str:
        return self.board.part.name

    @property
    def unfit(self) -> str | None:
        """Why it cannot learn this part, and so was not trained."""
        return self.trials.unfit

    @property
    def settings(self) -> dict[str, float]:
        """What tuning chose."""
        return self.trials.runs[0].settings if self.trials.runs else {}

    @cached_property
    def scores(self) -> dict[int, float]:
        """The test scores by seed. A diverged run's is NaN."""
        return {run.seed: math.nan if run.test is None else run.test for run in self.trials.runs}

    @property
    def counted_scores(self) -> list[float]:
        """The test scores, with a blind guess's in place of each diverged run's."""
        return [self.board.metric.counted(score) for score in self.scores.values()]

    @property
    def diverged(self) -> int:
        return sum(map(math.isnan, self.scores.values()))

    @property
    def learned_nothing(self) -> int:
        """The runs that ended within the margin of a blind guess, or behind it."""
        metric = self.board.metric
        ended = [score for score in self.scores.values() if math.isfinite(score)]
        guess, *judged = map(metric.badness, metric.judged([math.nan, *ended]))
        return sum(1 for badness in judged if badness >= guess - metric.known_margin)

    @cached_property
    def score(self) -> Average | None:
        """The mean, in which a diverged run counts as a blind guess. None if no run ended."""
        ended = len(self.scores) > self.diverged
        return self.board.metric.average(self.scores.values()) if ended else None

    @property
    def badness(self) -> float:
        return self.board.metric.badness(self.score.mean) if self.score else math.inf

    @property
    def rank(self) -> int | None:
        """By mean score, among itself and the known functions."""
        ahead = sum(rival.badness < self.badness for rival in self._rivals)
        return 1 + ahead if self.score else None

    @property
    def ranked(self) -> int:
        """How many functions the rank is among."""
        return 1 + sum(rival.score is not None for rival in self._rivals)

    @property
    def baselines(self) -> list["Placing"]:
        """Those that it is judged against. The usual choice may be the best known too."""
        both = dict.fromkeys([self.board.usual, self.board.best])
        return [one for one in both if one.known_as != self.known_as and not self.unfit]

    @cached_property
    def against_usual(self) -> Verdict | None:
        """None if it is the usual choice, or has no runs."""
        return self._against(self.board.usual)

    @cached_property
    def against_best(self) -> Verdict | None:
        return self._against(self.board.best)

    def verdict(self, role: Role) -> Verdict | None:
        return self.against_usual if role == "usual" else self.against_best

    @property
    def next_look(self) -> int:
        """How many seeds its next look needs in all; 0 if all is decided, or no look is left."""
        verdicts = filter(None, [self.against_usual, self.against_best] if self.score else [])
        return max((verdict.next_look or 0 for verdict in verdicts), default=0)

    @property
    def _rivals(self) -> list["Placing"]:
        return [one for name, one in self.board.known.items() if name != self.known_as]

    def _against(self, baseline: "Placing") -> Verdict | None:
        if baseline not in self.baselines or not self.scores:
            return None
        return stats.judge_pair(
            self.scores,
            baseline.scores,
            self.board.metric,
            baseline=baseline.label,
            comparisons=self.comparisons,
            looks=self.looks,
            most_looks=len(LOOKS),
            failed=self.failed_seeds,
        )


def read_boards(tasks: str | Iterable[str] | None = None) -> list[Board]:
    return [Board(part) for part in chosen_parts(tasks)]


def judged_together(
    placings: Sequence[Placing], looks: tuple[int, ...] | None = LOOKS
) -> list[Placing]:
    """Correct each verdict for all the comparisons that these make, trained yet or not."""
    comparisons = sum(len(placing.baselines) for placing in placings)
    return [replace(placing, comparisons=comparisons, looks=looks) for placing in placings]


def average_ranks(boards: Sequence[Board]) -> dict[str, float | None]:
    """Return each known function's average rank, best first.

    Where it has no score, it ranks last. If it is not tried on every part, it has no average.
    """

    def average(name: str) -> float | None:
        if not all(name in board.known for board in boards):
            return None
        placings = [board.known[name] for board in boards]
        return statistics.fmean(placing.rank or placing.ranked for placing in placings)

    ranks = {name: average(name) for board in boards for name in board.known}
    return dict(sorted(ranks.items(), key=lambda item: item[1] or math.inf))
