"""The search for learning rates: the same rates for every activation, judged on validation data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from nonlin.study import Entry, Record

SEARCH_SEED = 1_000_003
"""Apart from the seeds that are judged, so that none is favoured by having been tuned on."""


def candidates(entry: Entry, budget: int) -> list[Entry]:
    """Return trials at `budget` rates, half a decade apart, around the recipe's own."""
    recipe = entry.trial.recipe
    steps = range(-(budget // 2), budget - budget // 2)
    rates = [_rounded(recipe.lr * 10 ** (step / 2)) if step else recipe.lr for step in steps]
    return [at_rate(entry, rate, seed=SEARCH_SEED, tuning=True) for rate in rates]


def at_rate(entry: Entry, rate: float, **changes: object) -> Entry:
    trial = entry.trial.with_changes(recipe=entry.trial.recipe.with_values(lr=rate), **changes)
    return entry.model_copy(update={"trial": trial})


def best_rate(search: Sequence[Record]) -> float:
    """Choose by validation accuracy, then loss. If no rate trained, choose the lowest."""

    def badness(record: Record) -> tuple[bool, float, float, float]:
        outcome = record.outcome
        accuracy, loss = outcome.val_accuracy or 0.0, outcome.val_loss or 0.0
        return outcome.status != "ok", -accuracy, loss, record.trial.recipe.lr

    return min(search, key=badness).trial.recipe.lr


def choices(searched: Sequence[Entry], settled: Sequence[Entry]) -> Iterator[str]:
    """Say which rate each search chose, and whether a better one may lie beyond its range."""
    tried, chosen = defaultdict(list), {}
    for entry in settled:
        if entry.trial.tuning:
            tried[entry.label, entry.setting].append(entry.trial.recipe.lr)
        else:
            chosen[entry.label, entry.setting] = entry.trial.recipe.lr
    for label, setting in dict.fromkeys((entry.label, entry.setting) for entry in searched):
        rate, rates = chosen[label, setting], tried[label, setting]
        edge = {min(rates): ", the lowest tried", max(rates): ", the highest tried"}.get(rate, "")
        yield f"{label}, {setting}: chose lr={rate:g}{edge}."


def _rounded(rate: float) -> float:
    return float(f"{rate:.2g}")
