"""A scorecard and the leaderboard as tables, sentences and rows of numbers."""

from collections.abc import Callable, Iterable, Sequence

from nonlin.leaderboard import wording as words
from nonlin.leaderboard.board import Board, Placing, average_ranks
from nonlin.leaderboard.parts import BASELINE_SEEDS, VERSION
from nonlin.report import wording
from nonlin.report.rows import Row
from nonlin.report.summary import averaged, finite
from nonlin.report.table import ACTIVATION, Best, Column, Table
from nonlin.report.wording import NOTHING, listed
from nonlin.stats import Metric, Verdict

Naming = Callable[[str], str]
"""Gives a label as it is shown: as it was typed, or as papers print it."""

_ROLES = ("usual choice", "best known")
_OUTCOMES = ("better", "equivalent", "worse", "undecided")


def scorecard(placings: Sequence[Placing], name: Naming) -> Table:
    several = len(by_label(placings)) > 1
    cells = {
        ACTIVATION: [name(p.label) for p in placings if several],
        Column("Part", "text" if several else "name"): [p.part for p in placings],
        Column("Score"): [_score_with_doubt(p) for p in placings],
        Column("Rank"): [words.rank(p) for p in placings],
    }
    for side in range(len(_ROLES)):
        cells |= _verdict_columns(placings, side, name)
        cells[Column("Difference")] = [_difference(_verdicts(p)[side], p.board) for p in placings]
    cells[Column("Seeds")] = [str(len(p.scores) or NOTHING) for p in placings]
    notes = [
        "A score is the mean on test data with its 95% interval, and a rank is among the known "
        f"functions. {directions(_boards(placings))} {words.correction(placings[0])}",
        "A difference with × is a ratio." * any(p.board.metric.scale == "log" for p in placings),
    ]
    return Table.of("scorecard", title(placings, name), " ".join(filter(None, notes)), cells)


def brief_scorecards(placings: Sequence[Placing]) -> list[Table]:
    """A table for each function, which fits a terminal."""
    tables, groups = [], list(by_label(placings).values())
    for own in groups:
        cells = {
            Column("Part", "name"): [p.part for p in own],
            Column("Score"): [words.score(p) for p in own],
            Column("Rank"): [words.rank(p) for p in own],
            **_verdict_columns(own, 0, str),
            **_verdict_columns(own, 1, str),
        }
        notes = [_seeds(own)]
        if own is groups[-1]:
            notes += [directions(_boards(own)), words.correction(own[0])]
        tables.append(Table.of("scorecard", title(own, str), " ".join(filter(None, notes)), cells))
    return tables


def title(placings: Sequence[Placing], name: Naming) -> str:
    return f"Scorecard of {listed([name(label) for label in by_label(placings)], most=3)}"


def answer(placings: Sequence[Placing], name: Naming) -> list[str]:
    sentences = []
    for label, own in by_label(placings).items():
        for side, role in enumerate(_ROLES):
            sentences += _against(role, name(label), {p.part: words.findings(p)[side] for p in own})
        for known in dict.fromkeys(p.known_as for p in own if p.known_as not in (None, label)):
            sentences.append(f"{name(label)} is {name(known or '')}, whose results are stored.")
    undecided = [p for p in placings if "undecided" in words.findings(p)]
    if any(p.next_look for p in undecided):
        sentences.append(f"To try {BASELINE_SEEDS} seeds where it is undecided, add --seeds auto.")
    elif any(len(p.scores) == BASELINE_SEEDS for p in undecided):
        sentences.append("The baselines have no more seeds; nonlin compare can train both sides.")
    return sentences or ["There is no verdict."]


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
        Column(words.measure(board)): [_score_with_doubt(p) for p in placings],
        Column("Seeds"): [str(len(p.scores) or NOTHING) for p in placings],
    }
    for setting in board.usual.settings:
        values = (p.settings.get(setting) for p in placings)
        cells[Column(wording.setting_title(setting))] = [f"{v:g}" if v else "" for v in values]
    note = "The mean on test data with its 95% interval, and the tuned settings."
    note += f" {board.metric.better.capitalize()} is better."
    return Table.of(board.part.name, board.part.about, note, cells)


def baselines(boards: Sequence[Board], name: Naming) -> list[str]:
    def named(labels: list[str]) -> str:
        parts: dict[str, list[str]] = {}
        for board, label in zip(boards, labels, strict=True):
            parts.setdefault(label, []).append(board.part.name)
        return "; ".join(f"{name(x)} on {listed(own, len(own))}" for x, own in parts.items())

    return [
        f"The best known is {named([board.best.label for board in boards])}.",
        f"The usual choice is {named([board.usual.label for board in boards])}.",
    ]


def directions(boards: Sequence[Board]) -> str:
    """Say what each part measures, and which way is better."""
    groups: dict[str, list[str]] = {}
    for board in boards:
        what = wording.in_sentence(words.measure(board))
        groups.setdefault(board.metric.better, []).append(f"{what} on {board.part.name}")
    clauses = (f"{better} is better for {listed(some)}" for better, some in groups.items())
    return f"{wording.capitalised('; '.join(clauses))}."


def row(placing: Placing, with_verdicts: bool) -> Row:
    found: Row = {
        "activation": placing.label,
        "part": placing.part,
        **averaged(_counted(placing) if placing.score else [], placing.board.metric),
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
        for side, role in enumerate(("usual", "best")):
            found |= _verdict_cells(placing, side, role)
    return {key: finite(value) for key, value in found.items()}


def by_label(placings: Iterable[Placing]) -> dict[str, list[Placing]]:
    groups: dict[str, list[Placing]] = {}
    for placing in placings:
        groups.setdefault(placing.label, []).append(placing)
    return groups


def _boards(placings: Iterable[Placing]) -> list[Board]:
    return list(dict.fromkeys(placing.board for placing in placings))


def _seeds(placings: Sequence[Placing]) -> str:
    parts: dict[str, list[str]] = {}
    for placing in placings:
        if placing.scores:
            parts.setdefault(wording.count(len(placing.scores), "seed"), []).append(placing.part)
    clauses = [
        f"{seeds} on {listed(some)}" if len(parts) > 1 else seeds for seeds, some in parts.items()
    ]
    return f"Mean test scores over {'; '.join(clauses)}." if clauses else ""


def _verdicts(placing: Placing) -> tuple[Verdict | None, Verdict | None]:
    return placing.against_usual, placing.against_best


def _baseline(placing: Placing, side: int) -> str:
    return (placing.board.usual, placing.board.best)[side].label


def _verdict_columns(
    placings: Sequence[Placing], side: int, name: Naming
) -> dict[Column, list[str]]:
    return {
        Column(("Usual", "Best known")[side], "text"): [name(_baseline(p, side)) for p in placings],
        Column("Verdict", "finding"): [words.findings(p)[side] for p in placings],
    }


def _verdict_cells(placing: Placing, side: int, role: str) -> Row:
    verdict = _verdicts(placing)[side]
    cells = {
        "outcome": verdict and verdict.outcome,
        "difference": verdict and verdict.difference,
        "difference_low": verdict and verdict.interval[0],
        "difference_high": verdict and verdict.interval[1],
        "ratio": verdict and verdict.ratio,
        "p_value": verdict and verdict.p_value,
        "seeds_judged": verdict and verdict.seeds,
    }
    return {role: _baseline(placing, side)} | {f"{role}_{k}": v for k, v in cells.items()}


def _against(role: str, label: str, findings: dict[str, str]) -> list[str]:
    def parts(finding: str) -> str:
        return listed([part for part in findings if findings[part] == finding], most=len(findings))

    clauses = [f"{outcome} on {parts(outcome)}" for outcome in _OUTCOMES if parts(outcome)]
    sentences = [f"Against the {role}, {label} is {'; '.join(clauses)}."] if clauses else []
    if own := parts("baseline"):
        sentences.append(f"On {own}, {label} is itself the {role}.")
    return sentences


def _printed_metric(board: Board) -> Metric:
    return wording.with_decimals(board.metric, _counted(board.usual))


def _counted(placing: Placing) -> list[float]:
    return [placing.board.metric.counted(score) for score in placing.scores.values()]


def _score_with_doubt(placing: Placing) -> str:
    if not placing.score:
        return words.score(placing)
    return wording.mean_with_spread(_counted(placing), _printed_metric(placing.board), "interval")


def _difference(verdict: Verdict | None, board: Board) -> str:
    return wording.difference(verdict, _printed_metric(board)) if verdict else NOTHING
