"""Read columns of numbers as spreadsheets spell them: 1.5, 1,5, 1 234,5, $1,234.50 or 12 kg."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Cells = Any
"""A column of text in Arrow's form, with nulls for the empty cells."""

_SAMPLE = 200
_SPACERS = " \u00a0\u202f'’"
_OTHER = {".": ",", ",": "."}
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


def are_mostly_numbers(cells: Cells) -> bool:
    sample = sample_of(cells)
    return 2 * sum(map(is_number, sample)) > len(sample)


def without_unit(cells: Cells) -> Cells:
    """Drop a currency sign or a unit that stands beside every number of the column."""
    sample = sample_of(cells)
    matches = [match for cell in sample if cell != "0" and (match := _WITH_UNIT.fullmatch(cell))]
    units = {match.groups("") for match in matches}
    if len(units) != 1 or units == {("", "")} or 2 * len(matches) <= len(sample):
        return cells
    before, after = (rf"\Q{text}\E" for text in units.pop())
    return pc.replace_substring_regex(cells, rf"^(-?){before}([-+−.,0-9].*){after}$", r"\1\2")


@dataclass(frozen=True)
class Marks:
    """What the points and commas of a column show."""

    decimal: set[str]
    """The marks that must be decimal in some cell."""
    thousands: set[str]
    """The marks that must stand between thousands in some cell."""
    doubtful: dict[str, str]
    """For each mark, a cell such as 1,234 in which it could be either."""

    @staticmethod
    def of(cells: Cells) -> "Marks":
        marks = Marks(set(), set(), {})
        for sign in ".,":
            sample = sample_of(cells.filter(pc.match_substring(cells, sign)))
            for cell in sample:
                fits = [mark for mark, number in _NUMBER.items() if re.fullmatch(number, cell)]
                if len(fits) == 2:
                    marks.doubtful.setdefault(sign, cell)
                elif fits == [sign]:
                    marks.decimal.add(sign)
                elif fits:
                    marks.thousands.add(sign)
        return marks

    def decimal_mark(self, elsewhere: set[str], separator: str) -> str | None:
        """Return None where it is in doubt. `elsewhere` has the decimal marks of the file."""
        own = self.decimal | {_OTHER[sign] for sign in self.thousands}
        if not self.doubtful:
            return "," if own == {","} else "."
        if own:  # One 1,5 does not make thousands of every 12.345.
            settled = len(own) == 1 and set(self.doubtful) <= own | self.thousands
            return own.pop() if settled else None
        if separator == "," and ("." in self.doubtful or not elsewhere):
            return "."
        if not elsewhere and separator != ";" and "," not in self.doubtful:
            return "."
        return next(iter(elsewhere)) if len(elsewhere) == 1 else None


def read_numbers(cells: Cells, mark: str) -> Cells:
    """Return numbers if all the cells are, and otherwise text with its numbers in plain form."""
    if mark == "." or not pc.any(pc.match_substring(cells, ".")).as_py():
        numbers = as_numbers(cells if mark == "." else pc.replace_substring(cells, ",", "."))
        if numbers is not None:
            return numbers
    replacements = {**dict.fromkeys(_GROUPERS[mark], ""), mark: ".", "−": "-"}
    signs = "".join(old for old, new in replacements.items() if old != new)
    if not pc.any(pc.match_substring_regex(cells, f"[{signs}]")).as_py():
        return cells
    is_numeral = pc.match_substring_regex(cells, f"^{_NUMBER[mark]}$")
    if pc.any(is_numeral).as_py():
        plain = cells
        for old, new in replacements.items():
            plain = pc.replace_substring(plain, old, new)
        cells = pc.if_else(is_numeral, plain, cells)
    numbers = as_numbers(cells)
    return cells if numbers is None else numbers


def plainly_spelled(texts: Any) -> Cells:
    """Respell the numbers among texts that did not come from a file, unless they are in doubt."""
    cells = without_unit(pa.array(texts).cast(pa.string()))
    mark = Marks.of(cells).decimal_mark(set(), separator="")
    return read_numbers(cells, mark).cast(pa.string()) if mark else cells


def as_numbers(cells: Cells) -> Cells | None:
    """Return None unless all are plain numbers. "nan" is not: pandas takes it for an empty cell."""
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
