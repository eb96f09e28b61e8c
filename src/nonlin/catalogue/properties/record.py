"""What is known about a function's shape, as numbers and in words."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

Direction = Literal["increasing", "decreasing", "constant"]
Saturation = Literal["hard", "soft"]
_MOST_LISTED = 4


def number(value: float | None, digits: int = 6) -> str:
    """Return a number for a reader, with a true minus and infinity sign."""
    if value is None:
        return "none"
    return f"{value:.{digits}g}".replace("inf", "∞").replace("-", "−")


def position(x: float) -> str:
    """Return a point with enough digits to tell it from a close neighbour."""
    short = float(f"{x:.12g}") == x
    return number(x, digits=12 if short else min(12, 5 + len(str(int(abs(x))))))


class Interval(NamedTuple):
    low: float
    high: float
    includes_low: bool = False
    includes_high: bool = False

    def __str__(self) -> str:
        opening, closing = "[" if self.includes_low else "(", "]" if self.includes_high else ")"
        return f"{opening}{number(self.low)}, {number(self.high)}{closing}"


class Kink(NamedTuple):
    """A point where the function is continuous but has no derivative. None: no slope there."""

    x: float
    left_slope: float | None
    right_slope: float | None

    def __str__(self) -> str:
        slopes = f"{number(self.left_slope)} to {number(self.right_slope)}"
        return f"at {position(self.x)}, slope {slopes}"


class Discontinuity(NamedTuple):
    """A jump, pole, oscillation or hole, with the limit from each side (None if there is none)."""

    x: float
    left: float | None
    right: float | None

    @property
    def kind(self) -> str:
        if self.left is None or self.right is None:
            return "oscillation"
        if math.isinf(self.left) or math.isinf(self.right):
            return "pole"
        return "hole" if self.left == self.right else "jump"

    def __str__(self) -> str:
        sides = f" from {number(self.left)} to {number(self.right)}" if self.kind == "jump" else ""
        return f"{self.kind} at {position(self.x)}{sides}"


class Row(NamedTuple):
    """One property in words."""

    title: str
    text: str
    estimated: bool


@dataclass(frozen=True)
class Properties:
    """A function's shape. Pairs are (towards −∞, towards +∞); learned values are as they start."""

    domain: tuple[Interval, ...]
    range: Interval | None
    """The smallest interval that holds every value; None if the domain is empty."""
    limits: tuple[float | None, float | None]
    direction: Direction | None
    """None if not monotonic. An increasing function may be flat in places."""
    discontinuities: tuple[Discontinuity, ...]
    kinks: tuple[Kink, ...]
    smoothness: float
    """The k of class Cᵏ: -1 if discontinuous, 0 with a kink, infinite if no point is special."""
    smoothness_is_lower_bound: bool
    """Whether the pieces met in every derivative that was checked."""
    largest_slope: float | None
    """The supremum of |f′|, jumps aside."""
    saturation: tuple[Saturation | None, Saturation | None]
    """Hard: constant from some point on. Soft: tends to a constant."""
    gain: float | None
    """1 / sqrt(E[f(z)²]) for standard normal z; None if that is not a positive number."""
    breaks: tuple[float, ...]
    """Every point at which the formula may stop being smooth, whether or not it does."""
    endless: bool
    """Whether the breaks go on beyond those listed, as a periodic function's do."""
    estimates: frozenset[str]
    """The attributes that come from sampling, which can miss a very narrow feature."""

    @property
    def monotonic(self) -> bool:
        return self.direction is not None

    @property
    def continuous(self) -> bool:
        return not self.discontinuities

    @property
    def bounded(self) -> bool:
        return self.range is not None and math.isfinite(self.range.high - self.range.low)

    def rows(self) -> list[Row]:
        """Return each property in words, for a table."""
        left, right = map(number, self.limits)
        breaks = self._listed(self.discontinuities)
        texts = {
            "domain": self._domain_text(),
            "range": str(self.range or "empty"),
            "limits": f"{left} at −∞, {right} at +∞",
            "monotonic": f"yes, {self.direction}" if self.monotonic else "no",
            "continuous": "yes" if self.continuous else f"no: {breaks}",
            "kinks": self._listed(self.kinks) or "none",
            "smoothness": self._smoothness_text(),
            "largest_slope": number(self.largest_slope),
            "saturation": self._saturation_text(),
            "gain": number(self.gain),
        }
        return [
            Row(name.replace("_", " ").capitalize(), text, name in self.estimates)
            for name, text in texts.items()
        ]

    def __str__(self) -> str:
        return "\n".join(
            f"{title:<14} {text}{' (estimate)' if estimated else ''}"
            for title, text, estimated in self.rows()
        )

    def _listed(self, points: tuple[Kink, ...] | tuple[Discontinuity, ...]) -> str:
        central = sorted(points, key=lambda point: abs(point.x))[:_MOST_LISTED]
        text = "; ".join(str(point) for point in points if point in central)
        if len(points) > len(central):
            return f"{text}; and {'many' if self.endless else len(points) - len(central)} more"
        return text

    def _domain_text(self) -> str:
        if self.domain == (Interval(-math.inf, math.inf),):
            return "all real numbers"
        central = sorted(self.domain, key=lambda part: max(part.low, -part.high))[:_MOST_LISTED]
        text = " and ".join(str(part) for part in self.domain if part in central)
        return f"{text} and more" if len(self.domain) > len(central) else text or "empty"

    def _smoothness_text(self) -> str:
        if self.smoothness < 0:
            return "discontinuous"
        if math.isinf(self.smoothness):
            return "C∞ (every derivative is continuous)"
        name = "C" + "⁰¹²³⁴"[int(self.smoothness)]
        if self.smoothness_is_lower_bound:
            return f"at least {name}"
        broken = ("slope", "second derivative", "third derivative", "fourth derivative")
        return f"{name} (the {broken[int(self.smoothness)]} is not continuous)"

    def _saturation_text(self) -> str:
        left, right = self.saturation
        if left == right:
            return f"{left} on both sides" if left else "none"
        sides = zip(self.saturation, ("left", "right"), strict=True)
        return ", ".join(f"{kind} on the {side}" for kind, side in sides if kind)
