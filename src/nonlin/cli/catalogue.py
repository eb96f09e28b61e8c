"""The commands that look functions up: `list`, `show`, `plot` and `gallery`."""

import fnmatch
import itertools
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import nonlin
from nonlin.cli.arguments import explaining_strays, split_names
from nonlin.errors import NonlinError, suggest
from nonlin.text import printable

if TYPE_CHECKING:
    from nonlin.catalogue import Activation


def _trait(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Properties", show_default=False)


def _trained(text: str, metavar: str, name: str) -> Any:
    return typer.Option(name, help=text, metavar=metavar, rich_help_panel="Trained values")


def list_activations(
    context: typer.Context,
    patterns: Annotated[
        list[str] | None,
        typer.Argument(help="Part of a name or alias, or a pattern such as 'hard*'."),
    ] = None,
    family: Annotated[str | None, typer.Option(help="Only this family, such as gated.")] = None,
    names: Annotated[bool, typer.Option("--names", help="Print only the names.")] = False,
    monotonic: Annotated[bool | None, _trait("Never falls, or never rises.")] = None,
    continuous: Annotated[bool | None, _trait("No jump, pole or hole.")] = None,
    differentiable: Annotated[bool | None, _trait("No kink either.")] = None,
    smooth: Annotated[bool | None, _trait("Has every derivative.")] = None,
    bounded: Annotated[bool | None, _trait("Stays between two values.")] = None,
    saturating: Annotated[bool | None, _trait("Levels off on a side.")] = None,
    learnable: Annotated[bool | None, _trait("Has parameters to train.")] = None,
) -> None:
    """List the catalogue's functions, or those that pass every filter."""
    from nonlin.catalogue.families import DEFINITIONS, FAMILY_OF
    from nonlin.catalogue.learnable import KINDS
    from nonlin.catalogue.properties.traits import MEANINGS, traits_by_name

    # The entries, not the activations: reading and fitting every formula would be a wait.
    entries: dict[str, Any] = {**DEFINITIONS, **{kind.name: kind for kind in KINDS}}
    families = {name: FAMILY_OF.get(name, "learnable") for name in entries}
    chosen = nonlin.names()
    if family is not None:
        family = _known_family(family, sorted(set(families.values())))
        chosen = [name for name in chosen if families[name] == family]
    if patterns:
        chosen = [name for name in chosen if _matches([name, *entries[name].aliases], patterns)]
    for trait in MEANINGS:
        if (wanted := context.params[trait]) is not None:
            chosen = [name for name in chosen if (trait in traits_by_name(name)) == wanted]
    if not chosen:
        near = suggest(patterns[0], set(nonlin.names()) - {patterns[0]}) if patterns else ""
        print(f"No function matches.{near}", file=sys.stderr)
    for name in chosen:
        print(name if names else _fitted(f"{name:<17} {families[name]:<12} {entries[name].note}"))


def show(
    words: Annotated[
        list[str],
        typer.Argument(help="A name, a formula, or a study's label.", metavar="ACTIVATION"),
    ],
    only: Annotated[
        str | None,
        typer.Option(help="Print only this, to pipe or paste.", metavar="numpy|torch|module|latex"),
    ] = None,
    study: Annotated[
        str | None,
        _trained("Print the module with the values learned in this study.", "DIR", "--from"),
    ] = None,
    seed: Annotated[int | None, _trained("By default, the study's first.", "N", "--seed")] = None,
    layer: Annotated[
        int | None, _trained("Only this layer's values, counted from 0.", "N", "--layer")
    ] = None,
    setting: Annotated[
        str | None, _trained("Which one, if the study has several.", "NAME", "--setting")
    ] = None,
) -> None:
    """Show a function's equation, derivative, properties and code."""
    from nonlin.reference.wording import latex_equations

    activation, *others = words
    if others:
        raise NonlinError(
            "show takes one function. Put a formula in quotes; for several, use nonlin plot."
        )
    if study is not None:
        if only and only.strip().lower() != "module":
            raise NonlinError(f"Only the module takes trained values. Leave out --only {only}.")
        print(nonlin.load(study).code(activation, seed, layer=layer, setting=setting), end="")
        return
    if (seed, layer, setting) != (None, None, None):
        raise NonlinError("--seed, --layer and --setting choose within a study. Add --from DIR.")
    f = nonlin.get(activation)
    match only and only.strip().lower():
        case None:
            _describe(f)
        case "numpy":
            print(f.code("numpy"), end="")
        case "torch" | "pytorch":
            print(f.code("torch"), end="")
        case "module":
            print(f.code("module"), end="")
        case "latex":
            print(*latex_equations(f), sep="\n")
        case _:
            raise NonlinError(f"--only takes numpy, torch, module or latex, not {only!r}.")


def plot(
    activations: Annotated[list[str], typer.Argument(help="Names or formulas.")],
    out: Annotated[
        str | None,
        typer.Option(
            "--out", "-o", help="A .png, .svg or .pdf file; by default, a new activations.png."
        ),
    ] = None,
    span: Annotated[
        tuple[float, float] | None,
        typer.Option(help="The range of x; -4 to 4, widened for kinks.", metavar="LOW HIGH"),
    ] = None,
    derivatives: Annotated[int, typer.Option(help="How many to show: 0, 1 or 2.")] = 1,
) -> None:
    """Chart functions and their derivatives."""
    with explaining_strays(activations):
        functions = [nonlin.get(activation) for activation in split_names(activations)]
    from nonlin.reference import plots

    path = _unused_name() if out is None else out
    plots.plot(functions, path, span=span, derivatives=derivatives)
    print(printable(f"Chart: {path}"))


def gallery(
    folder: Annotated[str, typer.Argument(help="Where to write the site.")],
    extras: Annotated[
        list[str] | None, typer.Argument(help="Formulas of your own, to have pages too.")
    ] = None,
) -> None:
    """Write a reference site that works offline, with a page for each function."""
    from nonlin.reference.gallery import gallery

    print(printable(f"Gallery: {gallery(folder, extras or ())}"))


def _known_family(typed: str, families: list[str]) -> str:
    if (family := typed.strip().lower()) not in families:
        raise NonlinError(f"There is no family {typed!r}. The families are {', '.join(families)}.")
    return family


def _matches(names: list[str], patterns: list[str]) -> bool:
    """Case, underscores and hyphens do not matter; a pattern with no wildcard may be a part."""
    from nonlin.formula.operators import plain

    for pattern in map(plain, patterns):
        whole = pattern if set(pattern) & set("*?[") else f"*{re.sub('[- ]', '', pattern)}*"
        if fnmatch.filter(map(plain, names), whole):
            return True
    return False


def _fitted(line: str) -> str:
    """Cut a line to the terminal's width; a pipe gets all of it."""
    if not sys.stdout.isatty():
        return line
    return textwrap.wrap(
        line, max(40, shutil.get_terminal_size().columns), max_lines=1, placeholder=" …"
    )[0]


def _unused_name() -> str:
    numbered = (f"activations-{number}.png" for number in itertools.count(2))
    return next(
        name for name in itertools.chain(["activations.png"], numbered) if not Path(name).exists()
    )


def _describe(f: "Activation") -> None:
    from rich.console import Console
    from rich.syntax import Syntax
    from rich.table import Table
    from rich.text import Text

    from nonlin.reference.wording import equation_texts, glossary, parameter_texts

    console = Console(markup=False, highlight=False, emoji=False)

    def section(title: str, rows: Iterable[tuple[str, str]]) -> None:
        table = Table.grid(padding=(0, 2))
        table.add_column(style="cyan", min_width=13)
        table.add_column(overflow="fold")
        for row in rows:
            table.add_row(*map(Text, row))
        if table.rows:
            console.print(Text(f"\n{title}", "bold"), table, sep="\n")

    also = f"  (also {', '.join(f.aliases)})" if f.aliases else ""
    console.print(Text.assemble((f.label, "bold"), (also, "dim"), f.note and f"\n{f.note}"))
    equations = zip(("f(x)", "f′(x)"), equation_texts(f), strict=True)
    section("Equation", [*equations, *glossary(f).items(), *parameter_texts(f).items()])
    rows = f.properties.rows()
    section(
        "Properties († a numerical estimate)",
        ((r.title, r.text + " †" * r.estimated) for r in rows),
    )
    if f.differences:
        console.print("\nIn other frameworks", style="bold")
        console.print("\n".join(f.differences))
    console.print(Text.assemble(("\nNumPy", "bold"), ("  (for PyTorch, add --only module)", "dim")))
    code = Syntax("", "python", theme="ansi_light").highlight(f.code("numpy"))
    console.print(code, soft_wrap=True, end="")
