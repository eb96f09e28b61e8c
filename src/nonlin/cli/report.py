"""The command that turns stored results into tables and figures."""

from dataclasses import replace
from typing import Annotated, Literal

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
        list[str] | None,
        typer.Option(help="Judge against this activation instead. Repeat it for several."),
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(
            help="Count differences within this as equivalent: points of a share, per cent of "
            "a ratio, or else the score's own unit."
        ),
    ] = None,
    spread: Annotated[
        Literal["interval", "std"],
        typer.Option(help="What follows a mean: half its 95% interval, or the standard deviation."),
    ] = "interval",
    everything: Annotated[
        bool, typer.Option("--all", help="Include the trials that earlier commands left there.")
    ] = False,
    all_charts: Annotated[
        bool, typer.Option("--all-charts", help="Chart every setting, however many there are.")
    ] = False,
) -> None:
    """Write report.html, tables and figures from a study's stored results."""
    from nonlin import load, report
    from nonlin.report.exports import chosen_formats

    formats = chosen_formats(export) if export else None
    results = load(folder, everything=everything)
    results = replace(
        results,
        baselines=tuple(baseline or results.baselines),
        margin=results.margin if margin is None else margin,
    )
    report.print_summary(results, spread=spread)
    page = report.write(results, out, all_charts=all_charts, spread=spread)
    print(printable(f"Report: {page}"))
    if formats:
        files = report.export(results, formats, exported := page.parent / "export", spread=spread)
        print(printable(f"Exported {len(files)} files to {exported}"))
    else:
        print("For LaTeX, Markdown, CSV, JSON and figure files, add --export all.")
