"""Read a column of dates, all in the one order of day and month that fits them."""

import re
import warnings

import numpy as np
import pandas as pd

from nonlin.data.dataset import Array
from nonlin.errors import NonlinError

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_ISO_DATE = r"[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}(?:[ T].*)?"
DATE = (
    rf"{_ISO_DATE}|(?:[0-9]{{1,2}}[-/. ]+(?:[0-9]{{1,2}}|{_MONTH})[-/. ]+"
    rf"|{_MONTH} [0-9]{{1,2}}, )(?:[0-9]{{2}}){{1,2}}(?: [0-9].*)?"
)
_SHORT_YEARS = {"%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%d-%b-%y", "%d %b %y"}
_CLOCKS = (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def read_dates(texts: pd.Series, column: object) -> Array:
    """Return them as `seconds_of` does."""
    first = texts.dropna().iloc[0]
    readings = [seconds_of(texts, form) for form in _formats_of(first)]
    if not readings:
        return np.full(len(texts), np.nan)
    fewest = min(np.isnan(seconds).sum() for seconds in readings)
    best, *rivals = (seconds for seconds in readings if np.isnan(seconds).sum() == fewest)
    if not all(np.array_equal(best, rival, equal_nan=True) for rival in rivals):
        raise NonlinError(
            f"The dates in column {column!r}, such as {first}, could have the day or the month "
            "first. Write them as 2024-01-31."
        )
    return best


def seconds_of(dates: pd.Series, form: str | None = None) -> Array:
    """Return the seconds since 1970, with NaN for what is not a date."""
    times = pd.to_datetime(dates, format=form, utc=True, errors="coerce")
    seconds = (times.dt.as_unit("us") - pd.Timestamp("1970", tz="UTC")).dt.total_seconds()
    return np.asarray(seconds.to_numpy(np.float64, na_value=np.nan))


def _formats_of(date: str) -> list[str]:
    """Return every format that reads it."""
    if re.fullmatch(_ISO_DATE, date):
        return ["ISO8601"]
    day, *clock = re.split(r" (?=[0-9]+:)", date, maxsplit=1)
    with warnings.catch_warnings(action="ignore"):  # It warns when only one order fits.
        guesses = {pd.tseries.api.guess_datetime_format(day, first) for first in (True, False)}
    days = (guesses - {None}) | _SHORT_YEARS
    formats = (form + end for form in days for end in (_CLOCKS if clock else [""]))
    return [form for form in formats if np.isfinite(seconds_of(pd.Series([date]), form)[0])]
