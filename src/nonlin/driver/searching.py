"""One search for formulas as it runs."""

from collections.abc import Mapping
from typing import Any

from nonlin.discovery.explorer import Explorer
from nonlin.discovery.space import Space
from nonlin.driver.driver import Driver
from nonlin.driver.running import RunningStudy, explaining_write_errors
from nonlin.planning.for_searches import PlannedSearch, split_settings
from nonlin.report.saving import check_occasional
from nonlin.strategies.grid import with_seeds
from nonlin.strategies.ledger import Strategy
from nonlin.strategies.screening import Screening
from nonlin.strategies.search import SHORT_RUN, Search, SearchLedger
from nonlin.study import Entry, Folder
from nonlin.study.search_log import SearchLog, short_hash

_PARALLEL = 20


class RunningSearch(RunningStudy):
    """A study of the baselines, which the finalists join."""

    ledger: SearchLedger

    def __init__(self, settings: Mapping[str, Any], command: str, driver: Driver) -> None:
        self._own, of_study = split_settings(settings)
        super().__init__(of_study, command, driver.runner, driver.say)
        self.is_open_ended = self._own.minutes is not None
        has_baselines = settings.get("baseline") is not None
        self.planned_search = search = PlannedSearch(self._own, self.planned, has_baselines)
        if not self.request.out:  # so that it does not replace the plan of a comparison
            self.folder = Folder(self.folder.path.with_name(f"search-{self.folder.path.name}"))
        with explaining_write_errors(self.folder.path):
            check_occasional(self.folder.path / "candidates.csv")
            earlier = self.folder.plan()
        plan = self.ledger.plan().model_copy(
            update={
                "entries": tuple(with_seeds(search.baselines, self.request.seeds)),
                "baselines": tuple(entry.label for entry in search.baselines),
            }
        )
        self.ledger = SearchLedger(self.folder, plan, self.planned.data, self._reusable)
        explorer = Explorer(
            Space(self._own.start), self._own.search_seed, search.baseline_functions, search.is_fit
        )
        log = self._log_so_far(earlier.search if earlier else None, driver.workers)
        self.ledger.screening = Screening(
            explorer, search.data.metric, log, self._own.most_trials, driver.say
        )

    def first_look(self) -> Strategy:
        search = self.planned_search
        return Search(
            ledger=self.ledger,
            baselines=search.baselines,
            metric=search.data.metric,
            seeds=self.request.seeds,
            finalists=self._own.finalists,
            tune_budget=self.request.tune_budget,
            with_formula=search.with_formula,
            shortened=search.shortened,
            say=self._say,
        ).run()

    def _shared(self, entry: Entry) -> dict[str, Any]:
        if entry.trial.custom:
            return super()._shared(entry)
        search = self.planned_search
        return search.shared_when_short if entry.setting == SHORT_RUN else search.shared

    def _log_so_far(self, earlier: SearchLog | None, workers: int) -> SearchLog:
        """Start a log, with what earlier commands spent of the error and of the time."""
        own, search, request = self._own, self.planned_search, self.request
        # Every trial that is chosen is run, so a queue that is too long would overrun the time.
        parallel = own.parallel or (workers + workers // 4 + 1 if own.minutes else _PARALLEL)
        log = SearchLog(
            identity=search.identity,
            baselines=search.baselines_identity,
            design=short_hash(sorted(request.seeds), bool(request.looks), request.tune_budget),
            judgings=earlier.judgings if earlier else {},
            short=search.short,
            parallel=parallel,
            minutes=own.minutes,
        )
        if request.fresh or not earlier or earlier.identity != log.identity:
            return log
        kept = ["seconds", "tried"]
        if own.minutes:
            kept.append("parallel")
            if own.minutes == earlier.minutes:
                kept.append("trials_in_time")
        return log.model_copy(update={name: getattr(earlier, name) for name in kept})
