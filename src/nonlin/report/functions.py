"""The activations of a study as cards: an equation and a sketch for each."""

from typing import NamedTuple

from nonlin.catalogue import Activation
from nonlin.reference.sketch import Sketch, sketch
from nonlin.reference.traces import span_for, trace
from nonlin.reference.wording import parameter_texts
from nonlin.report.comparison import Comparison

MOST_DRAWN = 60


class Card(NamedTuple):
    label: str
    function: Activation | None
    """None for an activation that is the user's own code."""
    sketches: list[Sketch]
    """The function and its derivative."""

    @property
    def parameters(self) -> str:
        texts = parameter_texts(self.function) if self.function else {}
        return "; ".join(f"{name}: {text}" for name, text in texts.items())


def functions(comparisons: list[Comparison]) -> dict[str, Activation | None]:
    """Return every activation of the study by its label, in the order of the first ranking."""
    everyone = (c for each in comparisons for c in (*each.ranked, *each.contenders))
    return {contender.label: contender.function for contender in everyone}


def cards(comparisons: list[Comparison]) -> list[Card]:
    return [
        Card(label, f, _sketches(f) if f and index < MOST_DRAWN else [])
        for index, (label, f) in enumerate(functions(comparisons).items())
    ]


def _sketches(f: Activation) -> list[Sketch]:
    span = span_for([f])
    return [sketch([trace(f, order, span, points=161)], span, 170, 110) for order in (0, 1)]
