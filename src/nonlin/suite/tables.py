"""A scorecard and the leaderboard as tables."""

from collections.abc import Iterable, Sequence

from nonlin.leaderboard import wording as words
from nonlin.leaderboard.board import ROLES, Board, Placing, Role, average_ranks
from nonlin.leaderboard.parts import VERSION
from nonlin.report import wording
from nonlin.report.table import ACTIVATION, Best, Column, Table
from nonlin.report.wording import NOTHING, listed
from nonlin.stats import Metric, Verdict
from nonlin.suite.sentences import Naming, by_label, directions, seed_counts

_HEADINGS = {"usual": "Usual", "best": "Best known"}


def scorecard(placings: Sequence[Placing], name: Naming) -> Table:
    several = len(by_label(placings)) > 1
    cells = {
        ACTIVATION: [name(p.label) for p in placings if several],
        Column("Part", "text" if several else "name"): [p.part for p in placings],
        Column("Score"): [_score_with_interval(p) for p in placings],
        Column("Rank"): [words.rank(p) for p in placings],
    }
    for role in ROLES:
        cells |= _verdict_columns(placings, role, name)
        cells[Column("Difference")] = [_difference(p.verdict(role), p.board) for p in placings]
    cells[Column("Seeds")] = [str(len(p.scores) or NOTHING) for p in placings]
    notes = [
        "A score is the mean on test data with its 95% interval, and a rank is among the known "
        f"functions. {directions(_boards(placings))}",
        words.correction(placings[0]),
        "A difference with × is a ratio." * any(p.board.metric.scale == "log" for p in placings),
    ]
    return Table.of("scorecard", _title(placings, name), " ".join(filter(None, notes)), cells)


def brief_scorecards(placings: Sequence[Placing]) -> list[Table]:
    """A table for each function, which fits a terminal."""
    tables, groups = [], list(by_label(placings).values())
    for own in groups:
        cells = {
            Column("Part", "name"): [p.part for p in own],
            Column("Score"): [words.score(p) for p in own],
            Column("Rank"): [words.rank(p) for p in own],
            **_verdict_columns(own, "usual", str),
            **_verdict_columns(own, "best", str),
        }
        notes = [seed_counts(own)]
        if own is groups[-1]:
            notes += [directions(_boards(own)), words.correction(own[0])]
        tables.append(Table.of("scorecard", _title(own, str), " ".join(filter(None, notes)), cells))
    return tables


def _title(placings: Sequence[Placing], name: Naming) -> str:
    return f"Scorecard of {listed([name(label) for label in by_label(placings)], most=3)}"


def leaderboard(boards: Sequence[Board], name: Naming) -> Table:
    ranks = average_ranks(boards)

    def cell(placing: Placing | None) -> str:
        if not placing or not placing.rank:
            return words.score(placing) if placing else NOTHING
        text = f"{words.score(placing)} ({placing.rank})"
        return Best(text) if placing.rank == 1 else text

    cells = {ACTIVATION: [*map(name, ranks)]}
    cells |= {Column(b.part.name): [cell(b.known.get(known)) for known in ranks] for b in boards}
    note = f"Mean test score (rank), in order of average rank. {directions(boards)}"
    return Table.of("leaderboard", f"Leaderboard of suite {VERSION}", note, cells)


def part_ranking(board: Board, name: Naming) -> Table:
    placings = board.in_order
    cells = {
        Column("#"): [str(p.rank or "") for p in placings],
        ACTIVATION: [name(p.label) for p in placings],
        Column(words.measure(board)): [_score_with_interval(p) for p in placings],
        Column("Seeds"): [str(len(p.scores) or NOTHING) for p in placings],
    }
    for setting in board.usual.settings:
        values = (p.settings.get(setting) for p in placings)
        cells[Column(wording.setting_title(setting))] = [f"{v:g}" if v else "" for v in values]
    mean = "geometric mean" if board.metric.scale == "log" else "mean"
    note = f"The {mean} on test data with its 95% interval, and the tuned settings."
    note += f" {board.metric.better.capitalize()} is better."
    return Table.of(board.part.name, board.part.about, note, cells)


def _boards(placings: Iterable[Placing]) -> list[Board]:
    return list(dict.fromkeys(placing.board for placing in placings))


def _printed_metric(board: Board) -> Metric:
    return wording.with_decimals(board.metric, board.usual.counted_scores)


def _score_with_interval(placing: Placing) -> str:
    if not placing.score:
        return words.score(placing)
    return wording.mean_with_spread(
        placing.counted_scores, _printed_metric(placing.board), "interval"
    )


def _difference(verdict: Verdict | None, board: Board) -> str:
    return wording.difference(verdict, _printed_metric(board)) if verdict else NOTHING


def _verdict_columns(
    placings: Sequence[Placing], role: Role, name: Naming
) -> dict[Column, list[str]]:
    return {
        Column(_HEADINGS[role], "text"): [name(p.board.baseline(role).label) for p in placings],
        Column("Verdict", "finding"): [words.finding(p, role) for p in placings],
    }
