"""What each activation scored over its seeds, as rows for CSV, JSON and pandas."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from nonlin.report.comparison import Comparison, Contender
from nonlin.report.rows import Row


def activations(comparisons: Iterable[Comparison]) -> Iterator[Row]:
    for comparison in comparisons:
        for contender in comparison.ranked:
            row = _summary(contender, comparison)
            yield {name: _finite(value) for name, value in row.items()}


def classes(comparisons: Iterable[Comparison]) -> Iterator[Row]:
    for comparison in comparisons:
        for contender in comparison.ranked:
            who = {"activation": contender.label, "setting": comparison.setting}
            for name, share in zip(comparison.data.classes, contender.class_accuracy, strict=True):
                yield who | {"class": name, "test_accuracy": _finite(float(share))}


def predictions(comparison: Comparison) -> Iterator[Row]:
    """Give a row for each test example: its class, and the one that each run gave it."""
    names = comparison.data.classes
    answers = {
        f"{contender.label}, seed {seed}": run.outcome.predictions
        for contender in comparison.contenders
        for seed, run in contender.runs.items()
        if run.outcome.predictions is not None
    }
    for example, label in enumerate(comparison.data.test_labels):
        given = {run: names[classes[example]] for run, classes in answers.items()}
        yield {"example": example, "class": names[label], **given}


def _summary(contender: Contender, comparison: Comparison) -> Row:
    row = {
        "activation": contender.label,
        "setting": comparison.setting,
        "rank": comparison.rank(contender),
        "seeds": len(contender.runs),
        "diverged": len(contender.diverged),
        "collapsed": len(contender.collapsed),
        "failed": contender.failed,
        "pending": contender.pending,
        "test_accuracy": contender.accuracy.mean,
        "test_accuracy_error": contender.accuracy.error,
        "sampling_error": contender.sampling_error,
    }
    for measure in ("test_top5", "test_loss", "train_seconds", "latency_ms"):
        estimate = contender.mean(measure)
        row |= {measure: estimate.mean, f"{measure}_error": estimate.error}
    verdict, baseline = contender.verdict, comparison.baseline
    return row | {
        "baseline": baseline.label,
        "outcome": verdict and verdict.outcome,
        "difference": verdict and verdict.difference,
        "difference_low": verdict and verdict.interval[0],
        "difference_high": verdict and verdict.interval[1],
        "difference_sampling_error": verdict and contender.sampling_error_over(baseline),
        "p_value": verdict and verdict.p_value,
        "seeds_needed": verdict and verdict.seeds_needed,
    }


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
