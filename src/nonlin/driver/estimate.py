"""How long the rest of a study will take, from the speed of its trials so far."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from nonlin.study import Trial

_ENOUGH_SECONDS = 2.0


class Estimator:
    """Work is counted in examples seen, and speed is measured for each model and data set.

    A trial's clock starts at its first report. That leaves out compiling, and the work that
    a checkpoint saved. An example of one task may cost a thousand of another, so work is counted
    in `rough_seconds` a trial where those are known. Both mappings are by the data's fingerprint.
    """

    def __init__(
        self, examples: Mapping[str, int], rough_seconds: Mapping[str, float] | None = None
    ) -> None:
        self._examples, self._rough_seconds = examples, rough_seconds or {}
        self._left: dict[Hashable, float] = defaultdict(float)
        self._done = 0.0
        self._timed_seconds: dict[Hashable, float] = defaultdict(float)
        self._timed_work: dict[Hashable, float] = defaultdict(float)
        self._marks: dict[str, tuple[float, float]] = {}
        """The share done and the time, at the last report of each running trial."""
        self._later: Sequence[Trial] = ()
        self._unfinished = 0
        self._most_at_once = 1

    def expect_later(self, trials: Sequence[Trial]) -> None:
        """These are all the trials that will be added once their settings are chosen."""
        for sign, some in ((-1, self._later), (1, trials)):
            for trial in some:
                self._left[_kind(trial)] += sign * self._work(trial)
            self._unfinished += sign * len(some)
        self._later = trials

    def add(self, trial: Trial) -> None:
        self._left[_kind(trial)] += self._work(trial)
        self._unfinished += 1

    def started(self, trial: Trial) -> None:
        self._marks[trial.key] = 0.0, 0.0
        self._most_at_once = max(self._most_at_once, len(self._marks))

    def advanced(self, trial: Trial, share: float, now: float) -> None:
        earlier_share, earlier = self._marks[trial.key]
        work = self._count(trial, share - earlier_share)
        if earlier_share:
            self._timed_seconds[_kind(trial)] += now - earlier
            self._timed_work[_kind(trial)] += work
        self._marks[trial.key] = share, now

    def ended(self, trial: Trial) -> None:
        share, _ = self._marks.pop(trial.key)
        self._count(trial, 1 - share)
        self._unfinished -= 1

    @property
    def share_done(self) -> float:
        return self._done / max(1.0, self._done + sum(self._left.values()))

    def seconds_left(self) -> float | None:
        """None until enough has been timed. Models not yet timed are taken to be average."""
        seconds, work = sum(self._timed_seconds.values()), sum(self._timed_work.values())
        if seconds < _ENOUGH_SECONDS or not work:
            return None
        pace = {kind: self._timed_seconds[kind] / n for kind, n in self._timed_work.items() if n}
        left = sum(amount * pace.get(kind, seconds / work) for kind, amount in self._left.items())
        return max(0.0, left) / max(1, min(self._most_at_once, self._unfinished))

    def _count(self, trial: Trial, share: float) -> float:
        work = share * self._work(trial)
        self._left[_kind(trial)] -= work
        self._done += work
        return work

    def _work(self, trial: Trial) -> float:
        if seconds := self._rough_seconds.get(trial.data_fingerprint):
            return seconds
        if (recipe := trial.recipe) is None:
            return 1
        if recipe.steps:
            return recipe.steps * recipe.batch_size
        return recipe.epochs * self._examples[trial.data_fingerprint]


def _kind(trial: Trial) -> Hashable:
    batch_size = trial.recipe and trial.recipe.batch_size
    return trial.model_identity, trial.model_call, trial.data_fingerprint, batch_size
