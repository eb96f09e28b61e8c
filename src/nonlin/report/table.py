"""A table of plain text, and how it is written as LaTeX and Markdown."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from string import Template
from typing import Literal

from nonlin.report.wording import LONG_NAME, pieces
from nonlin.text import printable

_ROWS_ON_A_PAGE = 36

_FLOAT = Template(r"""% Needs booktabs. With graphicx too, it shrinks to fit the column.
\begin{table}
\centering\small\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{5pt}
$caption
\providecommand{\resizebox}[3]{#3}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\begin{tabular}{$layout}
$rows
\bottomrule
\end{tabular}}
\end{table}
""")
_LONG_TABLE = Template(r"""% Needs booktabs and longtable.
\begingroup\scriptsize\setlength{\tabcolsep}{2pt}
\begin{longtable}{$layout}
$caption \\
$rows
\bottomrule
\end{longtable}
\endgroup
""")


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return f"$\\{name.capitalize() if letter.isupper() else name.lower()}$"


_LATEX = {
    **{letter: "\\" + letter for letter in "&%$#_{}"},
    # Braces stop ligatures, and stop a row's first letter from being read as an option of \\.
    **{letter: "{" + letter + "}" for letter in "[]*`'"},
    "-": "-{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "−": "$-$",
    "–": "--",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≠": r"$\ne$",
    "⋅": r"$\cdot$",
    "∗": r"$\ast$",
    "ς": r"$\varsigma$",
    "√": r"$\surd$",
    "∞": r"$\infty$",
    "′": "$'$",
    **{letter: _greek(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"},
    **{
        letter: rf"\textsuperscript{{{plain}}}"
        for letter, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ˣ", [*"0123456789+", "$-$", "x"], strict=True)
    },
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),  # noqa: RUF001
}


@dataclass(frozen=True, eq=False)  # Two columns may have one heading.
class Column:
    heading: str
    kind: Literal["name", "number", "finding", "text", "shaded"] = "number"
    """A name is a user's text; a finding is an outcome; shaded numbers are percentages."""

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "shaded")


ACTIVATION = Column("Activation", "name")


class Best(str):
    """The best cell of its column, which is set in bold."""

    __slots__ = ()


@dataclass(frozen=True)
class Table:
    name: str
    """Names its files and its LaTeX label."""
    title: str
    note: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]

    @classmethod
    def of(cls, name: str, title: str, note: str, cells: dict[Column, list[str]]) -> "Table":
        """Build a table column by column, leaving out the columns that are blank throughout."""
        used = {column: texts for column, texts in cells.items() if any(texts)}
        return cls(name, title, note, list(used), list(zip(*used.values(), strict=True)))

    @property
    def caption(self) -> str:
        return f"{self.title}. {self.note}"

    @property
    def have_errors(self) -> list[bool]:
        """Tell for each column whether it has a ± or an interval, which a page lines up."""
        columns = zip(*self.rows, strict=True)
        return [any(split_mean(text)[1] for text in texts) for texts in columns]

    def markdown(self) -> str:
        def cell(text: str) -> str:
            return f"**{markdown_text(text)}**" if isinstance(text, Best) else markdown_text(text)

        def line(cells: Sequence[str]) -> str:
            return f"| {' | '.join(map(cell, cells))} |"

        rule = "|" + "".join("--:|" if c.is_numeric else ":--|" for c in self.columns)
        heading = line([column.heading for column in self.columns])
        return "\n".join(
            [heading, rule, *map(line, self.rows), "", markdown_text(self.caption), ""]
        )

    def latex(self, label: str) -> str:
        """Return a booktabs float, or a longtable if there are too many rows for a page."""
        widths = [self._latex_width(index) for index in range(len(self.columns))]
        layout = "@{}" + "".join("r" if c.is_numeric else "l" for c in self.columns) + "@{}"
        caption = rf"\caption{{{latex_text(self.caption)}}}\label{{tab:{label}}}"
        headings = " & ".join(map(_latex_heading, self.columns))
        head = [r"\toprule", headings + r" \\", r"\midrule"]
        body = [" & ".join(map(_latex_cell, row, widths)) + r" \\" for row in self.rows]
        frame = _FLOAT
        if len(self.rows) > _ROWS_ON_A_PAGE:
            frame, head = _LONG_TABLE, [*head, r"\endfirsthead", *head, r"\endhead"]
        return frame.substitute(caption=caption, layout=layout, rows="\n".join([*head, *body]))

    def _latex_width(self, index: int) -> float | None:
        """Return the share of the line within which a column wraps, if it has long texts."""
        if max(len(row[index]) for row in self.rows) < LONG_NAME:
            return None
        return {"name": 0.24, "text": 0.4}.get(self.columns[index].kind)


def split_mean(text: str) -> tuple[str, str]:
    """Split a number from what follows it, such as " ± 0.3" or " (0.1 to 0.4)"."""
    parts = re.fullmatch(r"(\S+)( [±(].*)", text)
    return (parts[1], parts[2]) if parts else (text, "")


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~#^]", r"\\\g<0>", printable(text))


def latex_text(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def _latex_heading(column: Column) -> str:
    lines = textwrap.wrap(column.heading, 14, break_long_words=False, break_on_hyphens=False)
    if len(lines) < 2:
        return latex_text(column.heading)
    side, stacked = "r" if column.is_numeric else "l", r"\\".join(map(latex_text, lines))
    return rf"\shortstack[{side}]{{{stacked}}}"


def _latex_cell(text: str, width: float | None) -> str:
    if isinstance(text, Best):
        return rf"\textbf{{\boldmath {latex_text(text)}}}"
    if width is None:
        return latex_text(text)
    breakable = r"\allowbreak{}".join(map(latex_text, pieces(text)))
    return rf"\parbox[t]{{{width}\linewidth}}{{\raggedright {breakable}\strut}}"
