"""What a trial and its result are, and the folder that holds them. Needs no PyTorch."""

from nonlin.study.folder import Folder
from nonlin.study.outcome import EpochRecord, Outcome, Picture
from nonlin.study.plan import DataSummary, Plan
from nonlin.study.recipe import Recipe
from nonlin.study.stored import StoredStudy, read_study
from nonlin.study.trial import Entry, Environment, Record, Trial

__all__ = [
    "DataSummary",
    "Entry",
    "Environment",
    "EpochRecord",
    "Folder",
    "Outcome",
    "Picture",
    "Plan",
    "Recipe",
    "Record",
    "StoredStudy",
    "Trial",
    "read_study",
]
