"""What the latest command on a folder asked for."""

from nonlin.study.trial import Entry, Frozen


class DataSummary(Frozen):
    """As much of a data set as a report needs."""

    name: str
    classes: tuple[str, ...]
    train_size: int
    test_labels: tuple[int, ...]

    @property
    def scored_on(self) -> str:
        """What the test set really is. `load_data(hide_test=True)` says so in the name."""
        return "validation" if "scored on validation" in self.name else "test"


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
