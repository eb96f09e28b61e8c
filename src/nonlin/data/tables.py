"""A table with a target column: from a file, a DataFrame, or a DataFrame for each split."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nonlin.data.columns import (
    categories_in,
    cell_name,
    numbers_in,
    plain_name,
    positions_of,
    required_numbers,
    texts_in,
)
from nonlin.data.dataset import Array
from nonlin.data.draft import Draft, Selection
from nonlin.data.features import with_inputs_from
from nonlin.data.pairing import copies_of
from nonlin.data.sheets import require_within_limits
from nonlin.data.splits import permutation, split_in_order, with_missing_splits
from nonlin.data.targets import require_spread, task_of_column
from nonlin.errors import NonlinError, listed

MIN_ROWS = 10
# Fewer spellings than for an empty cell elsewhere, since a class may be called "none" or "-".
_NO_CLASS = r"(?i)nan|n/?a|<na>|\?|#n/a|#[a-z/0]+[!?]"
_SUMMARY = r"(?i)(?:grand )?(?:totals?|sum|mean|average)\W*"


def table_draft(
    name: str, tables: Mapping[str, pd.DataFrame], target: Any, task: str | None
) -> Draft:
    """The split is fixed by the number of rows alone, so that no test row has a say in it."""
    table = joined(name, {role: _with_sorted_columns(each) for role, each in tables.items()})
    positions = _target_positions(name, list(table.columns), target)
    if len(tables["train"]) < MIN_ROWS:
        raise NonlinError(f"{name} has {len(tables['train'])} rows; the fewest are {MIN_ROWS}.")
    draft = _split(name, {role: len(each) for role, each in tables.items()})
    targets = [table.iloc[:, position] for position in positions]
    features = table.iloc[:, [at for at in range(table.shape[1]) if at not in positions]]
    _refuse_summary_row(table, targets[0])
    for column in targets:
        if copies := copies_of(column, features):
            raise NonlinError(f"Column {copies[0]!r} is a copy of the target. Remove it.")
    return with_inputs_from(_with_targets(draft, targets, task), features)


def joined(name: str, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the splits as one table, whose index still tells each row's split."""
    train = tables["train"]
    require_within_limits(sum(map(len, tables.values())), train.shape[1], name)
    for role, table in tables.items():
        if odd := set(map(plain_name, table.columns)) ^ set(map(plain_name, train.columns)):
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


def _with_sorted_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Sort the columns, so that their order in the file does not matter."""
    return table.iloc[
        :, sorted(range(table.shape[1]), key=lambda at: plain_name(table.columns[at]))
    ]


def _target_positions(title: str, names: list[Any], target: Any) -> list[int]:
    wanted = [target] if target in names or not isinstance(target, list | tuple) else list(target)
    if target is None or not wanted:
        raise NonlinError(
            f"Say which column of {title} to predict, with --target (target=). "
            f"Its columns are {listed(names, 30)}."
        )
    return positions_of(title, names, wanted)


def _split(name: str, lengths: dict[str, int]) -> Draft:
    count = sum(lengths.values())
    everything = Selection.whole(np.arange(count), np.zeros((count, 1)))
    if len(lengths) == 1:
        return Draft(name, (), *split_in_order(everything, permutation(count)))
    ends = np.cumsum(list(lengths.values()))
    parts = {
        role: everything[end - length : end]
        for (role, length), end in zip(lengths.items(), ends, strict=True)
    }
    return with_missing_splits(Draft(name, (), parts))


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


def _with_targets(draft: Draft, targets: Sequence[pd.Series], task: str | None) -> Draft:
    fit, first = draft.fit.rows, targets[0]
    if len(targets) > 1 and task == "classification":
        raise NonlinError("Classification takes one target column.")
    notes: list[str] = []
    if task == "regression" or len(targets) > 1:
        task, numbers = "regression", [required_numbers(column, fit) for column in targets]
    else:
        numbers = [] if (values := numbers_in(first, fit)) is None else [values]
    for column, values in zip(targets, numbers, strict=False):
        _require_filled(column, np.isnan(values))
    if task is None and numbers:
        task, notes = task_of_column(numbers[0][fit], first.name)
    if task == "regression":
        for column, values in zip(targets, numbers, strict=True):
            require_spread(values[fit, None], f"The target {column.name!r} is")
        classes, labels = tuple[str, ...](), np.stack(numbers, axis=1)
    else:
        names, codes = (
            _numbered_classes(first, numbers[0]) if numbers else _named_classes(first, fit)
        )
        classes, labels, notes_on_classes = _untrained_classes_last(first, names, codes, fit)
        notes += notes_on_classes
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


def _numbered_classes(column: pd.Series, numbers: Array) -> tuple[list[str], Array]:
    if (fractional := np.mod(numbers, 1) > 0).any():
        position = int(fractional.argmax())
        raise NonlinError(
            f"Classes are names or whole numbers, but {cell_name(column, position)} holds "
            f"{numbers[position]:g}. For quantities, the task is regression."
        )
    values, codes = np.unique(numbers, return_inverse=True)
    return [str(int(value)) for value in values], codes


def _named_classes(column: pd.Series, fit: Array) -> tuple[list[str], Array]:
    """Sort the classes, and spell each as its first training row does."""
    codes, keys, _ = categories_in(column)
    unknown = keys.str.fullmatch(_NO_CLASS).to_numpy(bool)
    _require_filled(column, np.append(unknown, True)[codes])
    ranks = np.argsort(np.argsort(keys.to_numpy(object)))[codes]
    rows = np.concatenate([fit, np.arange(len(column))])
    spellings, texts = texts_in(column.iloc[rows[np.unique(ranks[rows], return_index=True)[1]]])
    return texts[spellings].tolist(), ranks


def _untrained_classes_last(
    column: pd.Series, names: list[str], codes: Array, fit: Array
) -> tuple[tuple[str, ...], Array, list[str]]:
    """Put classes with no training row last, where they cannot renumber the others."""
    trained = np.bincount(codes[fit], minlength=len(names)) > 0
    if trained.sum() < 2:
        raise NonlinError(
            f"The target {column.name!r} is {names[trained.argmax()]!r} in every training row; "
            "two classes are the fewest."
        )
    if trained.sum() > len(fit) / 2:
        raise NonlinError(
            f"The target {column.name!r} has {len(names):,} different values in "
            f"{len(column):,} rows, too many for classes: {listed(names, 4)}. "
            "For quantities, pass --task regression."
        )
    order = np.argsort(~trained, kind="stable")
    classes = tuple(names[code] for code in order)
    unseen = classes[trained.sum() :]
    notes = [f"No training row has the class {listed(unseen)}."] if unseen else []
    return classes, np.argsort(order)[codes], notes
