"""Tell what a table's column holds: numbers, dates or categories. The training rows decide."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from nonlin.data.dataset import Array
from nonlin.data.dates import DATE, read_dates, seconds_of
from nonlin.data.numerals import as_numbers, plainly_spelled
from nonlin.errors import NonlinError, listed, suggest

_NUMBER = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)"
_NO_VALUE = r"-?nan|n/?a|n\.a\.|<na>|nat|null|none|missing|\\n|[-–—?.]+|#n/a|#[a-z/0]+[!?]"
_RARE = 0.1
_FEW_NUMBERS = 10
_FEW_WORDS = 3


class Categories(NamedTuple):
    codes: Array
    """For each row, an index into the keys, or -1 for an empty cell."""
    keys: pd.Series
    respelled: bool
    """Whether some category is spelled in two ways."""


def cell_name(column: pd.Series, position: int) -> str:
    """Say where a cell is. Tables that came as several splits have the split in their index."""
    row = column.index[position]
    in_split = column.index.names[0] == "split" and isinstance(row, tuple)
    place = f"row {row[1]} of the {row[0]} set" if in_split else f"row {row}"
    return f"column {column.name!r}, {place}"


def plain_name(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).casefold().split())


def positions_of(title: str, names: list[Any], wanted: Sequence[Any]) -> list[int]:
    """Find columns by name, in any case unless that tells two apart."""
    positions = []
    for each in wanted:
        found = [at for at, name in enumerate(names) if name == each] or [
            at for at, name in enumerate(names) if plain_name(name) == plain_name(each)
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


def texts_in(column: pd.Series) -> tuple[Array, pd.Series]:
    """Return for each row the index of its text, or -1 if it is empty, and the distinct texts."""
    if types.is_float_dtype(column):  # One empty cell turns pandas' 7 into 7.0.
        column = column.astype("string[pyarrow]").str.removesuffix(".0")
    try:
        codes, texts = pd.factorize(column.astype("string[pyarrow]"))
    except UnicodeError:
        raise NonlinError(f"Column {column.name!r} holds bytes that are not text.") from None
    return _merged(codes, _normalized(pd.Series(texts).str.strip(), "NFC"))


def categories_in(column: pd.Series) -> Categories:
    """Bern, BERN and "Bern." are one category. In short codes, such as Aa and AA, case counts."""
    codes, texts = texts_in(column)
    folded = _normalized(texts, "NFKC").str.lower().str.rstrip(".")
    folded = folded.str.replace(r"\s+", " ", regex=True)
    is_word = (folded.str.len() > 2) | (folded == "no")
    codes, keys = _merged(codes, folded.where(is_word, texts))
    return Categories(codes, keys, respelled=len(keys) < len(texts))


def _normalized(texts: pd.Series, form: str) -> pd.Series:
    """pandas normalises one text at a time, and ASCII has no need of it."""
    return texts if _matching(texts, r"[\x00-\x7f]*").all() else texts.str.normalize(form)


def _merged(codes: Array, texts: pd.Series) -> tuple[Array, pd.Series]:
    """Give equal texts one code, and the empty text -1."""
    new_codes, distinct = pd.factorize(texts.mask(texts == ""))
    return np.append(new_codes, -1)[codes], pd.Series(distinct)


def numbers_in(column: pd.Series, fit: Array) -> Array | None:
    """Return the column as `required_numbers` does, or None if it holds categories."""
    if isinstance(column.dtype, pd.CategoricalDtype) or types.is_bool_dtype(column):
        return None
    if column.dtype.kind in "iufcmM":
        return required_numbers(column, fit)
    if (numbers := _numbers_with_gaps(column)) is not None:
        return _finite(numbers, column)
    codes, texts = texts_in(column)
    counts = _counts(codes[fit], texts)
    if not counts.any() or not (_are_dates(texts, counts) or _are_numbers(texts, counts)):
        return None
    return _finite(_parsed(column, codes, texts, counts), column)


def required_numbers(column: pd.Series, fit: Array) -> Array:
    """Return the column as float64, with dates in seconds and NaN for empty cells."""
    if types.is_complex_dtype(column):
        raise NonlinError(f"Column {column.name!r} holds complex numbers.")
    if types.is_numeric_dtype(column):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    elif types.is_datetime64_any_dtype(column):
        numbers = seconds_of(column)
    elif types.is_timedelta64_dtype(column):
        numbers = column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    elif (numbers := _numbers_with_gaps(column)) is None:
        cells = column.astype(object).map(lambda cell: +cell if isinstance(cell, bool) else cell)
        codes, texts = texts_in(cells)
        numbers = _parsed(column, codes, texts, _counts(codes[fit], texts))
    return _finite(numbers, column)


def _numbers_with_gaps(column: pd.Series) -> Array | None:
    """A short cut for the commonest text: plain numbers, with NA or the like among them."""
    if not isinstance(column.dtype, pd.StringDtype):
        return None
    numbers = as_numbers(pa.array(column.mask(_matching(column, _NO_VALUE))))
    if numbers is None or numbers.null_count == len(column):
        return None
    return np.asarray(numbers, np.float64)


def _finite(numbers: Array, column: pd.Series) -> Array:
    if (infinite := np.abs(numbers) > np.finfo(np.float32).max).any():
        raise NonlinError(
            f"The number in {cell_name(column, int(infinite.argmax()))} is infinite in float32. "
            "Mend it."
        )
    return numbers


def _matching(texts: pd.Series, pattern: str) -> Array:
    return np.asarray(texts.str.fullmatch(f"(?i:{pattern})", na=False), bool)


def _respelled(texts: pd.Series) -> pd.Series:
    return pd.Series(plainly_spelled(texts), dtype="string[pyarrow]")


def _counts(codes: Array, texts: pd.Series) -> Array:
    """Count each text, apart from those such as "n/a" that stand for an empty cell."""
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    return np.where(_matching(texts, _NO_VALUE), 0, counts)


def _are_dates(texts: pd.Series, counts: Array) -> bool:
    return bool(counts[~_matching(texts, DATE)].sum() < _RARE * counts.sum())


def _are_numbers(texts: pd.Series, counts: Array) -> bool:
    """Tell numbers with a slip among them from categories such as 2, 3, 4 and "5 or more"."""
    is_number = _matching(_respelled(texts), _NUMBER)
    if counts[~is_number].sum() < _RARE * counts.sum():
        return True
    if np.count_nonzero(counts[is_number]) <= _FEW_NUMBERS:
        return False
    words = texts[~is_number & (counts > 0)]
    return len(words) <= _FEW_WORDS or not words.str.contains("[A-Za-z]").any()


def _parsed(column: pd.Series, codes: Array, texts: pd.Series, counts: Array) -> Array:
    if _are_dates(texts, counts):
        kind, values = "dates", read_dates(texts.where(_matching(texts, DATE)), column.name)
    else:
        plain = _respelled(texts)
        numerals = plain.where(_matching(plain, _NUMBER))
        kind, values = "numbers", numerals.to_numpy(object, na_value=np.nan).astype(np.float64)
    unread = np.isnan(values) & ~_matching(texts, _NO_VALUE)
    if (stray := np.append(unread, False)[codes]).any():
        position = int(stray.argmax())
        raise NonlinError(
            f"The cell in {cell_name(column, position)} holds {texts[codes[position]]!r:.60}, "
            f"where {kind} are expected. Mend it."
        )
    return np.asarray(np.append(values, np.nan)[codes])
