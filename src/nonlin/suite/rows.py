"""A placing as a row of numbers, for CSV, JSON and pandas."""

from nonlin.leaderboard.board import ROLES, Placing, Role
from nonlin.report.rows import Row
from nonlin.report.summary import averaged, finite, verdict_cells

_VERDICT_COLUMNS = (
    "outcome", "difference", "difference_low", "difference_high", "ratio", "p_value",
    "seeds_judged",
)  # fmt: skip


def row(placing: Placing, with_verdicts: bool) -> Row:
    found: Row = {
        "activation": placing.label,
        "part": placing.part,
        **averaged(placing.counted_scores if placing.score else [], placing.board.metric),
        "rank": placing.rank,
        "ranked": placing.ranked if placing.rank else None,
        "seeds": len(placing.scores),
        "diverged": placing.diverged,
        "learned_nothing": placing.learned_nothing,
        "unfit": placing.unfit,
        **{name: placing.settings.get(name) for name in ("lr", "frequency")},
    }
    if with_verdicts:
        found |= {"failed": len(placing.failed_seeds), "known_as": placing.known_as}
        for role in ROLES:
            found |= _against(placing, role)
    return {key: finite(value) for key, value in found.items()}


def _against(placing: Placing, role: Role) -> Row:
    cells = verdict_cells(placing.verdict(role))
    baseline: Row = {role: placing.board.baseline(role).label}
    return baseline | {f"{role}_{name}": cells[name] for name in _VERDICT_COLUMNS}
