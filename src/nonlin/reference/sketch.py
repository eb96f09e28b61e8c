"""Small SVG charts for the gallery and notebooks: a hundred cost less than one from Matplotlib."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nonlin.catalogue.properties.measured import Array
from nonlin.catalogue.properties.record import number
from nonlin.reference.traces import Span, Trace, heights_for


class Tick(NamedTuple):
    place: float
    label: str


@dataclass(frozen=True)
class Sketch:
    """Traces laid out in a box of pixels, y downwards. The template `sketch.html` draws it."""

    width: int
    height: int
    paths: list[str]
    origin: tuple[float, float]
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def sketch(traces: list[Trace], span: Span, width: int, height: int) -> Sketch:
    heights = heights_for(traces)

    def across(x: ArrayLike) -> Array:
        return _scaled(x, span[0], span[1], width)

    def down(y: ArrayLike) -> Array:
        return _scaled(y, heights[1], heights[0], height)

    return Sketch(
        width,
        height,
        paths=[_path(across(line.x), down(line.y)) for line in traces],
        origin=(float(across(0.0)), float(down(0.0))),
        x_ticks=[Tick(float(across(x)), number(x)) for x in _round_numbers(span)],
        y_ticks=[Tick(float(down(y)), number(y)) for y in _round_numbers(heights)],
    )


def _scaled(values: ArrayLike, start: float, end: float, pixels: int) -> Array:
    """What is far outside the box is brought nearer: browsers drop paths with huge numbers."""
    size = abs(end - start)
    shares = np.sign(end - start) * np.clip(np.subtract(values, start), -2 * size, 2 * size) / size
    return np.asarray(np.round(shares * pixels, 1) + 0.0)


def _path(x: Array, y: Array) -> str:
    drawn = ~np.isnan(y)
    commands = np.where(np.append(False, drawn[:-1]), "L", "M")
    steps = zip(commands[drawn], x[drawn], y[drawn], strict=True)
    return "".join(f"{command}{across:g} {down:g}" for command, across, down in steps)


def _round_numbers(span: Span) -> list[float]:
    """Return up to eight multiples of 1, 2 or 5 times a power of ten that lie in the span."""
    low, high = span
    least = (high - low) / 7
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(size * unit for size in (1, 2, 5, 10) if size * unit >= least)
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
