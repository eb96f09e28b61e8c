"""Read columns of numbers as spreadsheets spell them: 1.5, 1,5, 1 234,5, $1,234.50 or 12 kg."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Cells = Any
"""A column of text in Arrow's form, with nulls for the empty cells."""

_SAMPLE = 1000
_SPACERS = " \u00a0\u202f'’"
_GROUPERS = {".": "," + _SPACERS, ",": "." + _SPACERS}
_NUMBER = {
    mark: rf"[-+−]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groupers}][0-9]{{3}})+)(?:[{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)(?:[eE][-+−]?[0-9]+)?"
    for mark, groupers in _GROUPERS.items()
}
# One letter straight after a number may be algebra, as in 2x.
_UNIT = r"[%€$£¥°µ][A-Za-z]?|[ \u00a0](?:[%€$£¥]|[^\W\d][^\s]{0,7})|[A-Za-z]{2,4}"
_WITH_UNIT = re.compile(rf"-?([€$£¥] ?)?(?:{'|'.join(_NUMBER.values())})({_UNIT})?")


def sample_of(cells: Cells) -> list[str]:
    """Return some of the filled cells, from all over the column."""
    filled = cells.drop_null()
    spread = np.linspace(0, len(filled) - 1, min(len(filled), _SAMPLE)).astype(int)
    return list(filled.take(spread).to_pylist())


def is_number(cell: str) -> bool:
    return bool(_WITH_UNIT.fullmatch(cell))


def without_unit(cells: Cells) -> Cells:
    """Drop a currency sign or a unit that stands beside nearly every number of the column."""
    sample = sample_of(cells)
    matches = [match for cell in sample if (match := _WITH_UNIT.fullmatch(cell))]
    units = {match.groups("") for match in matches} - {("", "")}
    if len(units) != 1 or 2 * len(matches) <= len(sample):
        return cells
    before, after = map(re.escape, units.pop())
    pattern = rf"^(-?){before}([-+−.,0-9].*){after}$".replace("\\\u00a0", "\u00a0")
    return pc.replace_substring_regex(cells, pattern, r"\1\2")


def decimal_marks(sample: Sequence[str]) -> tuple[set[str], str | None]:
    """Return the decimal marks that the cells prove, and a cell such as 1,234 that fits both."""
    proven, doubtful = set[str](), None
    for cell in sample:
        if "." in cell or "," in cell:
            fits = {mark for mark, number in _NUMBER.items() if re.fullmatch(number, cell)}
            if len(fits) == 2:
                doubtful = doubtful or cell
            else:
                proven |= fits
    return proven, doubtful


def read_numbers(cells: Cells, mark: str) -> Cells:
    """Return numbers if all the cells are, and otherwise text with its numbers in plain form."""
    if mark == "." and (numbers := _cast(cells)) is not None:
        return numbers
    is_numeral = pc.match_substring_regex(cells, f"^{_NUMBER[mark]}$")
    if pc.any(is_numeral).as_py():
        plain = cells
        for old, new in {**dict.fromkeys(_GROUPERS[mark], ""), mark: ".", "−": "-"}.items():
            plain = pc.replace_substring(plain, old, new)
        cells = pc.if_else(is_numeral, plain, cells)
    numbers = _cast(cells)
    return cells if numbers is None else numbers


def _cast(cells: Cells) -> Cells | None:
    """A written "nan" is not cast, since pandas could not tell it from an empty cell."""
    try:
        cells[:_SAMPLE].cast(pa.float64())  # Failing on a whole column is slow.
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if pc.any(pc.is_nan(numbers)).as_py():
        return None
    try:
        return numbers if numbers.null_count else numbers.cast(pa.int64())
    except pa.ArrowInvalid:
        return numbers
