"""Scores from elsewhere as a study in memory, which is judged and reported like any other."""

import math
import os
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from nonlin.errors import NonlinError
from nonlin.files import user_path
from nonlin.scores import headers
from nonlin.scores.frames import runs_in_frame
from nonlin.scores.layouts import NamedColumns
from nonlin.scores.mappings import runs_in_mapping
from nonlin.scores.metric_options import MetricOptions
from nonlin.scores.runs import Run, Runs
from nonlin.stats import CONFIDENCE, Metric, Verdict
from nonlin.study import DataSummary, Environment, Outcome, Record, StoredStudy, Trial
from nonlin.study.comparison import compare

MAX_RUNS, MAX_ACTIVATIONS = 200_000, 2_000


def judge(
    scores: Any,
    baseline: str | Sequence[str] | None = None,
    *,
    metric: str | None = None,
    better: str | None = None,
    margin: float | str | None = None,
    confidence: float = CONFIDENCE,
    chance: float | None = None,
    percent: bool | None = None,
    comparisons: int | None = None,
    activation_column: str | None = None,
    seed_column: str | None = None,
    score_column: str | None = None,
) -> dict[Any, Verdict]:
    """Judge each activation against the baseline, paired by seed where seeds are shared.

    Args:
        scores: A list or `{seed: score}` for each name, a DataFrame, or the path of a table.
        baseline: One name or several. By default ReLU, else the first name.
        metric: What the scores are, such as "accuracy" or "rmse", unless a column says so.
        better: "higher" or "lower", for a metric that nonlin does not know.
        margin: Differences within this are equivalent: in the scores' unit, or a ratio as "5%".
        confidence: The chance that all the intervals hold at once.
        chance: What a diverged run scores. With it, NaN stands for a diverged run.
        percent: Whether shares are percentages. By default, whether they exceed 1.
        comparisons: How many comparisons to correct for, if these are only some of them.
        activation_column, seed_column, score_column: For a table whose headers do not tell.

    Returns:
        Verdicts by name. With a list of baselines the keys are `(baseline, name)`, and a table
        with several settings puts the setting first.

    >>> scores = {"relu": [67.0, 65.9, 68.6, 67.3], "mine": [69.1, 68.4, 70.5, 69.6]}
    >>> verdict = judge(scores, metric="accuracy")["mine"]
    >>> verdict.outcome, round(verdict.difference, 1)
    ('better', 2.2)
    """
    numbers = {"confidence": confidence, "chance": chance, "comparisons": comparisons}
    for name, value in numbers.items():
        if not isinstance(value, Real | None):
            raise NonlinError(f"{name} must be a number, not {value!r}.")
    if not 0.5 <= confidence < 1:
        raise NonlinError(f"The confidence must be from 0.5 to below 1, not {confidence:g}.")
    several = isinstance(baseline, list | tuple)
    baselines = [] if baseline is None else list(baseline) if several else [baseline]
    options = MetricOptions(metric, better, margin, chance, percent)
    found = _read(scores, options, NamedColumns(activation_column, seed_column, score_column))
    judged = compare(_study(found, options, list(map(str, baselines)), _source(scores)))
    if comparisons is not None and comparisons < judged[0].comparisons:
        raise NonlinError(
            f"These scores make {judged[0].comparisons} comparisons, more than {comparisons}."
        )
    names = {str(name): name for name in (*found.activations, *getattr(scores, "columns", ()))}
    verdicts = {}
    for each in judged:
        each = replace(each, confidence=confidence, comparisons=comparisons or each.comparisons)
        for against, by_label in each.verdicts.items():
            for label in (c.label for c in each.contenders if c.label in by_label):
                key = (*[each.setting] * (len(judged) > 1), *[against] * several, names[label])
                verdicts[key if len(key) > 1 else key[0]] = by_label[label]
    if not verdicts:
        raise NonlinError(
            "No verdict is possible: no setting has scores of a baseline and a rival."
        )
    return verdicts


def study_of(
    scores: Any, options: MetricOptions, columns: NamedColumns, baselines: Sequence[str]
) -> StoredStudy:
    """Return the scores as the study that a report reads. Its folder is still to be set."""
    return _study(_read(scores, options, columns), options, baselines, _source(scores))


def _source(scores: Any) -> str:
    return Path(scores).name if isinstance(scores, str | os.PathLike) else "scores"


def _read(scores: Any, options: MetricOptions, columns: NamedColumns) -> Runs:
    nan_is_diverged = options.chance is not None
    if isinstance(scores, str | os.PathLike):
        from nonlin.data.sheets import read_table  # Loads pandas, which lists do not need.

        # The index holds row numbers, and a file can tell an empty cell from a written "nan".
        frame = read_table(user_path(scores)).rename_axis(None)
        return runs_in_frame(frame, options.metric, columns, nan_is_diverged=False)
    if hasattr(scores, "columns") and hasattr(scores, "iloc"):
        return runs_in_frame(scores, options.metric, columns, nan_is_diverged)
    if _is_table(scores):
        import pandas

        try:
            frame = pandas.DataFrame(scores)
        except ValueError as error:
            raise NonlinError(f"The scores do not form a table: {error}.") from None
        return runs_in_frame(frame, options.metric, columns, nan_is_diverged)
    if not hasattr(scores, "items"):
        raise NonlinError(
            "Give the scores as a DataFrame, or as a mapping from each name to its score per "
            'seed, such as {"relu": [0.671, 0.668], "mine": [0.679, 0.674]}.'
        )
    return runs_in_mapping(scores, nan_is_diverged)


def _is_table(scores: Any) -> bool:
    """Recognise a list of rows, and a mapping of columns in which some are not activations."""
    if isinstance(scores, list):
        return bool(scores) and all(isinstance(row, dict) for row in scores)
    return isinstance(scores, dict) and any(
        headers.role_of(str(name)) in ("activation", "seed", "run", "step")
        or str(name).startswith("Unnamed: ")
        for name in scores
        if name != "step"  # The activation of that name.
    )


def _study(
    found: Runs, options: MetricOptions, baselines: Sequence[str], source: str
) -> StoredStudy:
    _check_runs(found)
    settings = defaultdict(list)
    for run in found.runs:
        settings[run.setting or source].append(run)
    specs = {name: headers.spec_of(str(name)) for name in found.activations}
    seeds = _seed_numbers(found.runs)
    data, records = {}, []
    for setting, runs in settings.items():
        metric = options.metric_for(runs)
        data[setting] = DataSummary(
            name=setting,
            task="scores",
            metrics=(metric,),
            scored_on="validation" if found.on_validation else "test",
        )
        records += [
            _record(run, specs[run.activation], seeds[run.seed], setting, source, metric)
            for run in runs
        ]
    return StoredStudy(
        folder=Path(),
        records=tuple(records),
        data=data,
        labels=tuple(map(str, found.activations)),
        baselines=tuple(baselines),
        looks=found.looks,
        notes=tuple(found.notes),
    )


def _check_runs(found: Runs) -> None:
    if len(found.runs) > MAX_RUNS or len(found.activations) > MAX_ACTIVATIONS:
        raise NonlinError(
            f"These are {len(found.runs):,} runs of {len(found.activations):,} activations; the "
            f"limits are {MAX_RUNS:,} and {MAX_ACTIVATIONS:,}."
        )
    if len(found.activations) < 2:
        raise NonlinError("Judging needs the scores of a baseline and at least one other name.")
    present = {run.activation for run in found.runs}
    if absent := [name for name in found.activations if name not in present]:
        raise NonlinError(f"{absent[0]!r} has no score.")
    if not any(math.isfinite(run.score) for run in found.runs):
        raise NonlinError("No run has a score: they all diverged or failed.")


def _seed_numbers(runs: list[Run]) -> dict[Hashable, int]:
    """Keep whole numbers as they are, and number any other seeds after them."""
    seeds = list(dict.fromkeys(run.seed for run in runs))
    numbers: dict[Hashable, int] = {seed: seed for seed in seeds if isinstance(seed, int)}
    others = (seed for seed in seeds if seed not in numbers)
    first = max(numbers.values(), default=-1) + 1
    return numbers | {seed: number for number, seed in enumerate(others, first)}


def _record(
    run: Run, spec: str | None, seed: int, setting: str, source: str, metric: Metric
) -> Record:
    label = str(run.activation)
    trial = Trial(
        task="scores",
        activation=spec or label,
        custom=spec is None,
        formula=label,
        model=source,
        model_identity=source,
        data="",
        data_fingerprint=setting,
        recipe=None,
        seed=seed,
    )
    outcome = Outcome(
        status=run.status,
        scores={f"test_{metric.name}": run.score} if run.status == "ok" else {},
        error=None if run.status == "ok" else f"The table says that this run {run.status}.",
    )
    return Record(
        label=label, setting=setting, trial=trial, outcome=outcome, environment=Environment()
    )
