"""The seeds of a scorecard. Each is paired with a stored one, so there are at most ten."""

from dataclasses import dataclass
from typing import Any, Self

from nonlin import stats
from nonlin.errors import NonlinError
from nonlin.leaderboard.board import LOOKS, Placing
from nonlin.leaderboard.parts import BASELINE_SEEDS
from nonlin.planning.seeds import seed_design


@dataclass(frozen=True)
class Seeds:
    first: tuple[int, ...]
    looks: tuple[int, ...] | None
    """None for a fixed design."""
    automatic: bool

    @classmethod
    def asked(cls, seeds: Any) -> Self:
        design = seed_design(seeds, None)
        first, looks = design["seeds"], design["looks"]
        if not first or any(seed not in range(BASELINE_SEEDS) for seed in first):
            raise NonlinError(
                f"seeds cannot be {seeds}. Each is paired with one of the baselines' stored seeds, "
                f"0 to {BASELINE_SEEDS - 1}, so give auto or a count up to {BASELINE_SEEDS}. "
                "For more, train both sides with compare."
            )
        return cls(tuple(sorted(set(map(int, first)))), looks and LOOKS, looks == stats.looks())

    def missing(self, placing: Placing) -> list[int]:
        """The seeds that it should be trained with next."""
        wanted = range(placing.next_look) if self.automatic and placing.scores else self.first
        tried = {*placing.scores, *placing.failed_seeds}
        return [seed for seed in wanted if seed not in tried and not placing.unfit]

    def settings(self) -> dict[str, Any]:
        """As `compare` takes them."""
        if self.automatic:
            return {"seeds": "auto", "max_seeds": BASELINE_SEEDS}
        return {"seeds": None if self.looks else self.first}
