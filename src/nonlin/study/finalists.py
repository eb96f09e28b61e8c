"""The outcome of a search: the finalists that are better than every baseline."""

import math

from nonlin.study.comparison import Comparison, Contender
from nonlin.study.stored import StoredStudy


def finalists(study: StoredStudy, comparison: Comparison) -> list[Contender]:
    """Best first, by their validation scores."""
    formulas = (study.search and study.search.finalists) or ()
    rivals = (c for c in comparison.contenders if c not in comparison.baselines)
    return by_validation([c for c in rivals if c.trial.activation in formulas], comparison)


def winners(study: StoredStudy, comparison: Comparison) -> list[Contender]:
    """Empty until every trial has ended, since an earlier answer would be a further look."""

    def beats_all(finalist: Contender) -> bool:
        verdicts = (against.get(finalist.label) for against in comparison.verdicts.values())
        return all(verdict and verdict.outcome == "better" for verdict in verdicts)

    return [] if study.pending else list(filter(beats_all, finalists(study, comparison)))


def by_validation(contenders: list[Contender], comparison: Comparison) -> list[Contender]:
    """Order them, best first, by nothing that test scores had a part in.

    Those decide who gets more seeds after the first look, and the scale of `comparison.metric`.
    """
    seeds = comparison.looks[0] if comparison.looks else math.inf
    name = f"val_{comparison.data.metric.name}"
    scores = {
        one: [score for seed, score in one.measured(name).items() if seed < seeds]
        for one in contenders
    }
    metric = comparison.data.metric.fitted_to(score for own in scores.values() for score in own)

    def badness(one: Contender) -> tuple[int, float]:
        broken = sum(seed < seeds for seed in (*one.diverged, *one.failed_seeds))
        return broken, metric.badness(metric.average(scores[one]).mean)

    return sorted(contenders, key=badness)
