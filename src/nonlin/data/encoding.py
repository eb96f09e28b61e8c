"""How a table's columns become a network's inputs, once the training rows have settled it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nonlin.data.columns import Categories, categories_in, positions_of, required_numbers
from nonlin.data.dataset import Array

_LEAST_RANK = 1e-7 - np.spacing(1)  # As in scikit-learn: the extremes become ±5.2.


@dataclass(frozen=True)
class Encoding:
    """One input, or one for each category, made from a column."""

    column: str
    kind: Literal["ranks", "standard", "plain", "empty", "categories"]
    facts: list[Any]
    """For "ranks", the quantiles. For "standard", the least, greatest, mean and spread. For
    "plain", the median, which fills empty cells. For "categories", their names."""

    def applied_to(self, values: Array | Categories) -> "Encoded":
        if isinstance(values, Categories):
            places = pd.Index(self.facts, dtype=object).get_indexer([*values.keys, ""])
            return Encoded(places.astype(np.int16)[values.codes], len(self.facts))
        if self.kind == "empty":
            inputs = np.isnan(values)
        elif self.kind == "plain":
            inputs = np.where(np.isnan(values), self.facts[0], values)
        elif self.kind == "standard":
            least, greatest, mean, spread = self.facts
            inputs = np.nan_to_num((values.clip(least, greatest) - mean) / spread)
        else:
            inputs = np.nan_to_num(_normal_scores(values, np.array(self.facts)))
        return Encoded(inputs.astype(np.float32))


@dataclass(frozen=True)
class Encoded:
    """For each row a number, or the place of its category among `width`, still to be one-hot."""

    values: Array
    width: int = 0


def inputs_of(columns: Sequence[Encoded], rows: Array) -> Array:
    inputs = [
        each.values[rows, None] == np.arange(each.width) if each.width else each.values[rows, None]
        for each in columns
    ]
    return np.concatenate(inputs, axis=1, dtype=np.float32)


def as_json(encodings: Sequence[Encoding]) -> str:
    return json.dumps([vars(encoding) for encoding in encodings])


def encode_table(encodings: str, table: pd.DataFrame) -> Array:
    """Apply encodings in the form of `as_json` to other rows."""
    rows, columns = np.arange(len(table)), []
    for encoding in (Encoding(**facts) for facts in json.loads(encodings)):
        (position,) = positions_of("The table", list(table.columns), [encoding.column])
        column = table.iloc[:, position]
        if encoding.kind == "categories":
            columns.append(encoding.applied_to(categories_in(column)))
        else:
            columns.append(encoding.applied_to(required_numbers(column, rows)))
    return inputs_of(columns, rows)


def _normal_scores(numbers: Array, quantiles: Array) -> Array:
    """scikit-learn's QuantileTransformer, which cannot be stored as text.

    A value that fills several quantiles takes the rank in their middle.
    """
    levels = np.linspace(0, 1, len(quantiles))
    highest = np.interp(numbers, quantiles, levels)
    lowest = -np.interp(-numbers, -quantiles[::-1], -levels[::-1])
    ranks = 0.5 * (highest + lowest)
    ranks[numbers >= quantiles[-1]] = 1
    ranks[numbers <= quantiles[0]] = 0
    return np.asarray(ndtri(ranks.clip(_LEAST_RANK, 1 - _LEAST_RANK)))
