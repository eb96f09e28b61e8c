"""The paper's Table 1, beside our figures."""

from typing import NamedTuple

from nonlin.catalogue import get
from nonlin.report import wording
from nonlin.report.comparison import Comparison, Contender
from nonlin.report.table import Column, Table
from nonlin.report.tables import ACTIVATION
from nonlin.report.wording import with_error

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
    by_spec = {contender.trial.activation: contender for contender in comparison.ranked}
    return {name: by_spec[spec] for name in TABLE_1 if (spec := get(name).spec) in by_spec}


def beside_table_1(comparison: Comparison) -> Table:
    names = {contender: name for name, contender in by_paper_name(comparison).items()}
    ours = [contender for contender in comparison.ranked if contender in names]
    theirs = [TABLE_1[names[contender]] for contender in ours]
    cells = {
        ACTIVATION: [c.label for c in ours],
        Column("Accuracy (%)"): [with_error(c.accuracy, 2, 100) for c in ours],
        Column("Paper's accuracy"): [f"{100 * row.accuracy:.2f}" for row in theirs],
        Column("Loss"): [wording.fixed(c.mean("test_loss").mean, 4) for c in ours],
        Column("Paper's loss"): [f"{row.loss:.4f}" for row in theirs],
        Column("Training (s)"): [wording.fixed(c.mean("train_seconds").mean, 2) for c in ours],
        Column("Paper's time"): [f"{row.seconds:.2f}" for row in theirs],
    }
    note = f"{CITATION}. It gives one run each, on an unnamed GPU."
    return Table.of("paper", "Our means beside the paper's Table 1", note, cells)
