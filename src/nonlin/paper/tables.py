"""The tables that a report gains if its study is the paper's."""

from nonlin.paper.claims import claims
from nonlin.paper.table_1 import TABLE_1, beside_table_1, by_paper_name
from nonlin.report.table import Table
from nonlin.study.comparison import Comparison

MODEL_IDENTITY = "paper-cnn/1"
CIFAR_10_FINGERPRINT = "a608754acd186ff3e4861616855336c35d78dbeebab9b6588d4e7bedd441ccd1"


def tables(comparison: Comparison) -> list[Table]:
    """Return Table 1 and the claims for the paper's model, data and ten activations; else none."""
    trial = comparison.baseline.trial
    same_setting = (
        trial.model_identity == MODEL_IDENTITY
        and not trial.arguments
        and trial.data_fingerprint == CIFAR_10_FINGERPRINT
    )
    if not same_setting or len(by_paper_name(comparison)) < len(TABLE_1):
        return []
    return [beside_table_1(comparison), claims(comparison)]
