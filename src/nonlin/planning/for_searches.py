"""Planning a search for formulas: its own settings, its baselines, and its candidates' trials."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import Field

from nonlin.catalogue import Activation, get
from nonlin.errors import NonlinError, check_keys
from nonlin.planning.activations import StudyActivation
from nonlin.planning.planner import Planned
from nonlin.planning.request import KEYS
from nonlin.strategies.ledger import place_of
from nonlin.study import Entry, Trial
from nonlin.study.search_log import short_hash
from nonlin.study.trial import Frozen
from nonlin.study.validation import explaining_bad_settings
from nonlin.tasks import TASKS, Task

_MOST_TRIALS = 10_000
_USUAL_TRIALS = 100
_USUAL_SEEDS = 10

# The usual baselines depend on the task, which only planning finds out. Until then this stands in,
# since it is fit for every task.
_STAND_IN = "tanh"
_USUAL_BASELINES = {"text": ("gelu", "relu2"), "field": ("relu", "sine"), "pde": ("tanh", "sine")}
_OTHER_BASELINES = ("relu", "gelu")
_LENGTHS = ("steps", "epochs")


class SearchRequest(Frozen):
    """docs/search.md describes each setting."""

    start: Any = None
    trials: int | None = Field(None, ge=1, le=_MOST_TRIALS, strict=True)
    minutes: float | None = Field(None, gt=0, allow_inf_nan=False, strict=True)
    finalists: int = Field(3, ge=1, le=20, strict=True)
    short: float = Field(0.5, gt=0, le=1, strict=True)
    parallel: int | None = Field(None, ge=1, le=1000, strict=True)
    search_seed: int = Field(0, ge=0, strict=True)

    @property
    def most_trials(self) -> int:
        return self.trials or (_MOST_TRIALS if self.minutes else _USUAL_TRIALS)


def split_settings(settings: Mapping[str, Any]) -> tuple[SearchRequest, dict[str, Any]]:
    """Return the search's own settings, and those of the study of its baselines."""
    given = {
        key: value.item() if getattr(value, "ndim", None) == 0 else value
        for key, value in settings.items()
        if value is not None
    }
    if "activations" in given:
        raise NonlinError("A search finds its own activations. Give baseline or start instead.")
    if "experiment" not in given:
        check_keys(given, (*KEYS, *SearchRequest.model_fields), "A search")
    own = {key: given.pop(key) for key in SearchRequest.model_fields if key in given}
    if "start" in own:
        own["start"] = get(own["start"])
    with explaining_bad_settings():
        request = SearchRequest(**own)
    seeds = {} if "max_seeds" in given else {"seeds": _USUAL_SEEDS}
    activations = given.pop("baseline", _STAND_IN)
    return request, {**seeds, **given, "activations": activations}


class _ShortRun(NamedTuple):
    setting: dict[str, int]
    """The steps or epochs that it has."""
    share: float
    """Of a full run."""


class PlannedSearch:
    """Candidates run on the data and model of the baselines, with the same recipe."""

    def __init__(self, request: SearchRequest, planned: Planned, has_baselines: bool) -> None:
        settings = list(dict.fromkeys(entry.setting for entry in planned.entries))
        if len(settings) > 1:
            raise NonlinError(
                f"A search runs in one setting, but this has {len(settings)}, such as "
                f"{settings[0]!r} and {settings[1]!r}. Give one value for each."
            )
        self._request, first = request, planned.entries[0]
        self.data = planned.data[first.trial.data_fingerprint]
        self.shared: dict[str, Any] = planned.shared[place_of(first)] | {"activation": None}
        self._task: Task[Any, Any] | None = None
        if first.trial.recipe:
            self._task = TASKS[first.trial.task](self.shared["data"], self.shared["model"])
        self.baselines = planned.entries if has_baselines else self._usual_baselines(first)
        self._short_run = self._short_run_of(first.trial)
        self.shared_when_short = self.shared
        if "experiment" in self.shared and self._short_run:
            experiment = self.shared["experiment"]
            experiment = replace(
                experiment, arguments={**experiment.arguments, **self._short_run.setting}
            )
            self.shared_when_short = self.shared | {"experiment": experiment}

    @property
    def short(self) -> float:
        """The share of a full run that a short one really is."""
        return self._short_run.share if self._short_run else 1.0

    @property
    def identity(self) -> str:
        request = self._request
        start = request.start and request.start.fingerprint
        steering = start, request.short, request.parallel, request.search_seed
        return short_hash(steering, self._baseline_keys)

    @property
    def baselines_identity(self) -> str:
        return short_hash(sorted(self._baseline_keys))

    @property
    def _baseline_keys(self) -> list[tuple[str, tuple[str, ...]]]:
        return [(entry.trial.with_changes(seed=0).key, entry.tuned) for entry in self.baselines]

    @property
    def baseline_functions(self) -> list[Activation]:
        """Those of the baselines that a candidate could be equal to."""
        trials = (entry.trial for entry in self.baselines)
        return [get(t.activation) for t in trials if t.spec == t.activation and not t.custom]

    def is_fit(self, activation: Activation) -> bool:
        return not (self._task and self._task.why_unfit(activation))

    def with_formula(self, entry: Entry, formula: str) -> Entry:
        fields = StudyActivation(formula, (get(formula),)).trial_fields()
        trial = entry.trial.with_changes(**fields | {"activation": formula, "custom": False})
        return Entry(label=formula, setting=entry.setting, tuned=entry.tuned, trial=trial)

    def shortened(self, trial: Trial) -> Trial:
        """Return the trial itself where it cannot be made shorter."""
        return trial.with_settings(**self._short_run.setting) if self._short_run else trial

    def _usual_baselines(self, entry: Entry) -> list[Entry]:
        usual = [*map(get, _USUAL_BASELINES.get(entry.trial.task, _OTHER_BASELINES))]
        entries = [self.with_formula(entry, one.spec) for one in usual]
        if (start := self._request.start) and self.is_fit(start):
            own = self.with_formula(entry, start.spec).model_copy(update={"label": start.label})
            others = [e for e in entries if e.trial.key != own.trial.key and e.label != own.label]
            return [own, *others]
        return entries

    def _short_run_of(self, trial: Trial) -> _ShortRun | None:
        """None where runs have no length that can be cut."""
        share = self._request.short
        lengths: dict[str, Any]
        if recipe := trial.recipe:
            whole_epochs = not recipe.steps and recipe.epochs * share >= 1
            steps = recipe.total_steps(self.data.train_size)
            lengths = {"epochs": recipe.epochs} if whole_epochs else {"steps": steps}
        else:
            lengths = {**self.shared["experiment"].defaults, **trial.arguments}
        for name in _LENGTHS:
            full = lengths.get(name)
            if isinstance(full, int) and (short := max(1, round(full * share))) < full:
                return _ShortRun({name: short}, short / full)
        return None
