"""How numbers and lists are written, the same in every kind of output."""

import math
import re
from collections.abc import Sequence

from nonlin.stats import Estimate, Verdict

NOTHING = "–"
LONG_NAME = 22
"""From this many characters on, a name may be broken over lines."""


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


def signed(value: float, digits: int = 2) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−")


def points(difference: float) -> str:
    """Write a difference of fractions in percentage points."""
    return signed(100 * difference)


def span(interval: tuple[float, float]) -> str:
    low, high = interval
    if not math.isfinite(low):
        return NOTHING
    # An interval that only just clears zero must not be rounded onto it.
    digits = 2 if min(abs(low), abs(high)) >= 5e-5 else 4
    return f"{signed(100 * low, digits)} to {signed(100 * high, digits)}"


def fixed(value: float, digits: int) -> str:
    if not math.isfinite(value):
        return NOTHING
    return f"{value:.{digits}f}" if abs(value) < 1e6 else f"{value:.1e}"


def with_error(estimate: Estimate, digits: int, factor: float = 1) -> str:
    """Write a mean with half its interval, or alone where there is no spread to measure."""
    mean = fixed(factor * estimate.mean, digits)
    if math.isinf(estimate.error):
        return mean
    return f"{mean} ± {fixed(factor * estimate.error, digits)}"


def p_value(verdict: Verdict) -> str:
    if not verdict.has_spread:
        return NOTHING
    # Cut, not rounded: 0.0499 is significant and must not read as 0.050.
    return "< 0.001" if verdict.p_value < 0.001 else f"{int(verdict.p_value * 1000) / 1000:.3f}"


def seeds_needed(verdict: Verdict) -> str:
    if verdict.seeds_needed > 1000:
        return "over 1,000"
    return str(verdict.seeds_needed or "")
