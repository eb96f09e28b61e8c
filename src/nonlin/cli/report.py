"""The command that turns stored results into tables and figures."""

from dataclasses import replace
from typing import Annotated

import typer

from nonlin.cli.reporting import Export, Spread, checked_formats, finish


def report(
    folder: Annotated[str, typer.Argument(help="A study's folder; the study may be unfinished.")],
    export: Export = None,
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
    spread: Spread = "interval",
    everything: Annotated[
        bool, typer.Option("--all", help="Include the trials that earlier commands left there.")
    ] = False,
    all_charts: Annotated[
        bool, typer.Option("--all-charts", help="Chart every setting, however many there are.")
    ] = False,
) -> None:
    """Write report.html, tables and figures from a study's stored results."""
    from nonlin import load, report

    formats = checked_formats(export)
    results = load(folder, everything=everything)
    results = replace(
        results,
        baselines=tuple(baseline or results.baselines),
        margin=results.margin if margin is None else margin,
    )
    finish(
        results, report.write(results, out, all_charts=all_charts, spread=spread), formats, spread
    )
    if not formats:
        print("For LaTeX, Markdown, CSV, JSON and figure files, add --export all.")
