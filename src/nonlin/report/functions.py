"""The activations of a study as cards: an equation and a sketch for each."""

from typing import NamedTuple

from nonlin.catalogue import Activation
from nonlin.reference.sketch import Sketch, sketch
from nonlin.reference.traces import span_for, trace
from nonlin.reference.wording import parameter_texts
from nonlin.report.analysis import Analysis
from nonlin.study import Trial
from nonlin.study.comparison import Contender

MOST_DRAWN = 60


class Card(NamedTuple):
    label: str
    function: Activation | None
    """None for an activation that is the user's own code."""
    trial: Trial
    sketches: list[Sketch]
    """The function and its derivative."""

    @property
    def parameters(self) -> str:
        texts = parameter_texts(self.function) if self.function else {}
        return "; ".join(f"{name}: {text}" for name, text in texts.items())


def everyone(analyses: list[Analysis]) -> list[Contender]:
    """Return every activation of the study once, in the order of the first ranking."""
    found = (c for each in analyses for c in (*each.ranked, *each.comparison.contenders))
    return list({contender.label: contender for contender in found}.values())


def cards(analyses: list[Analysis]) -> list[Card]:
    """Return a card for each, unless none of them has a formula."""
    contenders = everyone(analyses)
    if not any(contender.function for contender in contenders):
        return []
    return [
        Card(c.label, f, c.trial, _sketches(f) if f and index < MOST_DRAWN else [])
        for index, c in enumerate(contenders)
        for f in [c.function]
    ]


def _sketches(f: Activation) -> list[Sketch]:
    span = span_for([f])
    return [sketch([trace(f, order, span, points=161)], span, 170, 110) for order in (0, 1)]
