"""A study's tables and answer, printed in the terminal."""

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from nonlin.report.answer import answer, cautions
from nonlin.report.comparison import compare
from nonlin.report.overview import main_tables
from nonlin.report.table import Column, Table
from nonlin.study import Results
from nonlin.text import printable

_STYLES = {
    "better": "bold blue",
    "held": "bold blue",
    "worse": "dark_orange3",
    "not held": "dark_orange3",
    "baseline": "dim",
}
_ASCII = str.maketrans({"−": "-", "–": "-", "±": "+-", "×": "x"})


def print_summary(results: Results, console: Console) -> None:
    comparisons = compare(results)
    for table in main_tables(results, comparisons, brief=True):
        console.print()
        console.print(_text(table.title, console, "bold"))
        console.print(_grid(table, console))
        console.print(_text(table.note, console, "dim"))
    console.print()
    first, *rest = answer(comparisons)
    console.print(_text(first, console, "bold"))
    if rest:
        console.print(_text(" ".join(rest), console))
    for caution in cautions(results):
        console.print(_text(caution, console, "yellow"))


def _grid(table: Table, console: Console) -> rich.table.Table:
    grid = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for index, column in enumerate(table.columns):
        # Names and sentences wrap; a number is never broken or cut.
        wraps = column.kind in ("name", "text")
        longest = max(len(_text(row[index], console)) for row in table.rows)
        grid.add_column(
            _text(column.heading, console),
            justify="right" if column.is_numeric else "left",
            overflow="fold",
            width=None if wraps else max(longest, *map(len, column.heading.split())),
        )
    for row in table.rows:
        grid.add_row(*(_cell(*pair, console) for pair in zip(row, table.columns, strict=True)))
    return grid


def _cell(text: str, column: Column, console: Console) -> Text:
    return _text(text, console, _STYLES.get(text, "") if column.kind == "finding" else "")


def _text(text: str, console: Console, style: str = "") -> Text:
    """Return text that is not read as markup, and that the console's encoding can carry."""
    if console.options.ascii_only:
        text = text.translate(_ASCII).encode(console.encoding, "replace").decode(console.encoding)
    return Text(printable(text), style)
