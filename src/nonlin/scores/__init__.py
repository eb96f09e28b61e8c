"""Scores that users bring from elsewhere, judged as a study's are."""

from nonlin.scores.judging import judge, study_of
from nonlin.scores.layouts import NamedColumns
from nonlin.scores.metric_options import MetricOptions

__all__ = ["MetricOptions", "NamedColumns", "judge", "study_of"]
