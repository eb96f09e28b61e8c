"""Tell what a table's column holds: numbers, dates or categories. The training rows decide."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from nonlin.data.dataset import Array
from nonlin.data.labels import listed
from nonlin.errors import NonlinError, suggest

_NUMBER = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)"
_NO_VALUE = r"-?nan|n/?a|n\.a\.|<na>|nat|null|none|missing|\\n|[-–—?.]+|#n/a|#[a-z/0]+[!?]"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_ISO_DATE = r"[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}(?:[ T].*)?"
_DATE = (
    rf"{_ISO_DATE}|(?:[0-9]{{1,2}}[-/. ]+(?:[0-9]{{1,2}}|{_MONTH})[-/. ]+"
    rf"|{_MONTH} [0-9]{{1,2}}, )(?:[0-9]{{2}}){{1,2}}(?: [0-9].*)?"
)
_SHORT_YEAR_FORMATS = (
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d-%m-%y",
    "%m-%d-%y",
    "%d-%b-%y",
    "%d %b %y",
)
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
    codes, texts = pd.factorize(column.astype("string[pyarrow]"))
    return _merged(codes, pd.Series(texts).str.strip().str.normalize("NFC"))


def categories_in(column: pd.Series) -> Categories:
    """Bern, BERN and "Bern." are one category. In short codes, such as Aa and AA, case counts."""
    codes, texts = texts_in(column)
    folded = texts.str.normalize("NFKC").str.lower().str.rstrip(".")
    folded = folded.str.replace(r"\s+", " ", regex=True)
    is_word = (folded.str.len() > 2) | (folded == "no")
    codes, keys = _merged(codes, folded.where(is_word, texts))
    return Categories(codes, keys, respelled=len(keys) < len(texts))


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
        numbers = _seconds(column)
    elif types.is_timedelta64_dtype(column):
        numbers = column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    else:
        cells = column.astype(object).map(lambda cell: +cell if isinstance(cell, bool) else cell)
        codes, texts = texts_in(cells)
        numbers = _parsed(column, codes, texts, _counts(codes[fit], texts))
    return _finite(numbers, column)


def _finite(numbers: Array, column: pd.Series) -> Array:
    if (infinite := np.abs(numbers) > np.finfo(np.float32).max).any():
        raise NonlinError(
            f"The number in {cell_name(column, int(infinite.argmax()))} is infinite in float32. "
            "Mend it."
        )
    return numbers


def _matching(texts: pd.Series, pattern: str) -> Array:
    return np.asarray(texts.str.fullmatch(f"(?i:{pattern})"), bool)


def _counts(codes: Array, texts: pd.Series) -> Array:
    """Count each text, apart from those such as "n/a" that stand for an empty cell."""
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    return np.where(_matching(texts, _NO_VALUE), 0, counts)


def _are_dates(texts: pd.Series, counts: Array) -> bool:
    return bool(counts[~_matching(texts, _DATE)].sum() < _RARE * counts.sum())


def _are_numbers(texts: pd.Series, counts: Array) -> bool:
    """Tell numbers with a slip among them from categories such as 2, 3, 4 and "5 or more"."""
    is_number = _matching(texts, _NUMBER)
    if counts[~is_number].sum() < _RARE * counts.sum():
        return True
    if np.count_nonzero(counts[is_number]) <= _FEW_NUMBERS:
        return False
    words = texts[~is_number & (counts > 0)]
    return len(words) <= _FEW_WORDS or not words.str.contains("[A-Za-z]").any()


def _parsed(column: pd.Series, codes: Array, texts: pd.Series, counts: Array) -> Array:
    if _are_dates(texts, counts):
        kind, values = "dates", _dates(texts.where(_matching(texts, _DATE)), column.name)
    else:
        numerals = texts.where(_matching(texts, _NUMBER))
        kind, values = "numbers", numerals.to_numpy(object, na_value=np.nan).astype(np.float64)
    unread = np.isnan(values) & ~_matching(texts, _NO_VALUE)
    if (stray := np.append(unread, False)[codes]).any():
        position = int(stray.argmax())
        raise NonlinError(
            f"The cell in {cell_name(column, position)} holds {texts[codes[position]]!r:.60}, "
            f"where {kind} are expected. Mend it."
        )
    return np.asarray(np.append(values, np.nan)[codes])


def _dates(texts: pd.Series, name: object) -> Array:
    first = texts.dropna().iloc[0]
    if re.fullmatch(_ISO_DATE, first):
        return _seconds(texts, "ISO8601")
    with warnings.catch_warnings(action="ignore"):  # It warns when only one order fits.
        guess = pd.tseries.api.guess_datetime_format
        guesses = [guess(first, dayfirst=day_first) for day_first in (True, False)]
    readings = [_seconds(texts, form) for form in (*guesses, *_SHORT_YEAR_FORMATS) if form]
    best, second = sorted(readings, key=lambda seconds: np.isnan(seconds).sum())[:2]
    as_good = np.isnan(second).sum() == np.isnan(best).sum()
    if as_good and not np.array_equal(best, second, equal_nan=True):
        raise NonlinError(
            f"The dates in column {name!r}, such as {first}, could have the day or the month "
            "first. Write them as 2024-01-31."
        )
    return best


def _seconds(dates: pd.Series, form: str | None = None) -> Array:
    times = pd.to_datetime(dates, format=form, utc=True, errors="coerce")
    seconds = (times.dt.as_unit("us") - pd.Timestamp("1970", tz="UTC")).dt.total_seconds()
    return np.asarray(seconds.to_numpy(np.float64, na_value=np.nan))
