"""How numbers and lists are written, the same in every kind of output."""

import math
import re
import statistics
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Literal

from nonlin.stats import Metric, Verdict, estimate

Spread = Literal["interval", "std"]
"""What follows a mean in a table: its 95% interval, or the standard deviation over seeds."""

NOTHING = "–"
LONG_NAME = 22
"""From this many characters on, a name may be broken over lines."""

_SETTING_TITLES = {"lr": "Learning rate", "activation_lr": "Activation's learning rate"}
_MOST_DECIMALS = 6


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 4) -> str:
    """Join names as in "a, b and c", or "a, b, c and 7 more" if there are more than `most`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def pieces(name: str) -> list[str]:
    """Split a name where a line may break. A formula need not have spaces, but has operators."""
    return list(filter(None, re.split(r"(?<=[(*/+_,; ])(?![* ])", name)))


def numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}-{number}"


def capitalised(text: str) -> str:
    """Begin a sentence, but leave a word such as "mAP" as it is."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def in_sentence(title: str) -> str:
    """Turn "Accuracy" into "accuracy", but leave "RMSE" as it is."""
    return title[0].lower() + title[1:] if title[1:2].islower() else title


def with_unit(text: str, unit: str) -> str:
    return f"{text} ({unit})" if unit else text


def setting_title(name: str) -> str:
    return _SETTING_TITLES.get(name) or capitalised(name.replace("_", " "))


def setting_value(value: Any) -> str:
    if value is None:
        return "default"
    return significant(value, 4) if isinstance(value, float) else str(value)


def significant(value: float, digits: int = 3) -> str:
    if not math.isfinite(value):
        return NOTHING
    rounded = float(f"{value:.{digits}g}")
    return _typeset(f"{rounded:z,g}")


def with_decimals(metric: Metric, scores: Collection[float]) -> Metric:
    """Fix the decimals at three or four digits of a typical score, so that a column lines up."""
    if metric.decimals is not None or metric.scale == "log" or not any(scores):
        return metric
    typical = statistics.median(abs(score) for score in scores if score) * metric.factor
    decimals = (3 if typical >= 0.1 else 2) - math.floor(math.log10(typical))
    return replace(metric, decimals=max(decimals, 0)) if decimals <= _MOST_DECIMALS else metric


def number(value: float, metric: Metric, signed: bool = False) -> str:
    """Write a score, or a difference of scores, without its unit."""
    if not math.isfinite(value):
        return "∞" if value == math.inf else NOTHING
    if abs(value * metric.factor) * 10 ** (metric.decimals or 0) >= 1e7:
        metric = replace(metric, decimals=None)
    return _typeset(metric.number(value, signed))


def score(value: float, metric: Metric) -> str:
    return f"{number(value, metric)}{'' if metric.unit == '%' else ' '}{metric.unit}".rstrip()


def centre(values: Collection[float], metric: Metric, spread: Spread) -> float:
    """Return the mean that `mean_with_spread` prints."""
    return (estimate(list(values)) if spread == "std" else metric.average(values)).mean


def mean_with_spread(values: Collection[float], metric: Metric, spread: Spread) -> str:
    """Write a mean with its interval or deviation, or alone where there is no spread to measure."""
    mean, sample = number(centre(values, metric, spread), metric), estimate(list(values))
    if math.isinf(sample.error):
        return mean
    if spread == "std":
        return f"{mean} ± {number(sample.deviation, metric)}"
    low, high = metric.average(values).interval
    # A ± would misstate a geometric mean's interval, or reach past what is possible.
    if metric.scale == "log" or low == metric.lowest or high == metric.highest:
        return f"{mean} ({number(low, metric)} to {number(high, metric)})"
    return f"{mean} ± {number(sample.error, metric)}"


def times(ratio: float) -> str:
    """Write a ratio with enough digits to tell it from 1."""
    if not math.isfinite(ratio):
        return "∞"
    if not 0.1 <= ratio < 10:
        return f"{_typeset(f'{ratio:#.3g}'.removesuffix('.'))}×"
    digits = next((d for d in range(2, _MOST_DECIMALS) if round(ratio, d) != 1), 2)
    return f"{ratio:.{digits}f}×"


def difference(verdict: Verdict, metric: Metric) -> str:
    if verdict.ratio is not None:
        return times(verdict.ratio)
    return number(verdict.difference, metric, signed=True)


def possible_interval(verdict: Verdict, metric: Metric) -> tuple[float, float]:
    """Return a difference's interval, cut to the differences that two scores can have."""
    low, high = verdict.interval
    if metric.lowest is None or metric.highest is None:
        return low, high
    reach = metric.highest - metric.lowest
    return max(low, -reach), min(high, reach)


def interval(verdict: Verdict, metric: Metric) -> str:
    if not verdict.has_spread:
        return NOTHING
    if verdict.ratio_interval:
        return " to ".join(map(times, verdict.ratio_interval))
    ends = possible_interval(verdict, metric)
    # An interval that only just clears zero must not be rounded onto it.
    if metric.decimals is not None and any(
        end and not round(end * metric.factor, metric.decimals) for end in ends
    ):
        metric = replace(metric, decimals=metric.decimals + 2)
    return " to ".join(number(end, metric, signed=True) for end in ends)


def p_value(verdict: Verdict) -> str:
    if not verdict.has_spread:
        return NOTHING
    # Cut, not rounded: 0.0499 is significant and must not read as 0.050.
    return "< 0.001" if verdict.p_value < 0.001 else f"{int(verdict.p_value * 1000) / 1000:.3f}"


def seeds_needed(verdict: Verdict) -> str:
    if verdict.seeds_needed > 1000:
        return "over 1,000"
    return str(verdict.seeds_needed or "")


def _typeset(digits: str) -> str:
    return re.sub(r"e\+?(-?)0?", r"e\1", digits).replace("-", "−")
