"""How a placing is put in words, the same in the gallery and on a scorecard."""

from collections.abc import Sequence

from nonlin.leaderboard.board import ROLES, Board, Placing, Role
from nonlin.leaderboard.parts import VERSION

_NOTHING = "–"


def score(placing: Placing) -> str:
    """The mean, without its unit, or why there is none."""
    if placing.score:
        return placing.board.metric.number(placing.score.mean)
    return "unfit" if placing.unfit else "diverged" if placing.diverged else "failed"


def rank(placing: Placing) -> str:
    return f"{placing.rank} of {placing.ranked}" if placing.rank else _NOTHING


def findings(placing: Placing) -> tuple[str, str]:
    """The verdicts against the usual choice and against the best known."""
    usual, best = (finding(placing, role) for role in ROLES)
    return usual, best


def finding(placing: Placing, role: Role) -> str:
    if verdict := placing.verdict(role):
        return verdict.outcome
    return "baseline" if placing.known_as == placing.board.baseline(role).label else _NOTHING


def measure(board: Board) -> str:
    metric = board.metric
    return f"{metric.title} ({metric.unit})" if metric.unit else metric.title


def tuned(placing: Placing) -> str:
    return ", ".join(f"{name}={value:g}" for name, value in placing.settings.items())


def trouble(placing: Placing, name: str) -> list[str]:
    """A sentence each if it is unfit, diverged, learned nothing or failed."""
    if placing.unfit:
        return [f"{name} is unfit for {placing.part}, and is not run there: {placing.unfit}."]
    runs = len(placing.scores) + len(placing.failed_seeds)
    counts = {"diverged": placing.diverged, "learned nothing": placing.learned_nothing}
    sentences = [
        f"On {placing.part}, {name} {what} in {number} of {runs} runs."
        for what, number in counts.items()
        if number
    ]
    if placing.diverged:
        sentences[0] += " Such a run scores as a blind guess does."
    if placing.error:
        sentences.append(f"On {placing.part}, a trial of {name} failed with {placing.error}")
    return sentences


def geometric(boards: Sequence[Board]) -> str:
    """Name the parts whose scores are averaged and judged as ratios. Empty if there are none."""
    parts = " and ".join(board.part.name for board in boards if board.metric.scale == "log")
    return f"On {parts}, means are geometric." if parts else ""


def correction(placing: Placing) -> str:
    """Empty if the scorecard makes no comparison."""
    if not placing.comparisons:
        return ""
    comparisons = f"{placing.comparisons} comparison{'s' * (placing.comparisons != 1)}"
    looks = " and two looks" if placing.looks else ""
    return f"Verdicts are paired by seed, and corrected for {comparisons}{looks}."


def origin(boards: Sequence[Board]) -> str:
    devices = dict.fromkeys(device for board in boards for device in board.stored.devices)
    return (
        f"The stored results are those of suite {VERSION}, trained on {' and '.join(devices)}. "
        "Each function is tuned by the same rule, and the best known is chosen on validation data."
    )
