"""What a search for formulas has tried, and whom it sent to be judged."""

from nonlin.study.trial import Frozen


class Tried(Frozen):
    """One candidate."""

    formula: str
    size: int
    """Its functions, operators, numbers and x's. A factor or an added number counts once."""
    scores: tuple[float | None, ...]
    """On validation data: its first run, and then its full runs. None if a run did not end well."""
    error: str | None = None


class SearchLog(Frozen):
    identity: str
    """A hash of all that steers the search, but for its budget."""
    tried: tuple[Tried, ...] = ()
    """In the order in which they were proposed."""
    finalists: tuple[str, ...] | None = None
    """None until they are chosen."""
    short: float = 1.0
    """The length of a first run, as a share of a full one."""
    parallel: int
    minutes: float | None = None
    seconds: float = 0.0
    """The time spent on candidates, by all the commands that ran this search."""
    trials_in_time: int | None = None
    """The budget that `minutes` came to, once that is known."""

    @property
    def trials(self) -> int:
        return sum(len(one.scores) for one in self.tried)
