"""The command that judges a table of scores from elsewhere."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from nonlin.cli.reporting import Export, Spread, checked_formats, finish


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
    export: Export = None,
    spread: Spread = "interval",
    out: Annotated[
        str | None,
        typer.Option(help="The folder for the report; by default, one under runs/.", metavar="DIR"),
    ] = None,
) -> None:
    """Judge your own scores, and write the tables and figures that a study gets."""
    from nonlin import report
    from nonlin.files import user_path
    from nonlin.scores import MetricOptions, NamedColumns, study_of

    formats = checked_formats(export)
    options = MetricOptions(metric, better, chance=chance, percent=percent or None)
    columns = NamedColumns(activation_column, seed_column, score_column)
    study = replace(
        study_of(file, options, columns, baseline or ()),
        folder=user_path(out) if out else Path("runs", f"{Path(file).stem}-judged"),
        margin=margin,
        command=shlex.join(["nonlin", *(context.obj or ["judge", file])]),
    )
    finish(study, report.write(study, spread=spread), formats, spread)
