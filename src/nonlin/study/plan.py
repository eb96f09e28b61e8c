"""What the latest command on a folder asked for."""

from typing import Literal

from nonlin.stats import Metric
from nonlin.study.outcome import Picture
from nonlin.study.search_log import SearchLog
from nonlin.study.trial import Entry, Frozen


class DataSummary(Frozen):
    """As much of a task and its data as a report needs."""

    name: str
    task: str
    metrics: tuple[Metric, ...]
    """Verdicts rest on the first. The others are shown beside it."""
    scored_on: Literal["test", "validation"] = "test"
    """What the test scores were really measured on: `hide_test` makes it the validation set."""
    usual_baseline: str = "relu"
    train_size: int = 0
    classes: tuple[str, ...] = ()
    """With `test_labels`, what `Outcome.predictions` refer to, if the task stores them."""
    test_labels: tuple[int, ...] = ()
    picture: Picture | None = None

    @property
    def metric(self) -> Metric:
        return self.metrics[0]


class Plan(Frozen):
    command: str
    """The command or Python call that runs the study again."""
    entries: tuple[Entry, ...] = ()
    awaiting_tuning: tuple[Entry, ...] = ()
    """Entries whose settings tuning has yet to choose."""
    baselines: tuple[str, ...] = ()
    margin: float | None = None
    """As the user typed it; `Metric.with_margin` gives it its meaning."""
    looks: tuple[int, ...] | None = None
    """The numbers of seeds at which verdicts are drawn. None for a fixed list of seeds."""
    notes: tuple[str, ...] = ()
    search: SearchLog | None = None
    """Set if the command was a search for formulas."""
