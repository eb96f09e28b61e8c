"""The outcome of a search: the finalists that are better than every baseline."""

import math

from nonlin.study.comparison import Comparison, Contender
from nonlin.study.stored import StoredStudy


def finalists(study: StoredStudy, comparison: Comparison) -> list[Contender]:
    """Best first, by their validation scores."""
    formulas = (study.search and study.search.finalists) or ()
    rivals = (c for c in comparison.contenders if c not in comparison.baselines)
    return by_validation([c for c in rivals if c.trial.activation in formulas])


def winners(study: StoredStudy, comparison: Comparison) -> list[Contender]:
    """Empty until every trial has ended, since an earlier answer would be a further look."""

    def beats_all(finalist: Contender) -> bool:
        verdicts = (against.get(finalist.label) for against in comparison.verdicts.values())
        return all(verdict and verdict.outcome == "better" for verdict in verdicts)

    return [] if study.pending else list(filter(beats_all, finalists(study, comparison)))


def by_validation(contenders: list[Contender]) -> list[Contender]:
    """Order them, best first, without a look at their test scores."""

    def badness(contender: Contender) -> tuple[int, float]:
        metric = contender.metric
        scores = contender.measured(f"val_{metric.name}").values()
        mean = metric.average(scores).mean if scores else math.nan
        return len(contender.diverged) + contender.failed, metric.badness(mean)

    return sorted(contenders, key=badness)
