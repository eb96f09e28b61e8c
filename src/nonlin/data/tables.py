"""A table with a target column: from a file, a DataFrame, or a DataFrame for each split."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nonlin.data.columns import categories_in, cell_name, numbers_in
from nonlin.data.dataset import Array
from nonlin.data.draft import Draft, Selection
from nonlin.data.features import encoded
from nonlin.data.labels import listed
from nonlin.data.sheets import require_within_limits
from nonlin.data.splits import complete, cut, permutation
from nonlin.data.targets import require_spread, task_of_column
from nonlin.errors import NonlinError, suggest

MIN_ROWS = 10
_SUMMARY = r"(?i)(?:grand )?(?:totals?|sum|mean|average)\W*"


def table_draft(
    name: str, tables: Mapping[str, pd.DataFrame], target: Any, task: str | None
) -> Draft:
    """The split is fixed by the number of rows alone, so that no test row has a say in it."""
    table = joined(name, {role: _by_name(each) for role, each in tables.items()})
    positions = _target_positions(name, list(table.columns), target)
    if len(tables["train"]) < MIN_ROWS:
        raise NonlinError(f"{name} has {len(tables['train'])} rows; the fewest are {MIN_ROWS}.")
    draft = _split(name, {role: len(each) for role, each in tables.items()})
    targets = [table.iloc[:, position] for position in positions]
    features = table.iloc[:, [at for at in range(table.shape[1]) if at not in positions]]
    _refuse_summary_row(table, targets[0])
    for column in targets:
        refuse_copy(features, column)
    return encoded(_labelled(draft, targets, task), features)


def joined(name: str, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the splits as one table, whose index still tells each row's split."""
    train = tables["train"]
    require_within_limits(sum(map(len, tables.values())), train.shape[1], name)
    for role, table in tables.items():
        if odd := set(map(_plain, table.columns)) ^ set(map(_plain, train.columns)):
            raise NonlinError(
                f"The train and {role} sets differ in the columns {listed(sorted(odd))}."
            )
        if table.shape[1] != train.shape[1] or (role != "train" and table.empty):
            raise NonlinError(f"The {role} set has {len(table)} rows and {table.shape[1]} columns.")
    if len(tables) == 1:
        return train
    alike = {
        role: table.set_axis(train.columns, axis=1).set_axis(table.index.to_flat_index())
        for role, table in tables.items()
    }
    return pd.concat(alike, names=["split", "row"])


def refuse_copy(features: pd.DataFrame, target: pd.Series) -> None:
    for name, column in features.items():
        head = column.iloc[:100].tolist()
        if repr(head) == repr(target.iloc[:100].tolist()) and column.equals(target):
            raise NonlinError(f"Column {name!r} is a copy of the target. Remove it.")


def _plain(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).casefold().split())


def _by_name(table: pd.DataFrame) -> pd.DataFrame:
    """Sort the columns, so that their order in the file does not matter."""
    return table.iloc[:, sorted(range(table.shape[1]), key=lambda at: _plain(table.columns[at]))]


def _target_positions(title: str, names: list[Any], target: Any) -> list[int]:
    wanted = [target] if target in names or not isinstance(target, list | tuple) else list(target)
    if target is None or not wanted:
        raise NonlinError(
            f"Say which column of {title} to predict, with --target (target=). "
            f"Its columns are {listed(names, 30)}."
        )
    positions = []
    for each in wanted:
        found = [at for at, name in enumerate(names) if name == each] or [
            at for at, name in enumerate(names) if _plain(name) == _plain(each)
        ]
        if not found:
            raise NonlinError(
                f"{title} has no column {each!r}.{suggest(str(each), map(str, names))} "
                f"Its header names {listed(names, 30)}."
            )
        if len(found) > 1:
            raise NonlinError(f"{title} has {len(found)} columns called {each!r}. Rename one.")
        positions += found
    return positions


def _split(name: str, lengths: dict[str, int]) -> Draft:
    count = sum(lengths.values())
    everything = Selection.whole(np.arange(count), np.zeros((count, 1)))
    if len(lengths) == 1:
        return Draft(name, (), *cut(everything, permutation(count)))
    ends = np.cumsum(list(lengths.values()))
    parts = {
        role: everything[end - length : end]
        for (role, length), end in zip(lengths.items(), ends, strict=True)
    }
    return complete(Draft(name, (), parts))


def _refuse_summary_row(table: pd.DataFrame, target: pd.Series) -> None:
    last = table.iloc[-1]
    named = any(
        isinstance(cell, str) and re.fullmatch(_SUMMARY, cell) and (column == cell).sum() == 1
        for cell, (_, column) in zip(last, table.items(), strict=True)
    )
    adds_up = False
    if pd.api.types.is_numeric_dtype(target) and not pd.api.types.is_bool_dtype(target):
        values = target.to_numpy(float, na_value=np.nan)
        adds_up = values[-1] > values[:-1].max() and np.isclose(values[-1], values[:-1].sum())
    if named or adds_up:
        raise NonlinError(f"The last row, {last.name}, sums up the others. Remove it.")


def _labelled(draft: Draft, targets: Sequence[pd.Series], task: str | None) -> Draft:
    fit, first = draft.fit.rows, targets[0]
    as_numbers = (
        first.astype(object) if task == "regression" and first.dtype == "category" else first
    )
    numbers = [numbers_in(column, fit) for column in (as_numbers, *targets[1:])]
    for column, values in zip(targets, numbers, strict=True):
        _require_filled(
            column, categories_in(column)[0] < 0 if values is None else np.isnan(values)
        )
    notes: list[str] = []
    if len(targets) > 1:
        if task == "classification":
            raise NonlinError("Classification takes one target column.")
        task = "regression"
    elif task is None and numbers[0] is not None:
        task, notes = task_of_column(numbers[0][fit], first.name)
    if task == "regression":
        classes, labels = tuple[str, ...](), _quantities(targets, numbers, fit)
    else:
        classes, labels = _classes(first, numbers[0])
        notes += _check_classes(first, classes, labels[fit])
    parts = {role: replace(part, labels=labels[part.rows]) for role, part in draft.parts.items()}
    task = task or "classification"
    return replace(draft, classes=classes, parts=parts, task=task, notes=draft.notes + notes)


def _require_filled(column: pd.Series, empty: Array) -> None:
    if empty.any():
        others = f", nor in {empty.sum() - 1:,} more rows" if empty.sum() > 1 else ""
        raise NonlinError(
            f"There is no target in {cell_name(column, int(empty.argmax()))}{others}. "
            "Fill it in, or remove the row."
        )


def _quantities(targets: Sequence[pd.Series], numbers: list[Array | None], fit: Array) -> Array:
    columns = []
    for column, values in zip(targets, numbers, strict=True):
        if values is None:
            position = int(pd.to_numeric(column.astype(str), errors="coerce").isna().argmax())
            raise NonlinError(
                f"Regression needs numbers, but {cell_name(column, position)} holds "
                f"{str(column.iloc[position])!r:.60}."
            )
        require_spread(values[fit, None], f"The target {column.name!r} is")
        columns.append(values)
    return np.stack(columns, axis=1)


def _classes(column: pd.Series, numbers: Array | None) -> tuple[tuple[str, ...], Array]:
    if numbers is None:
        codes, texts = categories_in(column)
        names, places = np.unique(texts.to_numpy(object), return_inverse=True)
        return tuple(names), places[codes]
    if (fractional := np.mod(numbers, 1) > 0).any():
        position = int(fractional.argmax())
        raise NonlinError(
            f"Classes are names or whole numbers, but {cell_name(column, position)} holds "
            f"{numbers[position]:g}. For quantities, the task is regression."
        )
    values, labels = np.unique(numbers, return_inverse=True)
    return tuple(str(int(value)) for value in values), labels


def _check_classes(column: pd.Series, classes: tuple[str, ...], fitted: Array) -> list[str]:
    counts = np.bincount(fitted, minlength=len(classes))
    if np.count_nonzero(counts) < 2:
        raise NonlinError(
            f"The target {column.name!r} is {classes[fitted[0]]!r} in every training row; "
            "two classes are the fewest."
        )
    if np.count_nonzero(counts) > len(fitted) / 2:
        raise NonlinError(
            f"The target {column.name!r} has {len(classes):,} different values in "
            f"{len(column):,} rows, too many for classes: {listed(classes, 4)}."
        )
    notes = []
    if unseen := [name for name, count in zip(classes, counts, strict=True) if not count]:
        notes.append(f"No training row has the class {listed(unseen)}.")
    spellings: dict[str, str] = {}
    if twins := [name for name in classes if spellings.setdefault(_plain(name), name) != name]:
        notes.append(f"These classes differ from another only in case or spaces: {listed(twins)}.")
    return notes
