"""The command that judges a table of scores from elsewhere."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from nonlin.text import printable


def _column(holds: str) -> typer.models.OptionInfo:
    text = f"The column that holds {holds}, if the headers do not tell."
    option: typer.models.OptionInfo = typer.Option(help=text, metavar="NAME")
    return option


def judge(
    context: typer.Context,
    file: Annotated[
        str, typer.Argument(help="A table with a column for each activation or a row for each run.")
    ],
    metric: Annotated[
        str | None, typer.Option(help="What the scores are, such as accuracy, loss or rmse.")
    ] = None,
    better: Annotated[
        str | None, typer.Option(help="higher or lower, for a metric that nonlin does not know.")
    ] = None,
    baseline: Annotated[
        list[str] | None, typer.Option(help="Judge against this activation; repeat for several.")
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(
            help="What counts as equivalent: points for shares such as accuracy, per cent for "
            "mse, perplexity and relative_error, else in the scores' unit."
        ),
    ] = None,
    chance: Annotated[
        float | None, typer.Option(help="What a diverged run scores; by default the worst seen.")
    ] = None,
    percent: Annotated[
        bool, typer.Option("--percent", help="The scores are percentages, even those under 1.")
    ] = False,
    activation_column: Annotated[str | None, _column("the activations")] = None,
    seed_column: Annotated[str | None, _column("the seeds")] = None,
    score_column: Annotated[str | None, _column("the scores")] = None,
    export: Annotated[
        list[str] | None,
        typer.Option(
            help="Also write these: latex, markdown, csv, json, pdf, svg, png or all.",
            metavar="FORMAT,...",
        ),
    ] = None,
    spread: Annotated[
        Literal["interval", "std"], typer.Option(help="What follows a mean in the tables.")
    ] = "interval",
    out: Annotated[
        str | None,
        typer.Option(help="The folder for the report; by default, one under runs/.", metavar="DIR"),
    ] = None,
) -> None:
    """Judge your own scores, and write the tables and figures that a study gets."""
    from nonlin import report
    from nonlin.files import user_path
    from nonlin.report.exports import chosen_formats
    from nonlin.scores import Columns, Units, study_of

    formats = chosen_formats(export) if export else None
    units = Units(metric, better, chance=chance, percent=percent or None)
    columns = Columns(activation_column, seed_column, score_column)
    study = replace(
        study_of(file, units, columns, baseline or ()),
        folder=user_path(out) if out else Path("runs", f"{Path(file).stem}-judged"),
        margin=margin,
        command=shlex.join(["nonlin", *(context.obj or ["judge", file])]),
    )
    report.print_summary(study, spread=spread)
    page = report.write(study, spread=spread)
    print(printable(f"Report: {page}"))
    if formats:
        files = report.export(study, formats, exported := page.parent / "export", spread=spread)
        print(printable(f"Exported {len(files)} files to {exported}"))
