"""One setting's comparison, with all that the tables, figures and sentences derive from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

from nonlin.errors import NonlinError
from nonlin.report import wording
from nonlin.report.classes import ClassResults, class_results
from nonlin.report.table import Table
from nonlin.report.timing import Times
from nonlin.report.wording import Spread
from nonlin.stats import Metric, Verdict
from nonlin.study import StoredStudy
from nonlin.study.comparison import Comparison, Contender, compare

Judged = list[tuple[Contender, Verdict]]


def _no_tables(_: Comparison) -> list[Table]:
    return []


@dataclass(frozen=True, repr=False, kw_only=True)
class ReportedStudy(StoredStudy):
    """A study whose report has further tables for some of its settings."""

    extra_tables: Callable[[Comparison], list[Table]] = _no_tables


@dataclass(frozen=True, eq=False)
class Analysis:
    study: StoredStudy
    comparison: Comparison
    spread: Spread

    @property
    def setting(self) -> str:
        return self.comparison.setting

    @property
    def ranked(self) -> list[Contender]:
        return self.comparison.ranked

    @property
    def trained_by_nonlin(self) -> bool:
        """False for a user's experiment, and for scores that come from a table."""
        return self.comparison.baseline.trial.recipe is not None

    @cached_property
    def metric(self) -> Metric:
        scores = [score for contender in self.ranked for score in contender.scores.values()]
        return wording.with_decimals(self.comparison.metric, scores)

    @property
    def score_name(self) -> str:
        """As in "test accuracy". What another program's scores were measured on is not known."""
        noun = wording.in_sentence(self.metric.title)
        return f"{self.comparison.data.scored_on} {noun}" if self.trained_by_nonlin else noun

    @property
    def axis_title(self) -> str:
        return wording.with_unit(wording.capitalised(self.score_name), self.metric.unit)

    @cached_property
    def other_scores(self) -> dict[Metric, dict[Contender, list[float]]]:
        """The test scores by the metrics that no verdict rests on, of the runs that ended."""
        found = {}
        for metric in self.comparison.data.metrics[1:]:
            scores = {c: list(c.measured(f"test_{metric.name}").values()) for c in self.ranked}
            every = [score for own in scores.values() for score in own]
            if metric.scale == "log" and min(every, default=1) <= 0:
                metric = replace(metric, scale="linear")
            found[wording.with_decimals(metric, every)] = scores
        return found

    @cached_property
    def times(self) -> Times:
        return Times(self.comparison)

    @cached_property
    def classes(self) -> ClassResults | None:
        return class_results(self.comparison)

    def collapsed(self, contender: Contender) -> list[int]:
        """Return the seeds that are known to have learned nothing."""
        return self.classes.collapsed.get(contender, []) if self.classes else []

    @property
    def diverged_is_worst_seen(self) -> bool:
        """Whether a diverged run borrows another's score, for want of one that the metric gives."""
        return self.comparison.data.metric.diverged is None

    def judged(self, baseline: Contender) -> Judged:
        """Return the activations that have a verdict against this baseline, best first."""
        verdicts = self.comparison.verdicts[baseline.label]
        return [(c, verdicts[c.label]) for c in self.ranked if c.label in verdicts]

    def extra_tables(self) -> list[Table]:
        if isinstance(self.study, ReportedStudy):
            return self.study.extra_tables(self.comparison)
        return []


def analyse(study: StoredStudy, spread: Spread = "interval") -> list[Analysis]:
    if spread not in get_args(Spread):
        raise NonlinError(f'spread must be "interval" or "std", not {spread!r}.')
    return [Analysis(study, comparison, spread) for comparison in compare(study)]
