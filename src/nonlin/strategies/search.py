"""A search for formulas: tune the baselines, screen candidates, and judge a few on new seeds."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from nonlin.stats import Metric
from nonlin.strategies.grid import with_seeds
from nonlin.strategies.ledger import Ledger, Strategy, place_of
from nonlin.strategies.screening import Screening
from nonlin.strategies.tuning import CHECKING_SEEDS, TUNING_SEED, tune
from nonlin.study import Entry, Plan, Trial

SHORT_RUN, FULL_RUN = "short run", "full run"
"""The settings of the screening's trials."""


class SearchLedger(Ledger):
    """Its plan lists the trials of baselines and finalists, and has the rest in a `SearchLog`."""

    screening: Screening
    finalists: tuple[str, ...] | None = None
    foreseen: Callable[[], list[Entry]] = list
    """Stand-ins for the trials that are not chosen yet, for the estimate of the time."""

    def ask(self, entries: Iterable[Entry]) -> None:
        super().ask(asked := list(entries))
        for entry in asked:
            if entry.setting in (SHORT_RUN, FULL_RUN):
                del self._entries[place_of(entry), entry.trial.key]

    def admit(self, finalists: Sequence[Entry], seeds: Sequence[int]) -> None:
        self.finalists = tuple(entry.trial.activation for entry in finalists)
        for entry in with_seeds(finalists, seeds):
            self._places.setdefault(place_of(entry), len(self._places))
            self._awaiting[place_of(entry), entry.trial.seed] = entry

    @property
    def awaiting_tuning(self) -> Collection[Entry]:
        return [*super().awaiting_tuning, *self.foreseen()]

    def plan(self) -> Plan:
        log = self.screening.log()
        if self.finalists is not None:
            log = log.with_finalists(self.finalists)
        return super().plan().model_copy(update={"search": log})


@dataclass(frozen=True)
class Search:
    ledger: SearchLedger
    baselines: Sequence[Entry]
    metric: Metric
    seeds: Sequence[int]
    finalists: int
    tune_budget: int
    with_formula: Callable[[Entry, str], Entry]
    """Makes a baseline's entry into a formula's."""
    shortened: Callable[[Trial], Trial]
    say: Callable[[str], None]

    def run(self) -> Strategy:
        """Run up to the first look at the finalists. Until they are chosen, nothing is tested."""
        ledger, tuned = self.ledger, dict[str, Entry]()
        ledger.foreseen = self._foreseen
        yield from self._tune(self.baselines, lambda entry: tuned.update({entry.label: entry}))
        baselines = [tuned[entry.label] for entry in self.baselines]
        # Candidates use its settings: one that leads only at a poor rate would lose in the end.
        best = min(baselines, key=self._badness_as_tuned)
        yield from ledger.screening.run(
            ledger, lambda text, run: self._screening_entry(best, text, run)
        )

        formulas = ledger.screening.finalists(self.finalists + len(baselines))
        formulas = [text for text in formulas if text not in tuned][: self.finalists]
        finalists = [self.with_formula(best, text) for text in formulas]
        ledger.admit(finalists, self.seeds)
        self.say(f"Finalists, to be judged on new seeds: {'; '.join(formulas) or 'none'}.")
        judged: list[Entry] = []

        def run_seeds(entry: Entry) -> None:
            judged.extend(trials := with_seeds([entry], self.seeds))
            ledger.ask(trials)

        for entry in baselines:
            run_seeds(entry)
        yield from self._tune(finalists, run_seeds)
        yield from ledger.wait_for(judged)

    def _foreseen(self) -> list[Entry]:
        screening, full = self.ledger.screening, self.baselines[0]
        short = full.model_copy(update={"trial": self.shortened(full.trial)})
        judged = self.finalists * len(self.seeds) * (self.ledger.finalists is None)
        return [short] * screening.trials_left + [full] * judged

    def _tune(self, entries: Sequence[Entry], on_chosen: Callable[[Entry], None]) -> Strategy:
        return tune(self.ledger, entries, lambda _: self.metric, self.tune_budget, on_chosen)

    def _badness_as_tuned(self, entry: Entry) -> float:
        tuning = entry.model_copy(update={"trial": entry.trial.with_changes(tuning=True)})
        records = map(self.ledger.result, with_seeds([tuning], [TUNING_SEED, *CHECKING_SEEDS]))
        scores = [r.outcome.scores.get(f"val_{self.metric.name}", math.nan) for r in records if r]
        return self.metric.badness(fmean(scores or [math.nan]))

    def _screening_entry(self, baseline: Entry, formula: str, run: int) -> Entry:
        """The first full run has the seed of tuning, so tuning a finalist reuses it."""
        entry = self.with_formula(baseline, formula)
        trial = entry.trial.with_changes(seed=TUNING_SEED + run - 1, tuning=True)
        short = trial if run else self.shortened(trial)
        setting = FULL_RUN if short is trial else SHORT_RUN
        return Entry(label=entry.label, setting=setting, trial=short)
