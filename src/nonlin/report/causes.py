"""Sentences on what went wrong inside a network. They name a cause only where numbers show it."""

import numpy as np

from nonlin.report.analysis import Analysis
from nonlin.report.layers import History, history
from nonlin.report.wording import count, significant
from nonlin.study.comparison import Contender
from nonlin.study.outcome import FLAT_SLOPE

_MOSTLY = 0.5
_VANISHED = 0.01
_WEAK = 0.2

Reference = tuple[str, History] | None


def collapses(analysis: Analysis) -> list[str]:
    """Give a sentence for each activation with runs that learned nothing, from those runs alone."""
    collapsed = [c for c in reversed(analysis.ranked) if analysis.collapsed(c)]
    reference = _reference(analysis) if collapsed else None
    sentences = []
    for contender in collapsed:
        seeds = analysis.collapsed(contender)
        opening = f"{count(len(seeds), 'run')} of {contender.label} stayed at chance"
        if not (own := history(contender, seeds)):
            sentences.append(f"{opening}; there are no diagnostics to say why.")
        elif facts := _facts(contender, own, reference, _WEAK):
            sentences.append(f"{opening}: {facts}.")
        else:
            sentences.append(
                f"{opening}, for no cause that the diagnostics show: most units are alive, and "
                f"the gradient that reaches layer 1 is {significant(own.gradient[-1, 0], 2)}."
            )
    return sentences


def findings(analysis: Analysis, histories: dict[Contender, History]) -> list[str]:
    """Describe those that learned something, yet overflowed, or lost units or their gradient."""
    reference = _reference(analysis)
    return [
        f"With {contender.label}, {facts}."
        for contender, own in reversed(histories.items())
        if not analysis.collapsed(contender)
        and (facts := _facts(contender, own, reference, _VANISHED))
    ]


def _reference(analysis: Analysis) -> Reference:
    """Return the best activation that has runs which learned, with their history."""
    for contender in analysis.ranked:
        sound = contender.runs.keys() - {*analysis.collapsed(contender), *contender.diverged}
        if sound and (found := history(contender, sound)):
            return contender.label, found
    return None


def _facts(contender: Contender, own: History, reference: Reference, weak: float) -> str:
    facts = [_overflow(own), _dead_layer(contender, own), _weak_gradient(own, reference, weak)]
    return "; and ".join(filter(None, facts))


def _overflow(own: History) -> str:
    layers = np.flatnonzero(np.isnan(own.spread[-1]))
    if not layers.size:
        return ""
    return f"the inputs overflow at layer {layers[0] + 1} ({own.layers[layers[0]]})"


def _dead_layer(contender: Contender, own: History) -> str:
    dead = np.nan_to_num(own.dead)
    layer = int(dead[-1].argmax())
    if dead[-1, layer] < _MOSTLY:
        return _revived_layer(contender, own)
    alive = np.flatnonzero(dead[:, layer] < _MOSTLY)
    since = _moment(contender, own, alive[-1] + 1 if alive.size else 0)
    return (
        f"{dead[-1, layer]:.0%} of the units in layer {layer + 1} ({own.layers[layer]}) end "
        f"dead, over half since {since}{_why_dead(contender, own, layer)}"
    )


def _revived_layer(contender: Contender, own: History) -> str:
    """Name a layer that was dead for much of training, which the last epoch does not show."""
    dead = np.nan_to_num(own.dead) >= _MOSTLY
    layer = int(dead.sum(axis=0).argmax())
    epochs = np.flatnonzero(dead[:, layer])
    if epochs.size < max(2, len(dead) / 4) or np.isnan(own.dead[-1, layer]):
        return ""
    first, last = (_moment(contender, own, epoch) for epoch in epochs[[0, -1]])
    return (
        f"up to {np.nanmax(own.dead[:, layer]):.0%} of the units in layer {layer + 1} "
        f"({own.layers[layer]}) were dead between {first} and {last}, before most revived"
    )


def _moment(contender: Contender, own: History, epoch: int) -> str:
    if not epoch:
        return "the start"
    in_steps = contender.trial.recipe and contender.trial.recipe.steps
    return f"{epoch / (len(own.dead) - 1):.0%} of the steps" if in_steps else f"epoch {epoch}"


def _why_dead(contender: Contender, own: History, layer: int) -> str:
    function = contender.function
    if function is None or function.formula.learned or contender.trial.first_layers:
        return ""  # What this layer's function looked like by then is not known here.
    (first_mean, mean), (first_spread, spread) = (x[[0, -1], layer] for x in (own.mean, own.spread))
    slopes = function.derivative(np.array([mean - spread, mean, mean + spread]))
    below, middle, above = np.abs(slopes) < FLAT_SLOPE
    # A wider spread kills units only if the function is flat on both sides of zero.
    if below and above and spread > max(abs(mean), 10 * first_spread):
        change = f"{significant(first_spread, 2)} to {significant(spread)}"
        return f", as the spread of its inputs grew from {change}, to where the function is flat"
    if middle and abs(mean - first_mean) > first_spread:
        moved = "fell" if mean < first_mean else "rose"
        change = f"{significant(first_mean, 2)} to {significant(mean)}"
        return f", as the mean of its inputs {moved} from {change}, where the function is flat"
    return ""


def _weak_gradient(own: History, reference: Reference, weak: float) -> str:
    if reference is None:
        return ""
    name, healthy = reference
    size, usual = own.gradient[-1, 0], healthy.gradient[-1, 0]
    if not size < weak * usual:
        return ""
    return (
        f"the gradient that reaches layer 1 is {significant(size, 2)}, "
        f"against {significant(usual, 2)} with {name}"
    )
