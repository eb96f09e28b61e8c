"""What a scorecard and the leaderboard say in words."""

from collections.abc import Callable, Iterable, Sequence

from nonlin.leaderboard import wording as words
from nonlin.leaderboard.board import ROLES, Board, Placing
from nonlin.leaderboard.parts import BASELINE_SEEDS
from nonlin.report import wording
from nonlin.report.wording import listed

Naming = Callable[[str], str]
"""Gives a label as it is shown: as it was typed, or as papers print it."""

_OUTCOMES = ("better", "equivalent", "worse", "undecided")


def answer(placings: Sequence[Placing], name: Naming) -> list[str]:
    sentences = []
    for label, own in by_label(placings).items():
        for role, title in ROLES.items():
            sentences += _against(title, name(label), {p.part: words.finding(p, role) for p in own})
        for known in dict.fromkeys(name(p.known_as) for p in own if p.known_as):
            if known != name(label):
                sentences.append(f"{name(label)} is {known}, whose results are stored.")
    undecided = [p for p in placings if "undecided" in words.findings(p)]
    if any(p.next_look for p in undecided):
        sentences.append(f"To try {BASELINE_SEEDS} seeds where it is undecided, add --seeds auto.")
    elif any(len(p.scores) == BASELINE_SEEDS for p in undecided):
        sentences.append("The baselines have no more seeds; nonlin compare can train both sides.")
    return sentences or ["There is no verdict."]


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
    return f"{wording.capitalised('; '.join(clauses))}. {words.geometric(boards)}".rstrip()


def seed_counts(placings: Sequence[Placing]) -> str:
    parts: dict[str, list[str]] = {}
    for placing in placings:
        if placing.scores:
            parts.setdefault(wording.count(len(placing.scores), "seed"), []).append(placing.part)
    clauses = [
        f"{seeds} on {listed(some)}" if len(parts) > 1 else seeds for seeds, some in parts.items()
    ]
    return f"Mean test scores over {'; '.join(clauses)}." if clauses else ""


def by_label(placings: Iterable[Placing]) -> dict[str, list[Placing]]:
    groups: dict[str, list[Placing]] = {}
    for placing in placings:
        groups.setdefault(placing.label, []).append(placing)
    return groups


def _against(role: str, label: str, findings: dict[str, str]) -> list[str]:
    def parts(finding: str) -> str:
        return listed([part for part in findings if findings[part] == finding], most=len(findings))

    clauses = [f"{outcome} on {parts(outcome)}" for outcome in _OUTCOMES if parts(outcome)]
    sentences = [f"Against the {role}, {label} is {'; '.join(clauses)}."] if clauses else []
    if own := parts("baseline"):
        sentences.append(f"On {own}, {label} is itself the {role}.")
    return sentences
