"""The paper's Table 1, beside our figures."""

from typing import NamedTuple

from nonlin.catalogue import get
from nonlin.report import tables
from nonlin.report.table import ACTIVATION, Column, Table
from nonlin.report.timing import Times
from nonlin.stats import Metric
from nonlin.study.comparison import Comparison, Contender

CITATION = (
    "A Comparative Study of Activation Functions in Deep Learning Models, "
    "Descendants of Al-Farghani 1(3), 2025, pp. 80–84"
)


class Published(NamedTuple):
    accuracy: float
    loss: float
    seconds: float


TABLE_1 = {
    "spline": Published(0.7148, 0.8609, 53.49),
    "swish": Published(0.6833, 0.9785, 54.11),
    "elu": Published(0.6798, 0.9827, 55.47),
    "relu": Published(0.6787, 0.9303, 57.08),
    "gelu": Published(0.6754, 0.9873, 55.39),
    "softsign": Published(0.6631, 0.9861, 55.82),
    "selu": Published(0.6529, 1.0195, 53.73),
    "tanh": Published(0.6377, 1.0639, 51.42),
    "softplus": Published(0.5506, 1.2819, 51.55),
    "sigmoid": Published(0.1000, 2.3059, 54.66),
}


def by_paper_name(comparison: Comparison) -> dict[str, Contender]:
    """Find the paper's activations, with or without results, whatever they were called."""
    by_spec = {c.trial.spec: c for c in comparison.contenders if not c.trial.custom}
    return {name: by_spec[spec] for name in TABLE_1 if (spec := get(name).spec) in by_spec}


def beside_table_1(comparison: Comparison) -> Table:
    names = {contender: name for name, contender in by_paper_name(comparison).items()}
    ours = [contender for contender in comparison.ranked if contender in names]
    theirs = [TABLE_1[names[contender]] for contender in ours]
    accuracy = comparison.metric
    loss = Metric("loss", "Loss", "lower", decimals=4)
    time = Metric("time", "Time", "lower", decimals=2)
    losses = [contender.measured("test_loss").values() for contender in ours]
    times = Times(comparison)
    seconds = [times.of(contender, "train_seconds").values() for contender in ours]
    cells = {
        ACTIVATION: [c.label for c in ours],
        Column("Accuracy (%)"): tables.means(
            [c.scores.values() for c in ours], accuracy, "interval"
        ),
        Column("Paper's accuracy"): tables.means([[r.accuracy] for r in theirs], accuracy, None),
        Column("Loss"): tables.means(losses, loss, None),
        Column("Paper's loss"): tables.means([[row.loss] for row in theirs], loss, None),
        Column("Training (s)"): [str(text) for text in tables.means(seconds, time, None)],
        Column("Paper's time"): [f"{row.seconds:.2f}" for row in theirs],
    }
    note = (
        "Ours are means over seeds, the accuracy ± half its uncorrected 95% interval. "
        f"The paper gives one run each, on an unnamed GPU: {CITATION}."
    )
    return Table.of("paper", "Beside the paper's Table 1", note, cells)
