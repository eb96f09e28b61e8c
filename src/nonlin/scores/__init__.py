"""Scores that users bring from elsewhere, judged as a study's are."""

from nonlin.scores.judging import judge, study_of
from nonlin.scores.layouts import Columns
from nonlin.scores.units import Units

__all__ = ["Columns", "Units", "judge", "study_of"]
