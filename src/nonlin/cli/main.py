"""The `nonlin` command."""

import re
import sys
from typing import Annotated, NoReturn

import typer

import nonlin
from nonlin.cli import catalogue, report, studies
from nonlin.errors import NonlinError
from nonlin.text import printable

app = typer.Typer(
    add_completion=False,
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


app.command()(studies.compare)
app.command()(studies.reproduce)
app.command()(studies.run)
app.command()(report.report)
app.command("list")(catalogue.list_activations)
app.command()(catalogue.show)
app.command()(catalogue.plot)
app.command()(catalogue.gallery)


def main(arguments: list[str] | None = None) -> None:
    """Run the command. A user's mistake ends it with one message and status 2."""
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    # A space keeps a formula such as -tanh(x) from being read as an option.
    shielded = [f" {word}" if re.match(r"-(?![-o]).*[x(]", word) else word for word in arguments]
    try:
        status = app(shielded, prog_name="nonlin", obj=arguments, standalone_mode=False)
    except NonlinError as error:
        _refuse(str(error))
    except typer.TyperException as error:
        _refuse(error.format_message())
    sys.exit(status or 0)


def _refuse(message: str) -> NoReturn:
    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(2)
