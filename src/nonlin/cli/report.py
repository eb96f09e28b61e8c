"""The command that turns stored results into tables and figures."""

from dataclasses import replace
from typing import Annotated

import typer

from nonlin.text import printable


def report(
    folder: Annotated[str, typer.Argument(help="A study's folder; the study may be unfinished.")],
    export: Annotated[
        list[str] | None,
        typer.Option(
            help="Also write these: latex, markdown, csv, json, pdf, svg, png or all.",
            metavar="FORMAT,...",
        ),
    ] = None,
    out: Annotated[
        str | None, typer.Option(help="Write here, and leave the study's folder as it is.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(help="Judge against this activation instead.")
    ] = None,
    margin: Annotated[
        float | None, typer.Option(help="Count this many points as equivalent instead.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Include the trials that earlier commands left there.")
    ] = False,
    all_charts: Annotated[
        bool, typer.Option("--all-charts", help="Chart every setting, however many there are.")
    ] = False,
) -> None:
    """Write report.html, tables and figures from a study's stored results."""
    from nonlin import report
    from nonlin.report.exports import chosen_formats
    from nonlin.study import load
    from nonlin.study.judging import margin_of

    formats = chosen_formats(export) if export else None
    fraction = None if margin is None else margin_of(margin)
    results = load(folder, everything=everything)
    results = replace(
        results,
        baseline=baseline or results.baseline,
        margin=fraction or results.margin,
    )
    report.print_summary(results)
    page = report.write(results, out, all_charts=all_charts)
    print(printable(f"Report: {page}"))
    if formats:
        files = report.export(results, formats, exported := page.parent / "export")
        print(printable(f"Exported {len(files)} files to {exported}"))
    else:
        print("For LaTeX, Markdown, CSV, JSON and figure files, add --export all.")
