"""A study's tables and answer, printed in the terminal."""

from collections.abc import Iterable, Sequence

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from nonlin.report.analysis import analyse
from nonlin.report.answer import answer, cautions
from nonlin.report.overview import main_tables
from nonlin.report.table import Best, Column, Table
from nonlin.report.wording import Spread
from nonlin.study import StoredStudy
from nonlin.text import in_ascii, printable

_STYLES = {
    "better": "bold blue",
    "held": "bold blue",
    "worse": "dark_orange3",
    "not held": "dark_orange3",
    "baseline": "dim",
}
_GAP = 2
_WRAPPED_WIDTH = 10


def print_summary(study: StoredStudy, console: Console, spread: Spread) -> None:
    analyses = analyse(study, spread)
    print_findings(main_tables(analyses, brief=True), answer(analyses), cautions(study), console)


def print_findings(
    tables: Iterable[Table], sentences: Sequence[str], warnings: Iterable[str], console: Console
) -> None:
    for table in tables:
        console.print()
        console.print(_text(table.title, console, "bold"))
        for columns in _blocks(table, console):
            console.print(_grid(table, columns, console))
        if table.note:
            console.print(_text(table.note, console, "dim"))
    console.print()
    first, *rest = sentences
    console.print(_text(first, console, "bold"))
    for sentence in rest:
        console.print(_text(sentence, console))
    for warning in warnings:
        console.print(_text(warning, console, "yellow"))


def _blocks(table: Table, console: Console) -> list[list[int]]:
    """Split the columns of a table that is too wide into blocks, each of which has the names."""
    blocks: list[list[int]] = [[]]
    for index in range(len(table.columns)):
        width = sum(_width(table, each, console) + _GAP for each in (*blocks[-1], index)) - _GAP
        if width > console.width and len(blocks[-1]) > 1:
            blocks.append([each for each in blocks[0] if table.columns[each].kind == "name"])
        blocks[-1].append(index)
    return blocks


def _width(table: Table, index: int, console: Console) -> int:
    """Return the least width of a column. Names and sentences wrap; a number is never broken."""
    column = table.columns[index]
    longest = max(len(_text(row[index], console)) for row in table.rows)
    heading = min(max(map(len, column.heading.split()), default=0), _WRAPPED_WIDTH + 4)
    return max(min(longest, _WRAPPED_WIDTH) if _wraps(column) else longest, heading)


def _wraps(column: Column) -> bool:
    return column.kind in ("name", "text")


def _grid(table: Table, shown: list[int], console: Console) -> rich.table.Table:
    grid = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for index in shown:
        column = table.columns[index]
        grid.add_column(
            _text(column.heading, console),
            justify="right" if column.is_numeric else "left",
            overflow="fold",
            width=None if _wraps(column) else _width(table, index, console),
        )
    for row in table.rows:
        grid.add_row(*(_cell(row[index], table.columns[index], console) for index in shown))
    return grid


def _cell(text: str, column: Column, console: Console) -> Text:
    if column.kind == "finding":
        return _text(text, console, _STYLES.get(text, ""))
    return _text(text, console, "bold" if isinstance(text, Best) else "")


def _text(text: str, console: Console, style: str = "") -> Text:
    """Return text that is not read as markup, and that the console's encoding can carry."""
    if console.options.ascii_only:
        text = in_ascii(text)
    return Text(printable(text), style)
