"""Tell what a table's column holds: numbers, dates or categories. The training rows decide."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.api import types

from nonlin.data.dataset import Array
from nonlin.errors import NonlinError

_NUMBER = r"(?i)[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)"
_NO_VALUE = r"(?i)-?nan|n/?a|n\.a\.|<na>|nat|null|none|missing|\\n|[-–—?.]+|#n/a|#[a-z/0]+[!?]"
_ISO_DATE = r"[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}(?:[ T].*)?"
_DATE = (
    rf"{_ISO_DATE}|(?:[0-9]{{1,2}}[-/. ]+(?:[0-9]{{1,2}}|[A-Za-z]{{3,9}})[-/. ]+"
    r"|[A-Za-z]{3,9} [0-9]{1,2}, )(?:[0-9]{2}){1,2}(?: .*)?"
)
_SHORT_YEAR_FORMATS = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y")
_RARE = 0.1
_FEW_NUMBERS = 10
_FEW_WORDS = 3


def cell_name(column: pd.Series, position: int) -> str:
    """Say where a cell is. Tables that came as several splits have the split in their index."""
    row = column.index[position]
    in_split = column.index.names[0] == "split" and isinstance(row, tuple)
    place = f"row {row[1]} of the {row[0]} set" if in_split else f"row {row}"
    return f"column {column.name!r}, {place}"


def categories_in(column: pd.Series) -> tuple[Array, pd.Series]:
    """Return the distinct texts, and for each row the index of its text, or -1 if it is empty."""
    raw_codes, raw = pd.factorize(column.astype("string[pyarrow]"))
    cleaned = pd.Series(raw).str.strip().str.normalize("NFC")
    codes, texts = pd.factorize(cleaned.mask(cleaned == ""))
    return np.append(codes, -1)[raw_codes], pd.Series(texts)


def numbers_in(column: pd.Series, fit: Array) -> Array | None:
    """Return the column as float64 with NaN for empty cells, or None if it holds categories."""
    if isinstance(column.dtype, pd.CategoricalDtype) or types.is_bool_dtype(column):
        return None
    if types.is_complex_dtype(column):
        raise NonlinError(f"Column {column.name!r} holds complex numbers.")
    if types.is_numeric_dtype(column):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    elif types.is_datetime64_any_dtype(column):
        numbers = _seconds(column)
    elif types.is_timedelta64_dtype(column):
        numbers = column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    elif (numbers := _numbers_in_text(column, fit)) is None:
        return None
    if (infinite := np.abs(numbers) > np.finfo(np.float32).max).any():
        raise NonlinError(
            f"The number in {cell_name(column, infinite.argmax())} is infinite in float32. "
            "Mend it, or leave the cell empty."
        )
    return np.asarray(numbers)


def _numbers_in_text(column: pd.Series, fit: Array) -> Array | None:
    codes, texts = categories_in(column)
    filled = ~texts.str.fullmatch(_NO_VALUE).to_numpy(bool)
    counts = np.bincount(codes[fit] + 1, minlength=len(texts) + 1)[1:] * filled
    if not counts.any():
        return None
    is_date = texts.str.fullmatch(_DATE).to_numpy(bool)
    if counts[~is_date].sum() <= _RARE * counts.sum():
        kind, values = "dates", _dates(texts.where(is_date), column.name)
        if np.isnan(values).all():
            return None
    else:
        is_number = texts.str.fullmatch(_NUMBER).to_numpy(bool)
        if not _meant_as_numbers(texts, counts, is_number):
            return None
        kind, values = "numbers", np.full(len(texts), np.nan)
        values[is_number] = texts[is_number].to_numpy(object).astype(np.float64)
    if (stray := np.append(filled & np.isnan(values), False)[codes]).any():
        position = stray.argmax()
        raise NonlinError(
            f"Among the {kind} in {cell_name(column, position)} holds "
            f"{texts[codes[position]]!r:.60}. Mend it, or leave the cell empty."
        )
    return np.asarray(np.append(values, np.nan)[codes])


def _meant_as_numbers(texts: pd.Series, counts: Array, is_number: Array) -> bool:
    """Tell numbers with a slip among them from categories such as 2, 3, 4 and "5 or more"."""
    if counts[~is_number].sum() <= _RARE * counts.sum():
        return True
    if np.count_nonzero(counts[is_number]) <= _FEW_NUMBERS:
        return False
    words = texts[~is_number & (counts > 0)]
    return len(words) <= _FEW_WORDS or not words.str.contains("[A-Za-z]").any()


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
