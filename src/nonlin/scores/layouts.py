"""Bringing a table into one layout: a row for each run."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

from nonlin.errors import NonlinError, listed
from nonlin.scores import headers
from nonlin.scores.runs import is_missing
from nonlin.scores.table import ScoreTable, comparable

_CARRIED = ("seed", "run", "step", "status", "metric", "data", "setting")
_SAMPLE = 50


@dataclass(frozen=True)
class NamedColumns:
    """The columns that the user named."""

    activation: str | None = None
    seed: str | None = None
    score: str | None = None


@dataclass(frozen=True)
class LongTable:
    table: ScoreTable
    activations: list[str]
    seeds: list[Hashable | None]
    """None where nothing pairs a run with others."""
    scores: list[str]
    """The columns that could hold the scores."""
    has_seeds: bool
    """Whether the table states its seeds, and does not only pair runs by their row."""
    passed_over: tuple[str, ...] = ()
    """In a table with a column for each activation: the columns of numbers that are none."""


def as_long(table: ScoreTable, named: NamedColumns) -> LongTable:
    """Accept a row for each run, a column for each activation, or a column for each seed."""
    seed = table.required(named.seed) if named.seed else table.first("seed")
    score = table.required(named.score) if named.score else None
    activation = table.required(named.activation) if named.activation else None
    activation = activation or _activation_column(table, seed, score)
    table = _without_summary_rows(table, activation)
    if activation is None:
        return _from_wide(table, seed)
    names = [str(comparable(cell)) for cell in table.columns[activation]]
    free = [h for h in _free_numeric(table) if h not in (activation, seed)]
    by_seed = {h: number for h in free if (number := headers.seed_in(h)) is not None}
    if len(by_seed) > 1 and score is None:
        return LongTable(
            _stacked(table, {"score": list(by_seed)}, apart=activation),
            names * len(by_seed),
            [number for number in by_seed.values() for _ in names],
            ["score"],
            has_seeds=True,
        )
    long = LongTable(table, names, _seeds(table, seed), [score] if score else free, bool(seed))
    # A column of activations holds no runs' names, even if they end in numbers.
    if table.role(activation) != "activation":
        long = _with_seeds_from_names(long)
    run = table.first("run")
    if not long.has_seeds and run not in (None, activation):
        return replace(long, seeds=_seeds(table, run), has_seeds=True)
    return long


def _activation_column(table: ScoreTable, seed: str | None, score: str | None) -> str | None:
    """Return the column that names each row's activation, or None if the headers do."""
    if called_so := headers.with_role(table.headers, "activation"):
        return table.first("activation") or called_so[0]
    free = [h for h in _free_numeric(table) if h != seed]
    has_score_column = bool(score) or any(map(headers.names_scores, free))
    by_seed = sum(headers.seed_in(h) is not None for h in free) > 1
    if len(free) > 1 and not has_score_column and not by_seed and not _names_in_rows(table, free):
        return None
    texts = [h for h in table.textual if h != seed and len(set(map(str, table.filled(h)))) > 1]
    texts = [h for h in texts if table.role(h) not in ("status", "metric", "data", "seed")]
    known = max(texts, key=lambda h: _known_share(table, h), default=None)
    if known and _known_share(table, known):
        return known
    return next(iter(headers.with_role(texts, "label") or (texts if len(texts) == 1 else [])), None)


def _names_in_rows(table: ScoreTable, free: list[str]) -> bool:
    """Tell whether known activations appear in a column's cells and not among the headers."""
    in_headers = any(
        headers.spec_of((headers.name_and_metric(h) or [h])[0]) for h in free[:_SAMPLE]
    )
    return not in_headers and any(_known_share(table, h) for h in table.textual)


def _known_share(table: ScoreTable, header: str) -> float:
    names = list(dict.fromkeys(map(str, table.filled(header))))[:_SAMPLE]
    stems = [(headers.name_and_seed(name) or [name])[0] for name in names]
    return sum(headers.spec_of(stem) is not None for stem in stems) / len(stems)


def _free_numeric(table: ScoreTable) -> list[str]:
    return [h for h in table.numeric if table.role(h) in (None, "score")]


def _without_summary_rows(table: ScoreTable, activation: str | None) -> ScoreTable:
    """Drop the rows of means and deviations that people add under their runs."""
    labelling = {table.headers[0], activation, table.first("seed"), table.first("run")}
    is_summary = [
        any(isinstance(cell, str) and headers.role_of(cell.strip()) == "summary" for cell in cells)
        for cells in zip(*map(table.cells, labelling), strict=True)
    ]
    return table.keeping(at for at, summary in enumerate(is_summary) if not summary)


def _from_wide(table: ScoreTable, seed: str | None) -> LongTable:
    found = [h for h in _free_numeric(table) if h != seed]
    if len(found) > 2 and found[0] == table.headers[0] and _is_counter(table, found[0]):
        del found[0]
    if len(found) < 2 or any(map(headers.names_scores, found)):
        given = listed(table.headers, 12)
        raise NonlinError(
            f"The table's columns ({given}) do not show which activation each score belongs to. "
            "It needs a column of scores for each of two activations or more, or a row for each "
            "run with a column called activation (or named with --activation-column)."
        )
    splits = {header: split for header in found if (split := headers.name_and_metric(header))}
    if len(splits) < len(found):
        splits = {header: (header, "score") for header in found}
    header_of = {split: header for header, split in splits.items()}
    names, metrics = (list(dict.fromkeys(part)) for part in zip(*header_of, strict=True))
    stacks = {metric: [header_of.get((name, metric)) for name in names] for metric in metrics}
    seed = seed or table.first("run")
    by_row: list[Hashable | None] = [("row", at) for at in range(len(table.rows))]
    seeds = _seeds(table, seed) if seed else by_row
    activations = [name for name in names for _ in table.rows]
    others = tuple(h for h in table.numeric if h not in splits and h != seed)
    long = LongTable(
        _stacked(table, stacks), activations, seeds * len(names), metrics, bool(seed), others
    )
    # A chart's export has a row for each step and a column for each run.
    return _with_seeds_from_names(long) if table.first("step") and not seed else long


def _is_counter(table: ScoreTable, header: str) -> bool:
    cells = [comparable(cell) for cell in table.filled(header)]
    counts_rows = cells in (list(range(len(cells))), list(range(1, len(cells) + 1)))
    return counts_rows and headers.spec_of(header) is None


def _stacked(
    table: ScoreTable, stacks: dict[str, list[Any]], apart: str | None = None
) -> ScoreTable:
    """Put columns under one another, and repeat beside them those that describe a row."""
    repeats = len(next(iter(stacks.values())))
    carried = [h for h in table.columns if table.role(h) in _CARRIED or h in table.textual]
    columns = {header: table.columns[header] * repeats for header in carried if header != apart}
    for name, stack in stacks.items():
        columns[name] = [cell for header in stack for cell in table.cells(header)]
    return ScoreTable(columns, table.rows * repeats)


def _seeds(table: ScoreTable, header: str | None) -> list[Hashable | None]:
    seeds = [None if is_missing(cell) else comparable(cell) for cell in table.cells(header)]
    words = [at for at, seed in enumerate(seeds) if isinstance(seed, str)]
    if words and len(words) < sum(isinstance(seed, int) for seed in seeds):
        raise NonlinError(
            f"Row {table.rows[words[0]]} has {seeds[words[0]]!r} in the column {header!r}, where "
            "the others have whole numbers. Remove the row if it is not a run."
        )
    return list(seeds)


def _with_seeds_from_names(long: LongTable) -> LongTable:
    """Read names such as "gelu-seed3", if each is that of a single run."""
    seeds_of = defaultdict(set)
    for name, seed in zip(long.activations, long.seeds, strict=True):
        seeds_of[name].add(seed)
    if long.has_seeds:
        one_run_each = all(len(seeds) == 1 for seeds in seeds_of.values())
    else:
        one_run_each = len(seeds_of) == len(long.activations) or bool(long.table.first("step"))
    splits = {name: split for name in seeds_of if (split := headers.name_and_seed(name))}
    stems = Counter(stem.casefold() for stem, _ in splits.values())
    if not one_run_each or len(splits) < len(seeds_of) or not 1 < len(stems) < len(splits):
        return long
    return replace(
        long,
        activations=[splits[name][0] for name in long.activations],
        seeds=long.seeds if long.has_seeds else [splits[name][1] for name in long.activations],
        has_seeds=True,
    )
