"""Choose how each column of a table is used, with every statistic from the rows to fit."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from nonlin.data.columns import Categories, categories_in, numbers_in, required_numbers
from nonlin.data.dataset import Array
from nonlin.data.draft import Draft
from nonlin.data.encoding import Encoded, Encoding, as_json, inputs_of
from nonlin.data.splits import permutation
from nonlin.errors import NonlinError, listed

MAX_CATEGORIES = 100
_FEW_VALUES = 10
_CHANCE_REPEATS = 0.1  # The share of rows whose text may recur in a column of names.
_QUANTILES, _QUANTILE_SAMPLE = 1000, 10_000
_ID_ALONE = r"(?i)id|idx|row|uuid|guid|no\.|nr\.?|#"
_ID_WITHIN = r"(?i:(?:.*[\W_])?(?:id|uuid|guid)|id[\W_].*)|.*[a-z]I[dD]"
_ID_IF_DISTINCT = r"(?i)|unnamed: \d+|.*(?:id|no\.?|nr\.?|number|key|code|index)"
_COUNTED_QUANTITY = r"(?i)[txn]|.*(?:year|month|week|day|date|hour|time|step|\bage).*"

_IDS = "Left out, since they only identify a row: {}."
_CONSTANT = "Left out, since they are the same in every training row: {}."
_UNREPEATED = "Left out, since they are text that hardly repeats: {}."
_CATEGORIES = "Read as categories: {}."
_MANY_CATEGORIES = f"Categories beyond the {MAX_CATEGORIES} commonest count as one in: {{}}."
_SPELLINGS = "Spellings that differ only in case or punctuation count as one in: {}."
_GAPS = "Empty cells count as the middle of the training rows in: {}."

Choice = tuple[list[Encoding], list[str]]
"""What is made from a column, and the notes that it is named in."""


def with_inputs_from(draft: Draft, table: pd.DataFrame, keep_plain: bool = False) -> Draft:
    """Give the draft, whose examples so far are row positions in `table`, their inputs.

    With `keep_plain`, a table whose training rows are all numbers is used as it is.
    """
    fit = draft.fit.read()
    plain = keep_plain and all(_is_plain(column.iloc[fit]) for _, column in table.items())
    encodings: list[Encoding] = []
    columns: list[Encoded] = []
    named_in = defaultdict(list)
    for name, column in table.items():
        values = _read(column, fit, plain, alone=table.shape[1] == 1)
        chosen, found = _choose(str(name), values, fit, plain)
        encodings += chosen
        columns += [encoding.applied_to(values) for encoding in chosen if values is not None]
        for note in found:
            named_in[note].append(name)
    notes = [note.format(listed(names)) for note, names in named_in.items()]
    if not columns:
        raise NonlinError(" ".join([f"{draft.name} has no column to learn from.", *notes]))
    convert = partial(inputs_of, columns)
    parts = {role: replace(part, convert=convert) for role, part in draft.parts.items()}
    return replace(draft, parts=parts, notes=draft.notes + notes, encodings=as_json(encodings))


def _is_plain(column: pd.Series) -> bool:
    if column.dtype.kind in "mM":
        return False
    try:
        return bool(column.astype(float).notna().all())
    except (TypeError, ValueError):
        return False


def _read(column: pd.Series, fit: Array, plain: bool, alone: bool) -> Array | Categories | None:
    """Return None for a column of ids."""
    if plain:
        return required_numbers(column, fit)
    name = str(column.name)
    if re.fullmatch(_ID_WITHIN, name) or re.fullmatch(_ID_ALONE, name):
        training = column.iloc[fit]
        if not (pd.api.types.is_float_dtype(training) and (training % 1 > 0).any()):
            names_groups = training.nunique() <= min(MAX_CATEGORIES, len(fit) / 10)
            is_id = re.fullmatch(_ID_ALONE, name) or not names_groups
            return None if is_id else categories_in(column)
    if (numbers := numbers_in(column, fit)) is None:
        return categories_in(column)
    return numbers if alone or not _numbers_the_rows(name, numbers[fit], len(column)) else None


def _numbers_the_rows(name: str, values: Array, row_count: int) -> bool:
    """Whether they are whole and all differ, and either count the rows or are named like an id."""
    if not (values == np.floor(values)).all() or re.fullmatch(_COUNTED_QUANTITY, name):
        return False
    suspect = np.ptp(values) < row_count or re.fullmatch(_ID_IF_DISTINCT, name)
    return bool(suspect) and len(np.unique(values)) == len(values)


def _choose(name: str, values: Array | Categories | None, fit: Array, plain: bool) -> Choice:
    if values is None:
        return [], [_IDS]
    if isinstance(values, Categories):
        return _for_categories(name, values, fit)
    known = values[fit][~np.isnan(values[fit])]
    encodings = []
    if plain:
        encodings.append(Encoding(name, "plain", [np.median(known)]))
    elif len(known) and np.ptp(known):
        encodings.append(_scaling(name, known))
    if 0 < len(known) < len(fit):
        encodings.append(Encoding(name, "empty", []))
    if not encodings:
        return [], [_CONSTANT]
    return encodings, [_GAPS] if np.isnan(values).any() else []


def _scaling(name: str, known: Array) -> Encoding:
    """Ranks cannot be skewed by outliers, but would make a column of 0 and 1 into ±5.2."""
    sample = known[permutation(len(known))[:_QUANTILE_SAMPLE]]
    if len(np.unique(sample)) <= _FEW_VALUES:
        return Encoding(name, "standard", [known.min(), known.max(), known.mean(), known.std()])
    levels = np.linspace(0, 1, min(_QUANTILES, len(known)))
    return Encoding(name, "ranks", np.percentile(sample, levels * 100).tolist())


def _for_categories(name: str, values: Categories, fit: Array) -> Choice:
    """An empty cell is a category too. One that training meets once or never is all zeros."""
    seen, first_row, counts = np.unique(values.codes[fit], return_index=True, return_counts=True)
    if len(seen) == 1:
        return [], [_CONSTANT]
    # Their order does not depend on how they are spelled, or on any row but these.
    repeated = seen[np.lexsort((first_row, -counts))][: np.count_nonzero(counts > 1)]
    if counts[(counts > 1) & (seen >= 0)].sum() <= _CHANCE_REPEATS * counts[seen >= 0].sum():
        return [], [_UNREPEATED]
    kept = [values.keys[code] if code >= 0 else "" for code in repeated[:MAX_CATEGORIES]]
    notes = [_CATEGORIES]
    notes += [_MANY_CATEGORIES] if len(kept) < len(repeated) else []
    notes += [_SPELLINGS] if values.respelled else []
    return [Encoding(name, "categories", kept)], notes
