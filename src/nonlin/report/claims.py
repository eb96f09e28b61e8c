"""Whether each of the paper's claims held."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nonlin import stats
from nonlin.catalogue import get
from nonlin.report import wording
from nonlin.report.comparison import Comparison, Contender
from nonlin.report.paper import TABLE_1, by_paper_name
from nonlin.report.table import Column, Table
from nonlin.report.wording import count, listed
from nonlin.stats import Estimate
from nonlin.study.recipe import PAPER

_TRAINING_IMAGES = 45_000
_COMPETITIVE = 0.01
_VANISHED = 0.1

Mark = Literal["held", "not held", "undecided"]


class Finding(NamedTuple):
    mark: Mark
    evidence: str


class _NotRunError(Exception):
    """A claim needs an activation that has no score yet."""


def claims(comparison: Comparison) -> Table:
    """Mark each claim. A study that departs from the paper's settles only what needs no runs."""
    study = _Replication(by_paper_name(comparison), comparison)
    spline, relu = TABLE_1["spline"].accuracy, TABLE_1["relu"].accuracy
    rivals = [name for name in TABLE_1 if name != "spline"]
    tests: dict[str, Callable[[], Finding]] = {
        "The spline is the most accurate of the ten": lambda: study.leads(["spline"], rivals),
        "The spline is more accurate than ReLU": lambda: study.leads(["spline"], ["relu"]),
        f"The spline leads ReLU by {100 * (spline - relu):.2f} points": lambda: study.leads(
            ["spline"], ["relu"], by=spline - relu - comparison.margin
        ),
        f"The spline reaches {spline:.2%}": lambda: study.reaches("spline", spline),
        "Swish, GELU and ELU are competitive: at most a point below ReLU": lambda: study.leads(
            ["swish", "gelu", "elu"], ["relu"], by=-_COMPETITIVE
        ),
        "Swish and GELU gain on ReLU": lambda: study.leads(["swish", "gelu"], ["relu"]),
        "Tanh and softplus fall behind ReLU": lambda: study.leads(["relu"], ["tanh", "softplus"]),
        "Sigmoid does not learn at all": study.sigmoid_fails,
        "Sigmoid's gradients vanish": study.sigmoid_gradient_vanishes,
        "Training times are alike: 51 to 57 s, or within 11%": study.times_are_alike,
    }
    departures = _departures(comparison)
    rows: list[list[str]] = []
    for claim, test in tests.items():
        try:
            mark, evidence = test()
        except _NotRunError as missing:
            mark, evidence = "undecided", f"no result for {missing}"
        rows.append([claim, "undecided" if departures else mark, evidence])
    rows.append(["The spline is smooth", *_spline_is_smooth()])
    note = (
        "A claim is held if the whole 95% interval agrees with it, and not held if "
        f"none of it does. The paper's figures get {100 * comparison.margin:g} points of slack."
    )
    if departures:
        note += f" This study cannot settle them, as it differs: {listed(departures, 6)}."
    columns = [Column("Claim", "text"), Column("Here", "finding"), Column("Evidence", "text")]
    return Table("claims", "The paper's claims", note, columns, rows)


def _departures(comparison: Comparison) -> list[str]:
    recipe = comparison.baseline.trial.recipe
    found = [f"{name}={value}" for name, value in recipe if value != getattr(PAPER, name)]
    if comparison.baseline.tuned:
        found.append("tuned learning rates")
    if comparison.data.train_size < _TRAINING_IMAGES:
        found.append(count(comparison.data.train_size, "training image"))
    return found


@dataclass(frozen=True)
class _Replication:
    contenders: dict[str, Contender]
    comparison: Comparison

    def leads(self, winners: list[str], losers: list[str], by: float = 0.0) -> Finding:
        """Test that each winner is more than `by` above each loser, and show the weakest pair."""
        gains = {
            (winner, loser): self._difference(self._paired(winner, loser, "accuracy"))
            for winner in winners
            for loser in losers
        }
        marks = {pair: _within(gain, by, math.inf) for pair, gain in gains.items()}
        mark = _all_of(marks.values())
        winner, loser = min((p for p in gains if marks[p] == mark), key=lambda p: gains[p].mean)
        gain = gains[winner, loser]
        doubt = _doubt(gain, wording.span(gain.interval))
        return Finding(mark, f"{winner} − {loser}: {wording.points(gain.mean)} points ({doubt})")

    def reaches(self, name: str, accuracy: float) -> Finding:
        ours = self._contender(name).accuracy
        doubt = _doubt(ours, "{:.2%} to {:.2%}".format(*ours.interval))
        mark = _within(ours, accuracy - self.comparison.margin, math.inf)
        return Finding(mark, f"{ours.mean:.2%} ({doubt})")

    def sigmoid_fails(self) -> Finding:
        sigmoid = self._contender("sigmoid")
        failures, seeds = len(sigmoid.collapsed) + len(sigmoid.diverged), len(sigmoid.runs)
        evidence = f"at chance in {failures} of {count(seeds, 'seed')}"
        return Finding(_in_every_seed(failures, seeds), f"{evidence}: {sigmoid.accuracy.mean:.2%}")

    def sigmoid_gradient_vanishes(self) -> Finding:
        pairs = self._paired("sigmoid", "relu", "gradient")
        small = sum(own < _VANISHED * usual for own, usual in pairs)
        evidence = f"under a tenth of ReLU's at layer 1 in {small} of {count(len(pairs), 'seed')}"
        return Finding(_in_every_seed(small, len(pairs)), evidence)

    def times_are_alike(self) -> Finding:
        seconds = [row.seconds for row in TABLE_1.values()]
        allowed = math.log(max(seconds) / min(seconds))
        ratios = {
            name: self._difference(np.log(self._paired(name, "relu", "seconds")))
            for name in TABLE_1
            if name != "relu"
        }
        mark = _all_of(_within(ratio, -allowed, allowed) for ratio in ratios.values())
        low, high = (math.exp(end(r.mean for r in ratios.values())) for end in (min, max))
        return Finding(mark, f"from {low:.2f}× to {high:.2f}× ReLU's time")

    def _contender(self, name: str) -> Contender:
        if name not in self.contenders:
            raise _NotRunError(name)
        return self.contenders[name]

    def _paired(self, one: str, other: str, measure: str) -> list[tuple[float, float]]:
        first, second = (_MEASURES[measure](self._contender(name)) for name in (one, other))
        pairs = [(value, second[seed]) for seed, value in first.items() if seed in second]
        if not pairs:
            raise _NotRunError(f"the {measure} of {one} and {other} in the same seed")
        return pairs

    def _difference(self, pairs: ArrayLike) -> Estimate:
        # Corrected as the verdicts are, so that a claim and a verdict cannot disagree.
        confidence = stats.corrected(stats.CONFIDENCE, max(self.comparison.comparisons, 1))
        first, second = np.transpose(pairs)
        return stats.estimate(first - second, confidence, scale=1)


def _final_gradients(contender: Contender) -> dict[int, float]:
    ends = {seed: run.outcome.epochs[-1:] for seed, run in contender.runs.items()}
    firsts = {
        seed: end[0].layers[0].gradient for seed, end in ends.items() if end and end[0].layers
    }
    return {seed: size for seed, size in firsts.items() if size is not None}


_MEASURES: dict[str, Callable[[Contender], dict[int, float]]] = {
    "accuracy": lambda contender: contender.scores,
    "seconds": lambda contender: contender.measured("train_seconds"),
    "gradient": _final_gradients,
}


def _spline_is_smooth() -> Finding:
    spline, joins = get("spline"), np.array([0.0, 1.0])
    left, right = spline.derivative(joins - 1e-9), spline.derivative(joins + 1e-9)
    jumps = [
        f"from {before:z.1f} to {after:z.1f} at {x:g}"
        for x, before, after in zip(joins, left, right, strict=True)
        if abs(after - before) > 1e-6
    ]
    if jumps:
        return Finding("not held", f"its slope jumps {listed(jumps)}")
    return Finding("held", "its slope is continuous")


def _within(estimate: Estimate, least: float, most: float) -> Mark:
    low, high = estimate.interval
    if least < low and high < most:
        return "held"
    return "not held" if high < least or most < low else "undecided"


def _all_of(marks: Iterable[Mark]) -> Mark:
    return min(marks, key=["not held", "undecided", "held"].index)


def _in_every_seed(agreeing: int, seeds: int) -> Mark:
    if seeds < 2:
        return "undecided"
    return "held" if agreeing == seeds else "not held"


def _doubt(estimate: Estimate, interval: str) -> str:
    if math.isfinite(estimate.error):
        return interval
    return "one seed" if estimate.count == 1 else "no spread"
