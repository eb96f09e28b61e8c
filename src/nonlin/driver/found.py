"""A search's results."""

from dataclasses import dataclass
from functools import cached_property

from nonlin.catalogue import Activation, get
from nonlin.driver.results import Results
from nonlin.errors import NonlinError
from nonlin.report.search import front
from nonlin.study.comparison import Comparison, Contender, compare
from nonlin.study.finalists import by_validation, finalists, winners
from nonlin.study.search_log import Tried


@dataclass(frozen=True, repr=False, kw_only=True)
class Found(Results):
    """The `Results` of the finalists and the baselines, with all that was tried before."""

    @property
    def winner(self) -> Activation | None:
        """The formula that is better than every baseline, or None if none is."""
        found = winners(self, self._comparison)
        return _function(found[0]) if found else None

    @property
    def best(self) -> Activation:
        """The activation to use: the winner or, if there is none, the best baseline."""
        if self.pending:
            raise NonlinError(f"The search is unfinished. To go on, run: {self.command}")
        if winner := self.winner:
            return winner
        baseline = by_validation(self._comparison.baselines, self._comparison)[0]
        trial = baseline.trial
        if trial.custom or trial.spec != trial.activation:
            raise NonlinError(
                f"No formula is better than every baseline, so keep {baseline.label}, which is "
                "not a single formula. In such a case .winner is None."
            )
        return _function(baseline)

    @property
    def finalists(self) -> list[Activation]:
        """Those that were judged, whatever their verdicts; best on validation data first."""
        return [_function(one) for one in finalists(self, self._comparison)]

    @property
    def candidates(self) -> tuple[Tried, ...]:
        return self.search.tried if self.search else ()

    @property
    def front(self) -> list[Tried]:
        """The candidates that scored better than every simpler one, simplest first."""
        return front(self.candidates, self._comparison.data.metric)

    @cached_property
    def _comparison(self) -> Comparison:
        return compare(self)[0]

    def __repr__(self) -> str:
        winner = self.winner
        outcome = f"{winner.label} is better" if winner else "none is better"
        outcome = "unfinished" if self.pending else f"{outcome} than every baseline"
        return f"<Found: {len(self.candidates)} candidates, {outcome}, in {self.folder}>"


def _function(contender: Contender) -> Activation:
    return get(contender.trial.activation)
