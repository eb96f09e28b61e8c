"""The gallery: a static site with an index, a page for each function, and the leaderboard."""

import re
from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup

import nonlin
from nonlin.catalogue import Activation, get, names
from nonlin.catalogue.families import FAMILY_OF
from nonlin.catalogue.properties.traits import MEANINGS
from nonlin.errors import NonlinError
from nonlin.leaderboard import wording
from nonlin.leaderboard.board import Board, Placing, average_ranks, judged_together, read_boards
from nonlin.reference.curves import curves_of
from nonlin.reference.entry import FunctionPage
from nonlin.reference.pages import environment

# Every file says this near its top, and only a file that does is ever written over.
_SIGNATURE = Markup("Written by nonlin gallery.")
_PAGES = ("index.html", "compare.html", "leaderboard.html")
_SHARED = (*_PAGES, "gallery.css", "gallery.js", "search.js", "compare.js")


def gallery(folder: str | Path, extras: Iterable[str | Activation] = ()) -> Path:
    """Write a page for each catalogue function and each of `extras`; return the index's path."""
    folder = Path(folder).expanduser()
    entries = _entries([get(extra) for extra in extras])
    try:
        for name in [*_SHARED, *(entry.file for entry in entries)]:
            _refuse_if_foreign(folder / name)
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in _files(entries).items():
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise NonlinError(f"Cannot write the gallery to '{folder}': {error.strerror}.") from error
    return folder / "index.html"


def _entries(extras: list[Activation]) -> list[FunctionPage]:
    """Return the user's formulas, then the catalogue family by family, each with a file name."""
    place = {name: index for index, name in enumerate(FAMILY_OF)}
    catalogue = [get(name) for name in sorted(names(), key=lambda n: place.get(n, len(place)))]
    files = {f: f"{f.name}.html" for f in catalogue}
    own = [f for f in dict.fromkeys(extras) if f not in files]
    for number, f in enumerate(own, start=1):
        # No catalogue name has a hyphen, so these cannot clash.
        files[f] = (
            "-".join([f"own-{number}", *re.findall("[a-z0-9_]+", f.label.lower())])[:60] + ".html"
        )
    return [FunctionPage(f, files[f]) for f in (*own, *catalogue)]


def _files(entries: list[FunctionPage]) -> dict[str, str]:
    def render(template: str, **context: object) -> str:
        page = environment().get_template(template)
        return page.render(signature=_SIGNATURE, words=wording, **context)

    boards = read_boards()
    families: dict[str, list[FunctionPage]] = {}
    for entry in entries:
        families.setdefault(entry.family, []).append(entry)
    shared = {
        "entries": entries,
        "families": families,
        "traits": MEANINGS,
        "curves": curves_of({entry.key: entry.f for entry in entries}),
        "boards": boards,
        "average_ranks": average_ranks(boards),
        "files": {entry.f.spec: entry.file for entry in entries},
        "version": nonlin.__version__,
    }
    files = {name: render(name, **shared) for name in _SHARED}
    for index, entry in enumerate(entries):
        previous, following = entries[index - 1], entries[(index + 1) % len(entries)]
        own = {"entry": entry, "placings": _placings(entry.f, boards)}
        files[entry.file] = render("function.html", **own, previous=previous, next=following)
    return files


def _placings(f: Activation, boards: list[Board]) -> list[Placing]:
    stored = (placing for board in boards for placing in board.known.values())
    return judged_together(
        [one for one in stored if one.trials.formula == f.fingerprint and not one.trials.gated]
    )


def _refuse_if_foreign(path: Path) -> None:
    if path.exists() and path.stat().st_size and _SIGNATURE.encode() not in path.read_bytes():
        raise NonlinError(
            f"'{path}' is not part of a gallery and would be lost: name another folder."
        )
