"""The `nonlin` command."""

import sys
from typing import Annotated

import typer

import nonlin
from nonlin.errors import NonlinError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"nonlin {nonlin.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Write an activation once, as a formula: exact derivatives, fast kernels, a fair verdict."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command. A user's mistake ends it with one message and status 2."""
    try:
        app(arguments, prog_name="nonlin")
    except NonlinError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
