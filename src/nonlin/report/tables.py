"""The tables of a report."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from nonlin.report import wording
from nonlin.report.comparison import Comparison, Contender, standings
from nonlin.report.rows import scored
from nonlin.report.table import Column, Table
from nonlin.report.wording import NOTHING, count, fixed, with_error
from nonlin.study import Record
from nonlin.study.outcome import LATENCY_BATCH

ACTIVATION = Column("Activation", "name")
_MOST_CLASSES = 12


def ranking(comparison: Comparison, brief: bool = False) -> Table:
    """Rank one setting's activations. A brief table fits a terminal."""
    everyone = [*comparison.ranked, *(c for c in comparison.contenders if not c.runs)]

    def each(cell: Callable[[Contender], str]) -> list[str]:
        return [cell(contender) if contender.runs else "" for contender in everyone]

    def means(measure: str, digits: int, factor: float = 1) -> list[str]:
        if not any(contender.measured(measure) for contender in everyone):
            return []
        return each(lambda c: with_error(c.mean(measure), digits, factor))

    quick = not any(c.mean("train_seconds").mean >= 10 for c in everyone)
    cells = {
        Column("#"): each(lambda c: str(comparison.rank(c))),
        ACTIVATION: [contender.label for contender in everyone],
        Column("Accuracy (%)"): each(lambda c: with_error(c.accuracy, 2, 100)),
        Column("Verdict", "finding"): [] if brief else each(lambda c: _finding(c, comparison)),
        Column("Top-5 (%)"): [] if brief else means("test_top5", 2, 100),
        Column("Loss"): means("test_loss", 3),
        Column("Training (s)"): means("train_seconds", 2 if quick else 1),
        Column("Latency (ms)"): [] if brief else means("latency_ms", 2),
        Column("Seeds"): [str(len(contender.runs)) for contender in everyone],
        Column("Runs", "text"): [trouble(contender) for contender in everyone],
    }
    split = comparison.data.scored_on.capitalize()
    note = f"{split} accuracy and loss, and time: the mean over seeds ± half its 95% interval."
    if not brief:
        note += f" Latency is inference on {LATENCY_BATCH} examples in stock PyTorch."
    if any(contender.diverged for contender in everyone):
        note += " A diverged run scores chance accuracy, and has no loss or time."
    return Table.of("ranking", f"Ranking for {comparison.setting}", note, cells)


def trouble(contender: Contender) -> str:
    """Count the runs that did not simply learn."""
    counts = {
        "diverged": len(contender.diverged),
        "collapsed": len(contender.collapsed),
        "failed": contender.failed,
        "pending": contender.pending,
    }
    return ", ".join(f"{number} {state}" for state, number in counts.items() if number)


def _finding(contender: Contender, comparison: Comparison) -> str:
    if contender is comparison.baseline:
        return "baseline" if len(comparison.contenders) > 1 else ""
    return contender.verdict.outcome if contender.verdict else NOTHING


def verdicts(comparison: Comparison, brief: bool = False) -> Table:
    judged, baseline = comparison.judged, comparison.baseline
    split = comparison.data.scored_on
    heading = f"{split.capitalize()}-set error"
    errors = [fixed(100 * c.sampling_error_over(baseline), 2) for c, _ in judged]
    cells: dict[Column, list[str]] = {
        ACTIVATION: [c.label for c, _ in judged],
        Column("Difference"): [wording.points(v.difference) for _, v in judged],
        Column("95% interval"): [wording.span(v.interval) for _, v in judged],
        Column("p"): [wording.p_value(v) for _, v in judged],
        Column("Verdict", "finding"): [v.outcome for _, v in judged],
        Column("More seeds"): [wording.seeds_needed(v) for _, v in judged],
        Column(heading): [] if brief else [e if e == NOTHING else f"± {e}" for e in errors],
    }
    corrected = (
        f"Intervals and p-values are corrected for {comparison.comparisons:,} comparisons. "
        if comparison.comparisons > 1
        else ""
    )
    note = (
        f"Points of {split} accuracy, paired by seed. {corrected}"
        f"Equivalent means within ±{100 * comparison.margin:g} points."
    )
    if any(verdict.seeds_needed for _, verdict in judged):
        note += " More seeds: about how many more would decide."
    if not brief:
        examples = count(len(comparison.data.test_labels), f"{split} example")
        note += f" {heading}: the further uncertainty (95%) from having only {examples}."
    title = f"Differences from {baseline.label} for {comparison.setting}"
    return Table.of("verdicts", title, note, cells)


def overall(comparisons: list[Comparison]) -> Table:
    ranks, complete = standings(comparisons)
    tally = Counter((c.label, v.outcome) for each in complete for c, v in each.judged)
    judged = {label for label, _ in tally}
    cells = {
        ACTIVATION: list(ranks),
        Column("Average rank"): [f"{standing.average_rank:.2f}" for standing in ranks.values()],
        Column("Wins"): [str(standing.wins) for standing in ranks.values()],
    }
    for outcome in ("better", "equivalent", "undecided", "worse"):
        cells[Column(outcome.capitalize())] = [
            str(tally[label, outcome]) if label in judged else NOTHING for label in ranks
        ]
    note = (
        f"Ranks by mean accuracy over the {len(complete)} settings in which every activation "
        "has a score. A win is the highest mean in a setting, however narrowly. The last four "
        "columns count the verdicts against the baseline."
    )
    return Table.of("overall", "All settings together", note, cells)


def classes(comparison: Comparison) -> Table:
    ranked, names = comparison.ranked, comparison.data.classes
    accuracy = np.array([c.class_accuracy for c in ranked]).reshape(len(ranked), len(names))
    shown = np.flatnonzero(np.isfinite(accuracy).any(axis=0))
    note = f"{comparison.data.scored_on.capitalize()} accuracy (%), as a mean over seeds."
    if shown.size > _MOST_CLASSES:
        note += (
            f" These are the {_MOST_CLASSES} hardest of {shown.size:,} classes; "
            "the CSV export has all."
        )
        shown = shown[np.argsort(accuracy[:, shown].mean(axis=0), kind="stable")[:_MOST_CLASSES]]
    columns = [ACTIVATION, *(Column(names[index], "shaded") for index in shown)]
    rows = [[c.label, *(fixed(100 * a, 1) for a in c.class_accuracy[shown])] for c in ranked]
    return Table("classes", f"Accuracy by class for {comparison.setting}", note, columns, rows)


def tuning(comparison: Comparison, searched: Sequence[Record]) -> Table:
    """Tabulate the search for learning rates. It has no rows if there was none."""
    found: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for record in searched:
        if record.setting == comparison.setting:
            accuracy = scored(record, "val_accuracy", comparison.data)
            if accuracy is not None:
                found[record.label][record.trial.recipe.lr].append(accuracy)
    chosen = {c.label: c.trial.recipe.lr for c in comparison.ranked}
    rates = sorted({rate for by_rate in found.values() for rate in by_rate})
    cells = {ACTIVATION: list(found)}
    for rate in rates:
        cells[Column(f"{rate:.3g}", "shaded")] = [
            f"{100 * np.mean(tried[rate]):.1f}" if rate in tried else NOTHING
            for tried in found.values()
        ]
    cells[Column("Chosen")] = [f"{chosen[x]:.3g}" if x in chosen else NOTHING for x in found]
    cells[Column("Note", "text")] = [
        "at the edge of the search" if chosen.get(label) in (min(tried), max(tried)) else ""
        for label, tried in found.items()
    ]
    note = (
        "Validation accuracy (%) at each rate. Every activation had the same search, "
        "and it never saw the test data."
    )
    return Table.of("tuning", f"Learning rates for {comparison.setting}", note, cells)
