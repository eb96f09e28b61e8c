"""Whether each of the paper's claims held."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from nonlin import stats
from nonlin.catalogue import get
from nonlin.paper.table_1 import TABLE_1, by_paper_name
from nonlin.report import wording
from nonlin.report.classes import class_results
from nonlin.report.table import Column, Table
from nonlin.report.timing import Times
from nonlin.report.wording import count, listed
from nonlin.stats import Estimate
from nonlin.study import Recipe
from nonlin.study.comparison import Comparison, Contender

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
            ["spline"], ["relu"], by=spline - relu - comparison.metric.known_margin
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
        "A claim is held if the whole interval agrees with it, and not held if none of it does. "
        "Every interval here is a 95% one, corrected as the study's verdicts are. "
        f"The paper's figures get {comparison.metric.format_margin()} of slack."
    )
    if departures:
        note += f" This study cannot settle them, as it differs: {listed(departures, 6)}."
    columns = [Column("Claim", "text"), Column("Here", "finding"), Column("Evidence", "text")]
    return Table("claims", "The paper's claims", note, columns, rows)


def _departures(comparison: Comparison) -> list[str]:
    entry, papers = comparison.baseline.entry, Recipe().in_use()  # The defaults are the paper's.
    settings = entry.trial.settings | dict.fromkeys(entry.tuned, "tuned")
    return [
        f"{name}={value}"
        for name, value in settings.items()
        if value is not None and value != papers.get(name)
    ]


@dataclass(frozen=True)
class _Replication:
    contenders: dict[str, Contender]
    comparison: Comparison

    def leads(self, winners: list[str], losers: list[str], by: float = 0.0) -> Finding:
        """Test that each winner is more than `by` above each loser, and show the weakest pair."""
        pairs = [(self._contender(a), self._contender(b)) for a in winners for b in losers]
        gains = {pair: self._gain(*pair) for pair in pairs}
        marks = {pair: _within(gain.interval, by, math.inf) for pair, gain in gains.items()}
        mark = _all_of(marks.values())
        winner, loser = min(
            (p for p in pairs if marks[p] == mark), key=lambda p: gains[p].difference
        )
        gain, metric = gains[winner, loser], self.comparison.metric
        doubt = wording.interval(gain, metric) if gain.has_spread else _too_few(gain.seeds)
        size = wording.difference(gain, metric)
        return Finding(mark, f"{winner.label} − {loser.label}: {size} points ({doubt})")

    def reaches(self, name: str, accuracy: float) -> Finding:
        ours = self._estimate(list(self._contender(name).scores.values()))
        doubt = _too_few(ours.count)
        if math.isfinite(ours.error):
            doubt = "{:.2%} to {:.2%}".format(*np.clip(ours.interval, 0, 1))
        mark = _within(ours.interval, accuracy - self.comparison.metric.known_margin, math.inf)
        return Finding(mark, f"{ours.mean:.2%} ({doubt})")

    def sigmoid_fails(self) -> Finding:
        sigmoid, classes = self._contender("sigmoid"), class_results(self.comparison)
        failures = len(sigmoid.diverged) + (len(classes.collapsed[sigmoid]) if classes else 0)
        seeds, mean = len(sigmoid.runs), np.mean(list(sigmoid.scores.values()))
        evidence = f"at chance in {failures} of {count(seeds, 'seed')}: {mean:.2%}"
        return Finding(_in_every_seed(failures, seeds), evidence)

    def sigmoid_gradient_vanishes(self) -> Finding:
        own, usual = (_final_gradients(self._contender(name)) for name in ("sigmoid", "relu"))
        if not (seeds := own.keys() & usual.keys()):
            raise _NotRunError("the gradients of sigmoid and ReLU in the same seed")
        small = sum(own[seed] < _VANISHED * usual[seed] for seed in seeds)
        evidence = f"under a tenth of ReLU's at layer 1 in {small} of {count(len(seeds), 'seed')}"
        return Finding(_in_every_seed(small, len(seeds)), evidence)

    def times_are_alike(self) -> Finding:
        seconds = [row.seconds for row in TABLE_1.values()]
        allowed = math.log(max(seconds) / min(seconds))
        times, relu = Times(self.comparison), self._contender("relu")
        changes = []
        for name in [name for name in TABLE_1 if name != "relu"]:
            if not (ratios := times.ratios(self._contender(name), relu, "train_seconds")):
                raise _NotRunError(f"the times of {name} and ReLU under the same conditions")
            changes.append(self._estimate([math.log(ratio) for ratio in ratios]))
        mark = _all_of(_within(change.interval, -allowed, allowed) for change in changes)
        low, high = (math.exp(end(change.mean for change in changes)) for end in (min, max))
        return Finding(mark, f"from {low:.2f}× to {high:.2f}× ReLU's time, in nonlin")

    def _contender(self, name: str) -> Contender:
        if not self.contenders[name].scores:
            raise _NotRunError(name)
        return self.contenders[name]

    def _gain(self, winner: Contender, loser: Contender) -> stats.Verdict:
        """Judge a pair as the verdicts do, so that a claim and a verdict cannot disagree."""
        study = self.comparison
        return stats.judge_pair(
            winner.scores,
            loser.scores,
            study.metric,
            baseline=loser.label,
            comparisons=study.comparisons,
            looks=study.looks,
        )

    def _estimate(self, values: Sequence[float]) -> Estimate:
        study = self.comparison
        confidence = stats.corrected(stats.CONFIDENCE, study.comparisons, study.looks)
        return stats.estimate(values, confidence, scale=1)


def _final_gradients(contender: Contender) -> dict[int, float]:
    ends = {seed: run.outcome.epochs[-1:] for seed, run in contender.runs.items()}
    firsts = {
        seed: end[0].layers[0].gradient for seed, end in ends.items() if end and end[0].layers
    }
    return {seed: size for seed, size in firsts.items() if size is not None}


def _spline_is_smooth() -> Finding:
    kinks = get("spline").properties.kinks
    jumps = [f"from {left:z.1f} to {right:z.1f} at {x:g}" for x, left, right in kinks]
    if jumps:
        return Finding("not held", f"its slope jumps {listed(jumps)}")
    return Finding("held", "its slope is continuous")


def _within(interval: tuple[float, float], least: float, most: float) -> Mark:
    low, high = interval
    if least < low and high < most:
        return "held"
    return "not held" if high < least or most < low else "undecided"


def _all_of(marks: Iterable[Mark]) -> Mark:
    return min(marks, key=["not held", "undecided", "held"].index)


def _in_every_seed(agreeing: int, seeds: int) -> Mark:
    if seeds < 2:
        return "undecided"
    return "held" if agreeing == seeds else "not held"


def _too_few(seeds: int) -> str:
    return "one seed" if seeds == 1 else "too few seeds"
