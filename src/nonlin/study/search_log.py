"""What a search for formulas has tried, and which of them it sent to be judged."""

import hashlib
from typing import Self

from pydantic import Field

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
    """A hash of all that steers the search, except its budget."""
    baselines: str = ""
    """A hash of the baselines' trials, and so of the data, model and recipe too."""
    design: str = ""
    """A hash of how finalists are judged: the seeds, and the budget for tuning."""
    judgings: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By `baselines`: a hash of each set of finalists, with its design, that this folder judged."""
    judging: int = 1
    """The place of the present finalists among those, counted from 1."""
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

    def with_finalists(self, formulas: tuple[str, ...]) -> Self:
        """Count a new judging, unless the same finalists were judged in the same way before."""
        update: dict[str, object] = {"finalists": formulas}
        if formulas:
            own = short_hash(sorted(formulas), self.design)
            every = tuple(dict.fromkeys([*self.judgings.get(self.baselines, ()), own]))
            update["judgings"] = self.judgings | {self.baselines: every}
            update["judging"] = every.index(own) + 1
        return self.model_copy(update=update)


def short_hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]
