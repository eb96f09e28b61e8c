"""What a study, a trial and a result are, and the folder that holds them. Needs no PyTorch."""

from nonlin.study.folder import Folder
from nonlin.study.plan import DataSummary, Plan
from nonlin.study.results import Results, load
from nonlin.study.trial import Entry, Environment, Record, Trial

__all__ = [
    "DataSummary",
    "Entry",
    "Environment",
    "Folder",
    "Plan",
    "Record",
    "Results",
    "Trial",
    "load",
]
