"""One run's score, and how a cell of a table is read as one."""

import math
import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from nonlin.study.outcome import Status

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "none", "null", "-", "--", "–", "—", "?", "tbd"}
_STATUSES: dict[str, Status | None] = {
    **dict.fromkeys(("running", "scheduled", "pending", "queued", "waiting")),
    **dict.fromkeys(("diverged", "nan"), "diverged"),
    **dict.fromkeys(
        ("failed", "fail", "crashed", "killed", "error", "oom", "aborted", "cancelled", "pruned"),
        "failed",
    ),
}


@dataclass(frozen=True)
class Run:
    activation: Hashable
    seed: Hashable
    """Runs with equal seeds are paired."""
    status: Status
    score: float
    """NaN if there is none. A diverged run may state what it counts as."""
    setting: str = ""
    metric: str | None = None
    """As the table names it."""


@dataclass(frozen=True)
class Runs:
    """The runs of a table or mapping, and what reading them showed."""

    runs: list[Run]
    activations: list[Hashable]
    """In the order given, with those that have no run."""
    notes: list[str] = field(default_factory=list)
    """What was decided in reading them."""
    on_validation: bool = False
    looks: tuple[int, ...] | None = None


def read_score(cell: Any, state: Any = None) -> tuple[Status | None, float]:
    """Return a run's status, or None if it is missing, and its score.

    `state` is what a status column says of the run. A cell that is no score raises ValueError.
    """
    text = "" if cell is None else cell.strip().casefold() if isinstance(cell, str) else None
    status: Status | None
    if text in _MISSING or text in _STATUSES:
        status, score = _STATUSES.get(text), math.nan
    else:
        try:
            score = float(cell if text is None else text.removesuffix("%"))
        except (TypeError, OverflowError):
            raise ValueError(cell) from None
        status, score = ("ok", score) if math.isfinite(score) else ("diverged", math.nan)
    return _STATUSES.get(str(state).strip().casefold(), status), score


def is_meant_as_score(cell: Any) -> bool:
    """True of "0.67 ± 0.01" too, so that its column is refused and not passed over."""
    try:
        read_score(cell)
    except ValueError:
        return bool(re.match(r"[-+]?[\d.,]+%?\s*(±|\+/?-|\(|\*)|-?\d+,\d+$", str(cell)[:100]))
    return not isinstance(cell, bool)


def is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().casefold() in _MISSING)
