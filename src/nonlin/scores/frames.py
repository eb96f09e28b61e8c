"""From a DataFrame to runs: which column is judged, and which rows belong together."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from statistics import correlation
from typing import Any

import numpy as np

from nonlin.errors import NonlinError, listed
from nonlin.scores import headers
from nonlin.scores.layouts import LongTable, NamedColumns, as_long
from nonlin.scores.runs import Run, Runs, is_missing, read_score
from nonlin.scores.table import ScoreTable, comparable, is_whole
from nonlin.stats import known_metric

_NONLIN_COLUMNS = {"activation", "seed", "status", "setting", "formula"}
_SPLITS = ("test", "", "val", "train")
_CURVE_CORRELATION = 0.8


def runs_in_frame(
    frame: Any, metric: str | None, named: NamedColumns, nan_is_diverged: bool
) -> Runs:
    table = ScoreTable.of(frame)
    if not table.rows:
        raise NonlinError("The table has no rows of scores.")
    if metric and not named.score and table.named(metric) in table.numeric:
        named, metric = replace(named, score=metric), None
    long = as_long(table, named)
    column = _score_column(long, metric)
    runs = _read(long, column, metric, nan_is_diverged)
    notes = [f"The scores are those of the column {column!r}."] if len(long.scores) > 1 else []
    if long.passed_over:
        notes.append(f"These columns are not taken for activations: {listed(long.passed_over)}.")
    step = long.table.first("step")
    runs = _in_settings(runs, long, step)
    if step and not long.has_seeds:
        _refuse_curves(runs, long.table, step)
        notes.append(f"Each row counts as a run of its own, whatever its {step!r}.")
    last = _one_for_each_seed(runs, long.table, step)
    if step and len(last) < len(runs):
        notes.append(f"Each run is scored at its last {step!r}.")
    return Runs(
        last,
        list(dict.fromkeys(run.activation for run in runs.values())),
        notes,
        on_validation=headers.split_of(column) == "val",
        looks=_looks(table),
    )


def _score_column(long: LongTable, metric: str | None) -> str:
    """Prefer the metric that was asked for, then test scores; ask where that leaves a choice."""
    fitting = [header for header in long.scores if headers.names_scores(header)] or long.scores
    if metric:
        asked = [header for header in fitting if _same_metric(header, metric)]
        fitting = asked or [header for header in long.scores if known_metric(header) is None]
        fitting = [header for header in fitting if headers.names_scores(header)] or fitting
    if fitting:
        best = min(_SPLITS.index(headers.split_of(header)) for header in fitting)
        fitting = [header for header in fitting if headers.split_of(header) == _SPLITS[best]]
    if fitting and set(long.table.columns) >= _NONLIN_COLUMNS:
        return "test_score" if "test_score" in fitting else fitting[0]
    if len(fitting) == 1:
        return fitting[0]
    choices = listed(fitting or long.scores, 12)
    if fitting:
        raise NonlinError(
            f"Several columns could hold the scores: {choices}. Name one with metric= or --metric."
        )
    if long.scores:
        raise NonlinError(f"No column holds the metric {metric!r}. The scores are in {choices}.")
    raise NonlinError(
        "The table has no column of scores. It needs a number for each run: means and "
        "deviations are not enough."
    )


def _same_metric(one: str, other: str) -> bool:
    known = known_metric(one)
    return known == known_metric(other) if known else one.casefold() == other.strip().casefold()


def _read(
    long: LongTable, column: str, metric: str | None, nan_is_diverged: bool
) -> dict[int, Run]:
    """Return the runs by their position in the table."""
    table = long.table
    states = table.cells(status_column := table.first("status"))
    metrics = _metric_names(table, column, metric)
    spellings: dict[str, str] = {}
    runs = {}
    for at, cell in enumerate(table.columns[column]):
        name, row = long.activations[at], table.rows[at]
        if cell is None and name and nan_is_diverged and not status_column:
            cell = math.nan
        try:
            status, score = read_score(cell, states[at])
        except ValueError:
            raise NonlinError(
                f"Row {row} has {str(cell)[:60]!r} as the score of {name!r}. A score is one "
                'number, "diverged" or "failed"; leave the cell empty for a run that was not made.'
            ) from None
        if status == "ok" and not name:
            raise NonlinError(f"Row {row} has a score but names no activation.")
        if status and name and at in metrics:
            name = spellings.setdefault(name.casefold(), name)
            seed = ("unpaired", at) if long.seeds[at] is None else long.seeds[at]
            runs[at] = Run(name, seed, status, score, metric=metrics[at])
    return runs


def _metric_names(table: ScoreTable, column: str, asked: str | None) -> dict[int, str | None]:
    """Return what each row's score measures, for the rows that hold the metric asked for."""
    is_generic = table.role(column) == "score" and known_metric(column) is None
    naming = table.first("metric")
    if not is_generic or naming is None:
        return dict.fromkeys(range(len(table.rows)), None if is_generic else column)
    names = [None if is_missing(cell) else str(comparable(cell)) for cell in table.columns[naming]]
    present = list(dict.fromkeys(filter(None, names)))
    if asked:
        wanted = [name for name in present if name.casefold() == asked.casefold()]
        wanted = wanted or [name for name in present if _same_metric(name, asked)]
        if not wanted and (len(present) > 1 or known_metric(present[0])):
            raise NonlinError(f"No row holds {asked!r}. The table has {listed(present)}.")
        present = wanted or present
    spellings = {name.casefold(): name for name in reversed(present)}
    found = (spellings.get((name or "").casefold()) for name in names)
    return {at: name for at, name in enumerate(found) if name or names[at] is None}


def _in_settings(runs: dict[int, Run], long: LongTable, step: str | None) -> dict[int, Run]:
    """Keep apart the runs that differ in more than their activation and seed."""
    table = long.table
    steps = table.cells(step)

    def values(header: str) -> dict[int, Hashable]:
        return {at: str(comparable(table.columns[header][at])).casefold() for at in runs}

    def distinct(by: Sequence[dict[int, Hashable]], of: dict[int, Hashable]) -> int:
        """Count the different values that the runs of each activation and setting have."""
        return len({(run.activation, of[at], *(b[at] for b in by)) for at, run in runs.items()})

    def count_settings(by: Sequence[dict[int, Hashable]]) -> int:
        return len({tuple(column[at] for column in by) for at in runs})

    places: dict[int, Hashable] = {at: (run.seed, steps[at]) for at, run in runs.items()}
    nothing: dict[int, Hashable] = dict.fromkeys(runs)
    chosen: dict[str, dict[int, Hashable]] = {}
    metrics: dict[int, Hashable] = {at: run.metric for at, run in runs.items()}
    for header in _possible_settings(long):
        column, by = values(header), [metrics, *chosen.values()]
        # A learning rate that was tuned for each activation is no setting: it varies within none.
        varies_within = distinct(by, column) > distinct(by, nothing)
        is_shared = 2 * distinct(by, column) <= len(runs)
        tells_repeats_apart = distinct([*by, column], places) > distinct(by, places)
        if table.role(header) == "data":
            wanted = count_settings([*by, column]) > count_settings(by)
        elif table.role(header) == "setting":
            wanted = varies_within and (tells_repeats_apart or is_shared)
        else:
            wanted = tells_repeats_apart and is_shared
        if wanted:
            chosen[header] = column
    several_metrics = len(set(metrics.values())) > 1
    names: dict[Hashable, str] = {}
    named = {}
    for at, run in runs.items():
        parts = [_described(table, header, at) for header in chosen]
        name = ", ".join([*parts, str(run.metric)] if several_metrics else parts)
        named[at] = replace(run, setting=names.setdefault(name.casefold(), name))
    return named


def _possible_settings(long: LongTable) -> list[str]:
    table = long.table
    others = [h for h in table.columns if table.role(h) in (None, "label")]
    others = [h for h in others if not headers.names_scores(h)]
    known = [h for role in ("data", "setting") for h in headers.with_role(table.headers, role)]
    return known[:1] if set(table.columns) >= _NONLIN_COLUMNS else [*known, *others]


def _described(table: ScoreTable, header: str, at: int) -> str:
    value = comparable(table.columns[header][at])
    return str(value) if table.role(header) == "data" else f"{header}={value}"


def _one_for_each_seed(runs: dict[int, Run], table: ScoreTable, step: str | None) -> list[Run]:
    """Keep each run's last step, and a second try in place of one that failed."""
    steps = [float(cell) if is_whole(cell) else -1 for cell in table.cells(step)]
    rows = defaultdict(list)
    for at, run in runs.items():
        rows[run.activation, run.setting, run.seed].append(at)
    kept = []
    for (name, _, seed), found in rows.items():
        ended = [at for at in found if runs[at].status != "failed"] or found[:1]
        last, *others = sorted(ended, key=lambda at: -steps[at])
        if others and steps[others[0]] == steps[last]:
            first, second = table.rows[last], table.rows[others[0]]
            if first == second and isinstance(seed, tuple):
                raise NonlinError(f"Two columns are called {name!r}, but for their letter case.")
            raise NonlinError(
                f"{name!r} has seed {seed} twice, in rows {first} and {second}. Remove one, give "
                "each run its own seed, or add a column called setting that tells them apart."
            )
        kept.append(runs[last])
    return kept


def _refuse_curves(runs: dict[int, Run], table: ScoreTable, step: str) -> None:
    """Refuse the points of a learning curve, which would pass for runs that agree closely."""
    # Trackers number any rows as steps, so these need more evidence than epochs do.
    fewest_points = 8 if "step" in step.casefold() else 4
    points = defaultdict(list)
    for at, run in runs.items():
        if run.status == "ok" and is_whole(cell := table.columns[step][at]):
            points[run.activation, run.setting].append((float(cell), run.score))

    def follows_steps(curve: list[tuple[float, float]]) -> bool:
        ranks = [np.unique(values, return_inverse=True)[1] for values in zip(*curve, strict=True)]
        if ranks[0].max() + 1 < fewest_points or not ranks[1].any():
            return False
        return abs(correlation(*(r.tolist() for r in ranks))) >= _CURVE_CORRELATION

    counts = Counter(map(follows_steps, points.values()))
    if counts[True] >= max(counts[False], 1):
        raise NonlinError(
            f"The scores follow the column {step!r}, so the rows look like points on learning "
            "curves and not like separate runs. Give each run's final score, or add a column "
            "called seed."
        )


def _looks(table: ScoreTable) -> tuple[int, ...] | None:
    """Read the looks of a sequential study, which nonlin's own trials.csv has as a column."""
    cells = table.filled("looks") if "looks" in table.columns else []
    words = [word for cell in cells for word in str(cell).split()]
    return tuple(sorted({int(float(word)) for word in words if is_whole(word)})) or None
