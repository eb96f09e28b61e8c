"""The look of every chart, and how a chart leaves the program."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from nonlin.errors import NonlinError
from nonlin.files import replacing
from nonlin.text import printable

INK = "#1c2430"
MUTED = "#5b6675"
RULE = "#c9d0d9"

# Okabe and Ito's colour-blind-safe set, with Tol's wine in place of a yellow too pale for lines.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#222222")
_DASHES = ((), (5, 2), (1, 1.4), (6, 1.5, 1, 1.5), (2.5, 2.5), (10, 2), (5, 1.3, 1, 1.3, 1, 1.3))
_MARKERS = "os^Dv<X"
_LEGEND_WIDTH = 100  # characters that fit under two panels

# Dates are left out, so that the same chart is the same file.
_METADATA: dict[str, dict[str, None]] = {
    "png": {},
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": RULE,
    "axes.grid": True,
    "axes.labelcolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9.5,
    "grid.color": "#eceff3",
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
    "pdf.fonttype": 42,  # journals refuse Matplotlib's default Type 3 fonts
    "savefig.dpi": 200,
    "svg.fonttype": "none",  # text stays text: searchable, and drawn in any script
    "svg.hashsalt": "nonlin",
    "text.color": INK,
    "xtick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.color": RULE,
    "ytick.labelcolor": MUTED,
}


@dataclass(frozen=True)
class Series:
    """How one series is drawn: `axes.plot(x, y, **look.line)`, `axes.scatter(x, y, **look.dot)`."""

    colour: str
    dashes: tuple[float, ...]
    marker: str

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "linestyle": (0, self.dashes) if self.dashes else "solid"}

    @property
    def dot(self) -> dict[str, Any]:
        return {"color": self.colour, "marker": self.marker}


def series(index: int) -> Series:
    """Return the look of the index-th series. The first 56 all differ, as lines and as dots."""
    lap, place = divmod(index, len(COLOURS))
    marker = _MARKERS[(place + lap) % len(_MARKERS)]
    return Series(COLOURS[place], _DASHES[lap % len(_DASHES)], marker)


def literal(text: str, width: int = 36, lines: int = 3) -> str:
    """Return a user's text, wrapped, in a form that Matplotlib draws as it was typed."""
    wrapped = "\n".join(textwrap.wrap(printable(text), width, max_lines=lines, placeholder=" …"))
    # A pair of dollars starts mathematics; a leading underscore hides a legend entry.
    return ("\N{ZERO WIDTH SPACE}" if wrapped.startswith("_") else "") + wrapped.replace("$", r"\$")


def legend_shape(labels: list[str], panels: int = 2) -> tuple[int, int]:
    """Return how many columns of a legend fit under the panels, and how many lines they take."""
    widest = max(len(line) for label in labels for line in label.split("\n")) + 10
    columns = min(len(labels), max(1, _LEGEND_WIDTH * panels // 2 // widest))
    heights = np.array([label.count("\n") + 1 for label in labels])
    return columns, max(int(column.sum()) for column in np.array_split(heights, columns))


@contextmanager
def chart_style() -> Iterator[None]:
    """Draw in nonlin's style, whatever the user's own settings. Also works as a decorator."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


class Chart(Figure):
    """A figure, its size in inches, that pyplot does not keep and that shows in a notebook."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout="constrained")

    def _repr_svg_(self) -> str:
        return render(self, "svg").decode()


def render(figure: Figure, kind: str) -> bytes:
    """Return the figure as the bytes of a "png", "svg" or "pdf" file."""
    buffer = io.BytesIO()
    with chart_style(), warnings.catch_warnings():
        if kind == "svg":  # the viewer's fonts draw the text, so a gap in ours is harmless
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(buffer, format=kind, metadata=_METADATA[kind])
    return buffer.getvalue()


def save(figure: Figure, path: str | Path) -> None:
    """Write the figure in the format that the file's ending names, making its folder if need be."""
    path = Path(path).expanduser()
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _METADATA:
        raise NonlinError(f"Cannot save a chart as '{path}': end the name in .png, .svg or .pdf.")
    content = render(figure, kind)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    except OSError as error:
        raise NonlinError(f"Cannot write '{path}': {error.strerror}.") from error


def inline_svg(figure: Figure, description: str) -> Markup:
    """Return the figure as an element for an HTML page, described for screen readers."""
    rest = render(figure, "svg").decode().partition("<svg")[2]
    opening = Markup('<svg class="chart" role="img" aria-label="{}"').format(description)
    return opening + Markup(rest)
