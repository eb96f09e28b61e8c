"""What the commands that end in a report share: their options, and what they print."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nonlin.text import printable

if TYPE_CHECKING:
    from nonlin.study import StoredStudy

Export = Annotated[
    list[str] | None,
    typer.Option(
        help="Also write these: latex, markdown, csv, json, pdf, svg, png or all.",
        metavar="FORMAT,...",
    ),
]
Spread = Annotated[
    Literal["interval", "std"],
    typer.Option(help="What follows a mean: half its 95% interval, or the standard deviation."),
]


def checked_formats(export: list[str] | None) -> list[str]:
    """Find a misspelt format before any long work."""
    if not export:
        return []
    from nonlin.report.exports import chosen_formats

    return list(chosen_formats(export))


def finish(study: StoredStudy, page: Path, formats: list[str], spread: Spread = "interval") -> None:
    """Print the summary and where the page is, and export beside it."""
    from nonlin import report

    report.print_summary(study, spread=spread)
    print(printable(f"Report: {page}"))
    if formats:
        files = report.export(study, formats, folder := page.parent / "export", spread=spread)
        print(printable(f"Exported {len(files)} files to {folder}"))
