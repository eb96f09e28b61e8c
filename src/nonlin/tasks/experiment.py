"""A user's own training function, called for each activation and seed."""

import hashlib
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from nonlin.errors import NonlinError, StopStudyError
from nonlin.models.activations import ActivationMaker
from nonlin.nn import ActivationModule
from nonlin.stats import Metric, known_metric
from nonlin.streams import global_seed
from nonlin.study import DataSummary, EpochRecord, Outcome, Trial
from nonlin.usercode.identity import code_identity
from nonlin.usercode.inputs import files_named_by, watch_named
from nonlin.usercode.packing import Packed, pack
from nonlin.usercode.references import check_call, defaults_of, load

NAME = "experiment"
SUPPLIED = ("seed", "device", "report")
"""The arguments that the function is given if it asks for them."""

_USUAL_RATE = 1e-3
_MOST_CURVE_POINTS = 200
_SPLITS = {"val": "val", "valid": "val", "validation": "val", "test": "test", "train": "train"}


@dataclass(frozen=True, eq=False)
class Experiment:
    name: str
    identity: str
    code: Packed
    metric: Metric
    defaults: Mapping[str, Any]
    """Each argument that it names, with its default if that is a number."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """As they were given. A trial holds them in JSON, which has no tuples."""

    @classmethod
    def of(cls, code: object, metric: Metric) -> "Experiment":
        function, name, folder = load(code, "experiment")
        if not callable(function):
            raise NonlinError(f"An experiment is a function, not {type(function).__name__}.")
        identity, packed = code_identity(function), pack(function, folder)
        return cls(name, identity, packed, metric, defaults_of(function))

    @property
    def fingerprint(self) -> str:
        """With no data to hash, the metric's name stands in: scores are stored under it."""
        return f"{NAME}-{hashlib.sha256(self.metric.name.encode()).hexdigest()[:16]}"

    @property
    def usual_rate(self) -> float | None:
        """Where tuning starts; None if the function takes no rate."""
        return (self.defaults["lr"] or _USUAL_RATE) if "lr" in self.defaults else None

    def check_arguments(self, names: list[str]) -> None:
        for name in set(names) & set(SUPPLIED):
            raise NonlinError(f"The study itself gives {name} to {self.name}. Leave it out.")
        supplied = [name for name in (*SUPPLIED, "lr") if name in self.defaults]
        check_call(self.code.unpack(), self.name, [*names, *supplied])

    def summary(self) -> DataSummary:
        return DataSummary(name="", task=NAME, metrics=(self.metric,))

    def run(self, trial: Trial, activation: ActivationMaker, device: torch.device) -> Outcome:
        function, curve = self.code.unpack(), _Curve(self)
        supplied = {"seed": trial.seed, "device": str(device), "report": curve.report}
        arguments = {name: value for name, value in supplied.items() if name in self.defaults}
        arguments |= self.arguments
        if "lr" in trial.arguments:  # which tuning may have changed
            arguments["lr"] = trial.arguments["lr"]
        watch_named(files_named_by(arguments.values()))
        with global_seed(trial.seed, device):
            returned = self._call(function, activation, arguments)
        if not activation.made:
            raise StopStudyError(
                f"{self.name} never uses the activation, so every trial would be the same. Call "
                "its first argument once for each hidden layer: activation() makes a module."
            )
        activation.check_all_used(self.name)
        outcome = self._outcome(trial, returned, curve)
        if outcome.status != "ok":
            return outcome
        return outcome.model_copy(update={"learned": _learned(activation.modules)})

    def _call(self, function: Any, activation: ActivationMaker, arguments: dict[str, Any]) -> Any:
        try:
            return function(activation, **arguments)
        except Exception as error:
            if ActivationMaker.__name__ not in str(error):
                raise
            raise StopStudyError(
                f"{self.name} uses the activation as a layer or a name, but it is a maker of "
                "layers: write activation(), with the parentheses, for each hidden layer."
            ) from None

    def _outcome(self, trial: Trial, returned: Any, curve: "_Curve") -> Outcome:
        scores = self.named_scores(
            returned if isinstance(returned, Mapping) else {"test": returned}
        )
        val, test = (f"{split}_{self.metric.name}" for split in ("val", "test"))
        if val not in scores and test not in scores:
            raise StopStudyError(
                f'{self.name} must return its {self.metric.name} as a number, or as {{"val": ..., '
                f'"test": ...}}, but it returned {repr(returned)[:80]}.'
            )
        caution = None
        if test not in scores:
            scores[test] = scores[val]
            caution = f"{self.name} returns no test score, so its validation score is judged."
        if trial.tuning:
            scores = {name: value for name, value in scores.items() if not name.startswith("test_")}
        epochs = curve.epochs(with_test=not trial.tuning)
        for name in (val, test):
            if not math.isfinite(scores.get(name, 0)):
                return Outcome(
                    status="diverged", error=f"It returned {scores[name]}.", epochs=epochs
                )
        return Outcome(
            status="ok",
            scores=_finite(scores),
            caution=caution,
            train_seconds=time.perf_counter() - curve.started,
            epochs=epochs,
        )

    def named_scores(self, values: Mapping[Any, Any], split: str = "test") -> dict[str, float]:
        """Name each number by split and metric. One that names no split is taken for `split`."""
        scores = {}
        for key, value in values.items():
            if (number := _number(value)) is None:
                continue
            words = str(key).strip().lower().replace("/", "_").replace(" ", "_").split("_")
            named = next((_SPLITS[word] for word in words if word in _SPLITS), split)
            what = "_".join(word for word in words if word not in _SPLITS)
            if what in ("", "score", self.metric.name.lower()):
                what = self.metric.name
            scores[f"{named}_{known.name if (known := known_metric(what)) else what}"] = number
        return scores


class _Curve:
    """The learning curve that an experiment reports, thinned evenly if it grows long."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._points: list[tuple[float | None, float, dict[str, float]]] = []
        self.started = time.perf_counter()

    def report(self, step: float | None = None, **scores: Any) -> None:
        """Add a point, as in report(train=0.7, val=0.9) or report(step, loss=0.7)."""
        step = _number(scores.pop("epoch", step))
        named = _finite(self._experiment.named_scores(scores, "train"))
        if self._points and step is not None and self._points[-1][0] == step:
            named = self._points.pop()[2] | named
        self._points.append((step, time.perf_counter(), named))

    def epochs(self, with_test: bool) -> tuple[EpochRecord, ...]:
        # Each score keeps its own points, since some are reported far more often than others.
        places: dict[str, list[int]] = {}
        for place, (*_, scores) in enumerate(self._points):
            for name in scores:
                places.setdefault(name, []).append(place)
        kept = {
            some[round(i)]
            for some in places.values()
            for i in np.linspace(0, len(some) - 1, min(len(some), _MOST_CURVE_POINTS))
        }
        records, earlier = [], self.started
        for place in sorted(kept):
            step, moment, scores = self._points[place]
            shown = {k: v for k, v in scores.items() if with_test or not k.startswith("test_")}
            records.append(
                EpochRecord(epoch=place + 1, step=step, seconds=moment - earlier, scores=shown)
            )
            earlier = moment
        return tuple(records)


def _learned(modules: list[torch.nn.Module]) -> dict[str, dict[str, list[float]]]:
    """Each module's final values; none if no value has moved, as when a script trains copies."""
    learned, moved = {}, False
    for number, module in enumerate(modules, 1):
        if isinstance(module, ActivationModule) and module.formula.learned:
            values = learned[f"activation{number}"] = module.learned_values()
            moved |= any(
                not np.allclose(values[one.name], one.initial) for one in module.formula.learned
            )
    return learned if moved else {}


def _number(value: Any) -> float | None:
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        value = value.item() if math.prod(value.shape) == 1 else None
    return float(value) if isinstance(value, int | float) and not isinstance(value, bool) else None


def _finite(scores: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in scores.items() if math.isfinite(value)}
