"""Read a table as people save it. Nothing here knows what the table is for."""

import csv
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nonlin.data import numerals
from nonlin.data.numerals import Cells
from nonlin.errors import NonlinError

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 10_000

_SEPARATORS = "\t;|,"  # The comma comes last, as it also occurs within numbers and sentences.
_HEAD_LINES = 100
_LONGEST_LINE = 100 * MAX_COLUMNS
_CELLS_AT_ONCE = 200_000

Row = tuple[int, list[str]]
"""The number of a row, and its cells."""


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a CSV, TSV or Parquet file, without its title rows, empty rows and empty margins.

    The index holds each row's number in the file. A repeated header stays repeated, and an absent
    one is "". Only empty cells are missing. A column with anything but numbers in it, a written
    "nan" included, is text, in which the numbers are spelled as `float` reads them.
    """
    path = Path(path)
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise NonlinError(
                f"{path} is {size / 1e9:,.1f} GB; the limit for a table is {MAX_BYTES / 1e9:g} GB."
            )
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"):
            raise NonlinError(f"{path} is a workbook. Save its sheet as CSV.")
        if path.suffix.lower() in (".gz", ".zip", ".bz2", ".xz", ".zst"):
            raise NonlinError(f"{path} is compressed. Unpack it first.")
        parquet = path.suffix.lower() in (".parquet", ".pq")
        names, columns, rows = _read_parquet(path) if parquet else _read_separated(path)
    except UnicodeError:
        raise NonlinError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from None
    except (OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise NonlinError(f"{path} cannot be read: {cause}") from None
    used = [at for at, name in enumerate(names) if name or columns[at].null_count < len(rows)]
    table = pd.DataFrame({at: columns[at].to_pandas() for at in used}, copy=False)
    table.columns, table.index = [names[at] for at in used], pd.Index(rows, name="row")
    return table


def require_within_limits(rows: int, columns: int, title: object) -> None:
    if rows * columns > MAX_CELLS or columns > MAX_COLUMNS:
        raise NonlinError(
            f"{title} has {rows:,} rows and {columns:,} columns; the limits are {MAX_CELLS:,} "
            f"cells and {MAX_COLUMNS:,} columns."
        )


def _read_parquet(path: Path) -> tuple[list[str], list[Cells], Cells]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        require_within_limits(file.metadata.num_rows, file.metadata.num_columns, path)
        table = file.read()
    names = ["" if n.startswith("__index_level_") else n.strip() for n in table.column_names]
    columns = [
        column.cast(pa.string())
        if pa.types.is_floating(column.type) and pc.any(pc.is_nan(column)).as_py()
        else column
        for column in table.columns
    ]
    return names, columns, np.arange(1, len(table) + 1)


def _read_separated(path: Path) -> tuple[list[str], list[Cells], Cells]:
    with path.open(encoding="utf-8-sig") as file:
        head = list(islice(iter(partial(file.readline, _LONGEST_LINE), ""), _HEAD_LINES))
        if any(len(line) == _LONGEST_LINE for line in head):
            raise NonlinError(f"{path} has a line of more than {_LONGEST_LINE:,} characters.")
        if head and "\0" in head[0]:
            raise UnicodeError
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(head, candidate))
        rows = _filled_rows(chain(head, file), separator, path)
        first = [(number, _trimmed(cells)) for number, cells in islice(rows, _HEAD_LINES)]
        if not first:
            raise NonlinError(f"{path} is empty.")
        start = _header_position([cells for _, cells in first])
        number, header = first[start]
        # Columns with no name count if the header has separators for them.
        raw = next(islice(_split(head, separator), number - 1, None), header)
        names = header + [""] * (len(raw) - len(header))
        require_within_limits(_line_count(path) - number, len(names), path)
        columns, numbers = _columns(chain(first[start + 1 :], rows), len(names), path)
    _read_numbers(columns, names, numbers, separator, path)
    return names, columns, numbers


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _regularity(lines: list[str], separator: str) -> int:
    """Count the lines that it splits, and again those that it splits into the usual width."""
    try:
        widths = Counter(len(cells) for cells in _split(lines, separator) if len(cells) > 1)
    except csv.Error:
        return 0
    # A file with one column is comma-separated, so that a stray comma is noticed.
    return widths.total() + max(widths.values(), default=0) or int(separator == ",")


def _filled_rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[Row]:
    number = 0
    try:
        for number, cells in enumerate(_split(lines, separator, strict=True), 1):
            if cells and (cells[0].strip() or "".join(cells).strip()):
                yield number, cells
    except csv.Error as error:
        raise NonlinError(
            f"Row {number + 1} of {path} has a quotation mark out of place ({error})."
        ) from None


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while not cells[-1]:
        cells.pop()
    return cells


def _header_position(rows: list[list[str]]) -> int:
    """Step over titles, export details and group names, which name fewer columns than a header."""
    usual_width = Counter(map(len, rows[1:] or rows)).most_common(1)[0][0]
    has_numbers = [any(map(numerals.is_number, cells)) for cells in rows]
    header = 0
    for position, cells in enumerate(rows):
        is_title = len(rows[header]) == 1 < min(len(cells), usual_width)
        could_be_header = not has_numbers[position] and any(has_numbers[position:])
        if is_title or (could_be_header and len(set(cells)) > len(set(rows[header]))):
            header = position
        if has_numbers[position] and len(cells) >= usual_width:
            break
    return header


def _line_count(path: Path) -> int:
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))


def _columns(rows: Iterator[Row], width: int, path: Path) -> tuple[list[Cells], Cells]:
    """Return each column's text, and the rows' numbers. A short row ends in empty cells."""
    pieces: list[list[Cells]] = [[] for _ in range(width)]
    numbers = [np.empty(0, np.int64)]
    while True:
        batch, cells_of_batch = [], []
        for number, cells in islice(rows, max(500, _CELLS_AT_ONCE // width)):
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise NonlinError(
                        f"Row {number} of {path} has {len(_trimmed(cells))} cells, and the header "
                        f"has {width}. A cell that holds the separator needs quotation marks."
                    )
                cells = (cells + [""] * width)[:width]
            batch.append(number)
            cells_of_batch += cells
        if not batch:
            return [pa.chunked_array(p, pa.string()) for p in pieces], np.concatenate(numbers)
        numbers.append(np.array(batch))
        text = pc.utf8_trim_whitespace(pa.array(cells_of_batch, pa.string()))
        text = pc.if_else(pc.equal(text, ""), None, text)
        for at, column in enumerate(pieces):
            column.append(text.take(np.arange(at, len(text), width)))


def _read_numbers(
    columns: list[Cells], names: list[str], rows: Cells, separator: str, path: Path
) -> None:
    """Convert in place. A column that does not show its decimal mark follows the others."""
    for at in range(len(columns)):
        columns[at] = numerals.without_unit(columns[at])
    shown = [numerals.Marks.of(column) for column in columns]
    in_file = set[str]().union(*(marks.decimal for marks in shown))
    for at, marks in enumerate(shown):
        mark = marks.decimal_mark(in_file, separator)
        if mark is None and numerals.are_mostly_numbers(columns[at]):
            cell = marks.doubtful.get(",") or marks.doubtful["."]
            row = rows[pc.index(columns[at], cell).as_py()]
            raise NonlinError(
                f"In column {names[at]!r} of {path}, row {row} "
                f"holds {cell}, which could have decimals or thousands. Save the table with commas "
                "between its cells, decimal points, and no marks between thousands."
            )
        if mark:
            columns[at] = numerals.read_numbers(columns[at], mark)
