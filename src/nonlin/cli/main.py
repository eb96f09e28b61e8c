"""The `nonlin` command."""

import atexit
import codecs
import gc
import io
import re
import sys
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

import nonlin
from nonlin.cli import bench, catalogue, judge, report, search, studies
from nonlin.errors import NonlinError
from nonlin.text import in_ascii, printable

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


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that is given twice, where the first would be dropped in silence."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise NonlinError(f"{option.opts[0]} is given {times} times, but takes one value.")
        return super().parse_args(ctx, args)


_COMMANDS: dict[str, Callable[..., None]] = {
    "compare": studies.compare,
    "bench": bench.bench,
    "search": search.search,
    "reproduce": studies.reproduce,
    "run": studies.run,
    "report": report.report,
    "judge": judge.judge,
    "list": catalogue.list_activations,
    "show": catalogue.show,
    "plot": catalogue.plot,
    "gallery": catalogue.gallery,
}
for _name, _function in _COMMANDS.items():
    app.command(_name, cls=_Command)(_function)


def main(arguments: list[str] | None = None) -> None:
    """Run the command. A user's mistake ends it with one message and status 2."""
    atexit.register(gc.freeze)  # Collecting PyTorch's objects would delay the exit by 0.5 s.
    codecs.register_error("spelled", _spelled)
    for stream in (sys.stdout, sys.stderr):  # A console's encoding may lack σ or ×.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spelled")
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    # A space keeps a formula such as -tanh(x) from being read as an option.
    shielded = [f" {word}" if re.match(r"-(?![-o]).*[x(]", word) else word for word in arguments]
    try:
        status = app(shielded, prog_name="nonlin", obj=arguments, standalone_mode=False)
    except NonlinError as error:
        _refuse(str(error))
    except typer.TyperException as error:
        _refuse(_explained(error))
    sys.exit(status or 0)


def _explained(error: typer.TyperException) -> str:
    """Typer does not repeat a value that it cannot read as a number."""
    cause, option = error.__cause__, getattr(error, "param", None)
    faults = cause.errors() if cause and hasattr(cause, "errors") else []
    if not (option and faults and faults[0]["type"] in ("float_parsing", "int_parsing")):
        return error.format_message()
    typed, name = faults[0]["input"], option.opts[0]
    kind = "whole number" if faults[0]["type"] == "int_parsing" else "number"
    advice = f" To try several, repeat {name}." if option.multiple and "," in typed else ""
    return f"{name} takes a plain {kind}, not {typed!r}.{advice}"


def _spelled(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return in_ascii(error.object[error.start : error.end]), error.end


def _refuse(message: str) -> NoReturn:
    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(2)
