"""What a report adds where trials stored the class that they gave each test example."""

import math
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nonlin import stats
from nonlin.report.table import ACTIVATION, Column, Table
from nonlin.report.wording import NOTHING, count, number
from nonlin.study import DataSummary
from nonlin.study.comparison import Comparison, Contender

_MOST_CLASSES = 12


def further_scores(data: DataSummary) -> list[str]:
    """Name the columns that every classification's files have, even if they stay empty."""
    return ["test_top5"] if data.classes else []


def sizes(data: DataSummary) -> list[str]:
    if not data.classes:
        return []
    return [_examples(data), f"{len(data.classes):,} classes"]


def class_results(comparison: Comparison) -> "ClassResults | None":
    runs = (run for contender in comparison.ranked for run in contender.runs.values())
    predicted = any(run.outcome.predictions is not None for run in runs)
    return ClassResults(comparison) if predicted and comparison.data.classes else None


class ClassResults:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._data = comparison.data
        self._labels = np.array(comparison.data.test_labels)
        self.collapsed = {c: self._collapsed_seeds(c) for c in comparison.ranked}
        """The seeds that trained to the end and are no better than guessing."""

    def sampling_error(self, contender: Contender) -> float:
        return stats.sampling_error(self._correct(contender, contender.scores))

    def sampling_error_over(self, contender: Contender, other: Contender) -> float:
        """Return the sampling error of the difference: small where both miss the same examples."""
        shared = contender.scores.keys() & other.scores.keys()
        if not shared:
            return math.inf
        return stats.sampling_error(self._correct(contender, shared) - self._correct(other, shared))

    def accuracy_by_class(self, contender: Contender) -> NDArray[np.float64]:
        """NaN for a class that has no test example."""
        classes = len(self._data.classes)
        examples = np.bincount(self._labels, minlength=classes)
        right = np.bincount(self._labels, self._correct(contender, contender.scores), classes)
        return right / np.where(examples, examples, np.nan)

    def sampling_sentence(self) -> str:
        error = self.sampling_error(self._comparison.ranked[0])
        if math.isinf(error):
            return ""
        return (
            f"Seeds do not change the examples. Having just {_examples(self._data)} leaves "
            f"the best accuracy uncertain by a further ±{100 * error:.2f} points (95%)."
        )

    def sampling_column(
        self, rivals: list[Contender], baseline: Contender
    ) -> tuple[dict[Column, list[str]], str]:
        """Return a column for the table of verdicts, and the sentence that explains it."""
        heading = f"{self._data.scored_on.capitalize()}-set error"
        errors = (self.sampling_error_over(rival, baseline) for rival in rivals)
        cells = [NOTHING if math.isinf(x) else f"± {100 * x:.2f}" for x in errors]
        note = f"{heading}: the further uncertainty (95%) from having only {_examples(self._data)}."
        return {Column(heading): cells}, note

    def table(self) -> Table:
        ranked, names = self._comparison.ranked, self._data.classes
        accuracy = np.array([self.accuracy_by_class(contender) for contender in ranked])
        shown = np.flatnonzero(np.isfinite(accuracy).any(axis=0))
        note = f"{self._data.scored_on.capitalize()} accuracy (%), as a mean over seeds."
        if shown.size > _MOST_CLASSES:
            note += (
                f" These are the {_MOST_CLASSES} hardest of {shown.size:,} classes; "
                "the CSV export has all."
            )
            hardest = np.argsort(accuracy[:, shown].mean(axis=0), kind="stable")
            shown = shown[hardest[:_MOST_CLASSES]]
        share = stats.Metric("", "", "higher", factor=100, decimals=1)
        columns = [ACTIVATION, *(Column(names[index], "shaded") for index in shown)]
        rows = [
            [contender.label, *(number(value, share) for value in own[shown])]
            for contender, own in zip(ranked, accuracy, strict=True)
        ]
        title = f"Accuracy by class for {self._comparison.setting}"
        return Table("classes", title, note, columns, rows)

    def class_rows(self) -> Iterator[dict[str, Any]]:
        for contender in self._comparison.ranked:
            who = {"activation": contender.label, "setting": self._comparison.setting}
            shares = self.accuracy_by_class(contender).tolist()
            for name, share in zip(self._data.classes, shares, strict=True):
                yield who | {"class": name, "test_accuracy": None if math.isnan(share) else share}

    def prediction_rows(self) -> Iterator[dict[str, Any]]:
        """Give a row for each test example: its class, and the one that each run gave it."""
        names = self._data.classes
        answers = {
            f"{contender.label}, seed {seed}": run.outcome.predictions
            for contender in self._comparison.contenders
            for seed, run in contender.runs.items()
            if run.outcome.predictions is not None
        }
        for example, label in enumerate(self._data.test_labels):
            given = {run: names[classes[example]] for run, classes in answers.items()}
            yield {"example": example, "class": names[label], **given}

    def _collapsed_seeds(self, contender: Contender) -> list[int]:
        answers = ((seed, run.outcome.predictions) for seed, run in contender.runs.items())
        return [
            seed
            for seed, given in answers
            if given is not None and stats.is_collapsed(given, self._labels)
        ]

    def _correct(self, contender: Contender, seeds: Collection[int]) -> NDArray[np.float64]:
        """Return, for each test example, the share of these seeds that got it right."""
        total = np.zeros(self._labels.size)
        for seed in seeds:
            given = contender.runs[seed].outcome.predictions
            total += contender.scores[seed] if given is None else given == self._labels
        return total / len(seeds)


def _examples(data: DataSummary) -> str:
    return count(len(data.test_labels), f"{data.scored_on} example")
