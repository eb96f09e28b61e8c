"""What each activation scored over its seeds, as rows for CSV and JSON."""

import math
from collections.abc import Collection, Iterable
from typing import Any

from nonlin.report import timing
from nonlin.report.analysis import Analysis
from nonlin.report.classes import further_scores
from nonlin.report.rows import Row, with_same_columns
from nonlin.stats import Metric, Verdict, estimate
from nonlin.study.comparison import Contender


def activations(analyses: Iterable[Analysis]) -> list[Row]:
    """Give a row for each activation, setting and baseline."""
    rows = (
        _scores(analysis, contender) | _verdict(analysis, contender, baseline)
        for analysis in analyses
        for baseline in analysis.comparison.baselines
        for contender in analysis.ranked
    )
    return with_same_columns({name: finite(value) for name, value in row.items()} for row in rows)


def averaged(scores: Collection[float], metric: Metric) -> Row:
    average, sample = metric.average(scores), estimate(list(scores))
    return {
        "metric": metric.name,
        "test_score": average.mean,
        "test_score_low": finite(average.interval[0]),
        "test_score_high": finite(average.interval[1]),
        "test_score_std": sample.deviation if sample.count > 1 else None,
    }


def verdict_cells(verdict: Verdict | None) -> Row:
    ratios = (verdict and verdict.ratio_interval) or (None, None)
    return {
        "outcome": verdict and verdict.outcome,
        "difference": verdict and verdict.difference,
        "difference_low": verdict and verdict.interval[0],
        "difference_high": verdict and verdict.interval[1],
        "ratio": verdict and verdict.ratio,
        "ratio_low": ratios[0],
        "ratio_high": ratios[1],
        "p_value": verdict and verdict.p_value,
        "seeds_judged": verdict and verdict.seeds,
        "seeds_needed": verdict and verdict.seeds_needed,
    }


def finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _scores(analysis: Analysis, contender: Contender) -> Row:
    scores = list(contender.scores.values())
    row = {
        "activation": contender.label,
        "setting": analysis.setting,
        "rank": analysis.comparison.rank(contender),
        "seeds": len(contender.runs),
        "diverged": len(contender.diverged),
        "failed": contender.failed,
        "pending": contender.pending,
        **averaged(scores, analysis.metric),
    }
    for name in further_scores(analysis.comparison.data):
        row |= {name: None, f"{name}_error": None}
    by_metric = {analysis.metric: scores} | {
        m: s[contender] for m, s in analysis.other_scores.items()
    }
    for metric, values in by_metric.items():
        # The interval of a geometric mean has no one half-width.
        error = None if metric.scale == "log" else estimate(values).error
        name = f"test_{metric.name}"
        row |= {name: metric.average(values).mean, f"{name}_error": error}
    for measure in timing.MEASURES:
        time = estimate(list(analysis.times.of(contender, measure).values()))
        row |= {measure: time.mean, f"{measure}_error": time.error}
    if analysis.classes:
        row["collapsed"] = len(analysis.collapsed(contender))
        row["sampling_error"] = analysis.classes.sampling_error(contender)
    return row


def _verdict(analysis: Analysis, contender: Contender, baseline: Contender) -> Row:
    verdict = analysis.comparison.verdicts[baseline.label].get(contender.label)
    row: Row = {"baseline": baseline.label, **verdict_cells(verdict)}
    if classes := analysis.classes:
        error = verdict and classes.sampling_error_over(contender, baseline)
        row["difference_sampling_error"] = error
    return row
