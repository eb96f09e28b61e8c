"""The command that searches for formulas. It has `compare`'s options too."""

import inspect
from typing import Annotated, Any

import typer

from nonlin.cli import studies
from nonlin.driver.launch import launch_search

_ONLY_FOR_COMPARE = ("context", "activations", "dry_run")


def _option(text: str, **details: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Search", **details)


def search(
    context: typer.Context,
    start: Annotated[
        str | None, typer.Argument(help="A name or a formula to vary. Without one, any is tried.")
    ] = None,
    trials: Annotated[int | None, _option("Runs of candidates, short or full; 100.")] = None,
    minutes: Annotated[float | None, _option("The time for those runs.")] = None,
    baseline: Annotated[
        list[str] | None,
        _option("What a winner must beat; by default, the task's usual two. Repeatable."),
    ] = None,
    finalists: Annotated[int | None, _option("Candidates to judge at the end; 3.")] = None,
    seeds: Annotated[
        str | None, _option("New seeds to judge them on; 10.", metavar="auto|COUNT")
    ] = None,
    short: Annotated[float | None, _option("A short run's share of a full one; 0.5.")] = None,
    parallel: Annotated[int | None, _option("Trials chosen ahead of their results; 20.")] = None,
    search_seed: Annotated[int | None, _option("Another one proposes other formulas.")] = None,
    **others: Any,
) -> None:
    """Search for a short formula that is better than the baselines.

    It runs in one setting, so give the data, the model and each part of the recipe only once.
    """
    studies.carry_out(studies.given_settings(context), context, launch_search)


def _add_options_of_compare() -> None:
    """Typer reads a command's options from its signature, so extend that."""
    own, shared = (inspect.signature(command).parameters for command in (search, studies.compare))
    parameters = [one for one in own.values() if one.kind is not one.VAR_KEYWORD]
    parameters += [one for name, one in shared.items() if name not in (*own, *_ONLY_FOR_COMPARE)]
    search.__annotations__ = {one.name: one.annotation for one in parameters}
    vars(search)["__signature__"] = inspect.Signature(parameters)


_add_options_of_compare()
