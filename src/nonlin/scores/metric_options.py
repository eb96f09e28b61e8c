"""The metric of a user's scores, from what the user and the table say about them."""

import math
from dataclasses import dataclass, replace

from nonlin.errors import NonlinError
from nonlin.scores.runs import Run
from nonlin.stats import Metric, known_metric, metric_named
from nonlin.stats.metrics import POINTS_LIMIT


@dataclass(frozen=True)
class MetricOptions:
    """The arguments of `judge` that say what the scores are."""

    metric: str | None = None
    better: str | None = None
    margin: float | str | None = None
    chance: float | None = None
    percent: bool | None = None

    def metric_for(self, runs: list[Run]) -> Metric:
        """Return the metric of one setting's runs."""
        in_table = next(filter(None, (run.metric for run in runs)), None)
        from_table = in_table and (self.metric is None or known_metric(in_table))
        metric = metric_named(in_table if from_table else self.metric, self.better)
        if from_table and known_metric(self.metric or "") not in (None, metric):
            raise NonlinError(f"The table says that it holds {in_table!r}, not {self.metric!r}.")
        scored = [run for run in runs if run.status == "ok"]
        if self.percent is not None and not metric.in_points:
            metric = replace(metric, unit="%", scale="linear", factor=100, margin=0.005, decimals=2)
        if metric.in_points and metric.highest is not None:
            _check_range(scored, metric, 1 if self.percent is False else 100)
        if metric.in_points and self._are_percentages(scored, metric):
            metric = metric.as_percentages()
        if self.margin is not None:
            metric = _with_margin(metric, self.margin, [run.score for run in scored])
        return replace(metric, diverged=self._diverged(runs, metric))

    def _are_percentages(self, runs: list[Run], metric: Metric) -> bool:
        if self.percent is not None or not runs:
            return bool(self.percent)
        if metric.highest is None:
            return metric.fitted_to(run.score for run in runs).factor == 1
        highest = {run.activation: run.score for run in sorted(runs, key=lambda run: run.score)}
        low, high = (pick(highest, key=highest.__getitem__) for pick in (min, max))
        # Error rates of 0.8 and 1.2 are both percentages, but 0.67 beside 68 is another unit.
        if highest[low] <= 1 and highest[high] > max(1, 10 * highest[low]):
            raise NonlinError(
                f"The scores of {high!r} look like percentages and those of {low!r} like "
                "fractions. Use one unit, or pass percent=True (--percent on the command line) if "
                "all are percentages."
            )
        return highest[high] > 1

    def _diverged(self, runs: list[Run], metric: Metric) -> float | None:
        if self.chance is None:
            stated = (run.score for run in runs if run.status == "diverged")
            return max(filter(math.isfinite, stated), key=metric.badness, default=None)
        lowest = -math.inf if metric.lowest is None else metric.lowest
        highest = math.inf if metric.highest is None else metric.highest
        positive = self.chance > 0 or metric.scale == "linear"
        if not (math.isfinite(self.chance) and lowest <= self.chance <= highest and positive):
            raise NonlinError(
                f"A diverged run cannot score {self.chance:g}. Give chance in the unit of the "
                "scores: for the accuracy on ten classes, 0.1 beside fractions and 10 beside "
                "percentages."
            )
        return self.chance


def _check_range(runs: list[Run], metric: Metric, highest: float) -> None:
    for run in runs:
        if not 0 <= run.score <= highest:
            raise NonlinError(
                f"{run.activation!r} has a score of {run.score:g}, but {metric.name} is a fraction "
                "from 0 to 1 or a percentage from 0 to 100. For other scores, name another metric."
            )


def _with_margin(metric: Metric, margin: float | str, scores: list[float]) -> Metric:
    try:
        size = float(margin.strip().removesuffix("%") if isinstance(margin, str) else margin)
    except (TypeError, ValueError):
        raise NonlinError(f'The margin is a number, or a ratio as "5%", not {margin!r}.') from None
    if isinstance(margin, str) and margin.strip().endswith("%"):
        return (metric if metric.in_points else replace(metric, scale="log")).with_margin(size)
    # Half a point typed as 0.5 beside fractions would call nearly everything equivalent.
    limit = POINTS_LIMIT / metric.factor if metric.in_points else max(map(abs, scores), default=1)
    if not 0 < size < limit:
        hint = 'For a ratio, write it as "5%".'
        if metric.in_points:
            hint = f"There, half a point is {0.5 / metric.factor:g}."
        raise NonlinError(
            f"The margin must lie between 0 and {limit:g}, not {size:g}. It is in the unit of "
            f"the scores. {hint}"
        )
    return replace(metric, scale="linear", margin=size)
