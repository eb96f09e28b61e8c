"""A user's table as plain columns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from nonlin.errors import NonlinError, suggest
from nonlin.scores.headers import Role, role_of, with_role
from nonlin.scores.runs import is_meant_as_score, is_missing

MAX_CELLS = 5_000_000


@dataclass(frozen=True)
class ScoreTable:
    columns: dict[str, list[Any]]
    """By header. An empty cell is None."""
    rows: list[Any]
    """What a message calls each row."""

    @classmethod
    def of(cls, frame: Any) -> Self:
        """Take a DataFrame. Its index counts as a column if it has a name or holds text."""
        if frame.size > MAX_CELLS:
            raise NonlinError(
                f"The table has {frame.size:,} cells; the limit for scores is {MAX_CELLS:,}. "
                "Keep only each run's final score."
            )
        levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
        found = [
            (level.name, level.to_series())
            for level in levels
            if level.name not in frame.columns and (level.name or level.inferred_type == "string")
        ]
        cells = [
            (_header(name), column.astype(object).where(column.notna(), None).tolist())
            for name, column in (*found, *frame.items())
        ]
        named = Counter(header for header, _ in cells if header)
        if repeated := [header for header, count in named.items() if count > 1]:
            raise NonlinError(f"Two columns are called {repeated[0]!r}. Give each its own name.")
        columns = {header or f"Unnamed: {at}": column for at, (header, column) in enumerate(cells)}
        return cls(columns, list(frame.index))

    @property
    def headers(self) -> list[str]:
        return list(self.columns)

    def cells(self, header: str | None) -> list[Any]:
        """Return a column, or empty cells if there is none."""
        return [None] * len(self.rows) if header is None else self.columns[header]

    def filled(self, header: str) -> list[Any]:
        return [cell for cell in self.columns[header] if not is_missing(cell)]

    @cached_property
    def numeric(self) -> list[str]:
        """The columns that mostly hold scores. A stray word in one is reported, not passed over."""
        counts = {h: Counter(map(is_meant_as_score, self.filled(h))) for h in self.columns}
        return [h for h, count in counts.items() if count[True] >= max(count[False], 1)]

    @cached_property
    def textual(self) -> list[str]:
        return [h for h in self.columns if h not in self.numeric and self.filled(h)]

    def first(self, role: Role) -> str | None:
        """Return the likeliest column for a role."""
        fitting = (h for h in with_role(self.headers, role) if self.role(h) and self.filled(h))
        return next(fitting, None)

    def role(self, header: str) -> Role | None:
        role = role_of(header)
        # "step" is an activation too, whose scores are seldom whole numbers.
        if role == "step" and not all(is_whole(cell) for cell in self.filled(header)):
            return None if header.casefold() == "step" else role
        return role

    def named(self, name: str) -> str | None:
        """Find a column in any letter case."""
        alike = (header for header in self.columns if header.casefold() == name.strip().casefold())
        return name if name in self.columns else next(alike, None)

    def required(self, name: str) -> str:
        if (header := self.named(name)) is None:
            raise NonlinError(f"The table has no column {name!r}.{suggest(name, self.columns)}")
        return header

    def keeping(self, positions: Iterable[int]) -> "ScoreTable":
        kept = list(positions)
        columns = {header: [cells[at] for at in kept] for header, cells in self.columns.items()}
        return ScoreTable(columns, [self.rows[at] for at in kept])


def is_whole(cell: Any) -> bool:
    try:
        return float(cell).is_integer()
    except (TypeError, ValueError):
        return False


def comparable(cell: Any) -> int | str:
    """Make cells comparable: 3, 3.0 and "3" are one seed."""
    if isinstance(cell, int):
        return cell
    text = "" if cell is None else str(cell).strip()
    if is_whole(text):
        return int(text) if text.isdecimal() else int(float(text))
    # nonlin's own files guard text that a spreadsheet would take for a formula.
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def _header(name: Any) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return " ".join(str(comparable(part)) for part in parts).strip()
