"""Turn a table's columns into a network's inputs, with every statistic from the rows to fit."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from nonlin.data.columns import categories_in, numbers_in
from nonlin.data.dataset import Array
from nonlin.data.draft import Draft
from nonlin.data.labels import listed
from nonlin.errors import NonlinError

MAX_CATEGORIES = 100
_FEW_VALUES = 10
_QUANTILES = 1000
_ID_ALONE = r"(?i)id|idx|index|row|key|uuid|guid|no\.?|nr\.?|#"
_ID_WITHIN = r"(?i:(?:.*[\W_])?(?:id|uuid|guid)|id[\W_].*)|.*[a-z]I[dD]"
_ID_IF_DISTINCT = r"(?i)|unnamed: \d+|.*(?:id|no\.?|nr\.?|number|key|code|index)"
_COUNTED_QUANTITY = r"(?i)[txn]|.*(?:year|month|week|day|date|hour|time|step|\bage).*"

_IDS = "Left out, since they only identify a row: {}."
_CONSTANT = "Left out, since they are the same in every training row: {}."
_UNREPEATED = "Left out, since they are text that does not repeat: {}."
_CATEGORIES = "Read as categories: {}."
_MANY_CATEGORIES = f"Categories beyond the {MAX_CATEGORIES} commonest count as one in: {{}}."
_GAPS = "Empty cells count as the middle of the training rows in: {}."

Findings = dict[str, list[object]]
"""For each note, the columns that it is about."""


@dataclass(frozen=True)
class _Block:
    """Adjacent inputs: one number for each row, or a category that is one-hot over `width`."""

    values: Array
    width: int = 1

    def read(self, rows: Array) -> Array:
        chosen = self.values[rows, None]
        return chosen if self.values.dtype.kind == "f" else chosen == np.arange(self.width)


def encoded(draft: Draft, table: pd.DataFrame, keep_plain: bool = False) -> Draft:
    """Give the draft, whose examples so far are row positions in `table`, their inputs.

    With `keep_plain`, a table whose training rows are all numbers is not scaled.
    """
    fit = draft.fit.read()
    findings: Findings = defaultdict(list)
    columns = [column for _, column in table.items()]
    blocks = _plain_blocks(columns, fit, findings) if keep_plain else []
    blocks = blocks or [
        block for column in columns for block in _blocks(column, fit, len(columns), findings)
    ]
    notes = [note.format(listed(names)) for note, names in findings.items()]
    if not blocks:
        raise NonlinError(" ".join([f"{draft.name} has no column to learn from.", *notes]))
    convert = partial(_inputs, blocks)
    parts = {role: replace(part, convert=convert) for role, part in draft.parts.items()}
    return replace(draft, parts=parts, notes=draft.notes + notes)


def _inputs(blocks: list[_Block], rows: Array) -> Array:
    return np.concatenate([block.read(rows) for block in blocks], axis=1, dtype=np.float32)


def _plain_blocks(columns: list[pd.Series], fit: Array, findings: Findings) -> list[_Block]:
    try:
        if not all(
            np.isfinite(column.iloc[fit].to_numpy(object).astype(float)).all() for column in columns
        ):
            return []
    except (TypeError, ValueError):
        return []
    blocks = []
    for column in columns:
        numbers = numbers_in(column, fit)
        numbers = column.to_numpy(float, na_value=np.nan) if numbers is None else numbers
        if (empty := np.isnan(numbers)).any():
            findings[_GAPS].append(column.name)
        blocks.append(_Block(np.where(empty, np.median(numbers[fit]), numbers).astype(np.float32)))
    return blocks


def _blocks(column: pd.Series, fit: Array, column_count: int, findings: Findings) -> list[_Block]:
    name = str(column.name)
    training = column.iloc[fit].dropna()
    if re.fullmatch(_ID_ALONE, name) and not _has_fractions(training):
        found, blocks = [_IDS], []
    elif re.fullmatch(_ID_WITHIN, name) and not _has_fractions(training):
        names_groups = training.nunique() <= min(MAX_CATEGORIES, len(fit) / 10)
        found, blocks = _category_blocks(column, fit) if names_groups else ([_IDS], [])
    elif (numbers := numbers_in(column, fit)) is None:
        found, blocks = _category_blocks(column, fit)
    elif column_count > 1 and _numbers_the_rows(name, numbers[fit], len(column)):
        found, blocks = [_IDS], []
    else:
        found, blocks = _number_blocks(numbers, fit)
    for note in found:
        findings[note].append(column.name)
    return blocks


def _has_fractions(values: pd.Series) -> bool:
    return bool(pd.api.types.is_float_dtype(values) and (values % 1 > 0).any())


def _numbers_the_rows(name: str, values: Array, row_count: int) -> bool:
    """Whether they are whole and all differ, and either count the rows or are named like an id."""
    if not (values == np.floor(values)).all() or re.fullmatch(_COUNTED_QUANTITY, name):
        return False
    suspect = np.ptp(values) < row_count or re.fullmatch(_ID_IF_DISTINCT, name)
    return bool(suspect) and len(np.unique(values)) == len(values)


def _number_blocks(numbers: Array, fit: Array) -> tuple[list[str], list[_Block]]:
    empty = np.isnan(numbers)
    known = numbers[fit][~empty[fit]]
    blocks = []
    if len(known) and np.ptp(known):
        blocks.append(_Block(np.nan_to_num(_scaled(numbers, known)).astype(np.float32)))
    if 0 < len(known) < len(fit):
        blocks.append(_Block(empty.astype(np.float32)))
    if not blocks:
        return [_CONSTANT], []
    return [_GAPS] if empty.any() else [], blocks


def _scaled(numbers: Array, known: Array) -> Array:
    """Map the known values to a normal distribution by their ranks, which outliers cannot skew."""
    from sklearn.preprocessing import QuantileTransformer

    distinct = np.unique(known)
    if len(distinct) <= _FEW_VALUES:  # By rank, 0 and 1 would become -5.2 and 5.2.
        return np.asarray((numbers.clip(distinct[0], distinct[-1]) - known.mean()) / known.std())
    # scikit-learn takes whatever is within 1e-7 of an extreme for that extreme.
    unit = 2.0 ** min(0, np.floor(np.log2(np.median(np.abs(distinct)))))
    scaler = QuantileTransformer(
        n_quantiles=min(_QUANTILES, len(known)), output_distribution="normal", random_state=0
    )
    return np.asarray(scaler.fit(known[:, None] / unit).transform(numbers[:, None] / unit)[:, 0])


def _category_blocks(column: pd.Series, fit: Array) -> tuple[list[str], list[_Block]]:
    """An empty cell is a category too. One that training meets once or never is all zeros."""
    codes, texts = categories_in(column)
    seen, first_row, counts = np.unique(codes[fit], return_index=True, return_counts=True)
    if len(seen) == 1:
        return [_CONSTANT], []
    # Their order does not depend on how they are spelled, or on any row but these.
    repeated = seen[np.lexsort((first_row, -counts))][: np.count_nonzero(counts > 1)]
    if not len(repeated):
        return [_UNREPEATED], []
    kept = repeated[:MAX_CATEGORIES]
    place = np.full(len(texts) + 1, -1, np.int8)
    place[kept] = np.arange(len(kept))
    found = [_CATEGORIES, _MANY_CATEGORIES] if len(kept) < len(repeated) else [_CATEGORIES]
    return found, [_Block(place[codes], len(kept))]
