"""The `bench` command."""

from typing import Annotated

import typer

from nonlin.cli.arguments import explaining_strays, split_names
from nonlin.cli.reporting import Export, checked_formats
from nonlin.cli.resuming import resumable
from nonlin.cli.studies import Device, Fresh, Quiet, Ray, Workers
from nonlin.leaderboard.parts import PARTS
from nonlin.text import printable


def bench(
    context: typer.Context,
    activations: Annotated[
        list[str] | None, typer.Argument(help="Names or formulas. With none, show the leaderboard.")
    ] = None,
    tasks: Annotated[
        list[str] | None,
        typer.Option(
            "--tasks", "--task", help=f"Only these parts: {', '.join(PARTS)}.", metavar="PART,..."
        ),
    ] = None,
    seeds: Annotated[
        str | None,
        typer.Option(
            help="auto to go from five to ten where a verdict is undecided, or a count up to ten.",
            metavar="auto|COUNT",
        ),
    ] = None,
    out: Annotated[
        str | None, typer.Option(help="The results folder; runs/bench by default.", metavar="DIR")
    ] = None,
    export: Export = None,
    fresh: Fresh = False,
    workers: Workers = None,
    device: Device = "auto",
    ray: Ray = None,
    quiet: Quiet = False,
) -> None:
    """Score a formula on five kinds of task, against the stored results of known functions."""
    from nonlin.report.wording import count
    from nonlin.suite import scoring
    from nonlin.suite.scorecard import Scorecard

    formats, words = checked_formats(export), split_names(activations or [])
    # In `--tasks table field`, the second name arrives as an activation.
    tasks = [*(tasks or []), *(word for word in words if word.lower() in PARTS)]
    words = [word for word in words if word.lower() not in PARTS]
    where = {"workers": workers, "device": device, "ray": ray, "progress": not quiet}
    with explaining_strays(words), resumable(context) as command:
        options = {"seeds": seeds, "out": out, "fresh": fresh, **where}
        found = scoring.bench(words or None, tasks or None, options, command)
    found.print()
    if words or out is not None:
        print(printable(f"Report: {found.page}"))
    if formats:
        print(printable(f"Exported {count(len(found.export(formats)), 'file')} to {found.folder}"))
    if isinstance(found, Scorecard) and found.failed:
        raise typer.Exit(1)
