"""What the latest command on a folder asked for."""

from nonlin.study.trial import Entry, Frozen


class DataSummary(Frozen):
    """As much of a data set as a report needs."""

    name: str
    classes: tuple[str, ...]
    train_size: int
    test_labels: tuple[int, ...]


class Plan(Frozen):
    command: str
    """The command or Python call that runs the study again."""
    entries: tuple[Entry, ...]
    undecided: tuple[Entry, ...] = ()
    """Entries that wait for the search to choose their learning rate."""
    baseline: str | None = None
    margin: float | None = None
    paper: bool = False
    """Whether this is the paper's study, to be shown beside its Table 1."""
