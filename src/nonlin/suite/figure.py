"""The scorecard's figure: a panel for each part, with every function from best to worst."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator

from nonlin.leaderboard import wording as words
from nonlin.leaderboard.board import Board, Placing
from nonlin.reference.charts import INK, MUTED, Chart, Series, chart_style, literal, series
from nonlin.report.figures.common import WIDTH, Exhibit, add_legend, close_up, fit_axis, plotted
from nonlin.report.names import activation_name

_KNOWN = Series("#8794a4", (), "o")
_USUAL = Series(INK, (), "s")
_BEST = Series(INK, (), "*")
_ROW_HEIGHT = 0.19
_LONGEST_NAME = 15
_BRIGHT_COLOURS = 7


@chart_style()
def exhibit(name: str, boards: Sequence[Board], placings: Sequence[Placing]) -> Exhibit:
    labels = dict.fromkeys(placing.label for placing in placings)
    # The palette's eighth colour is black, as the baselines are.
    looks = {label: series(n + n // _BRIGHT_COLOURS) for n, label in enumerate(labels)}
    rows = [_rows(board, placings) for board in boards]
    lines = 1 if len(boards) <= 3 else 2
    columns, most = math.ceil(len(boards) / lines), max(map(len, rows))
    chart = Chart(WIDTH, lines * (0.85 + _ROW_HEIGHT * most))
    chart.set_layout_engine("constrained", hspace=0.07, wspace=0.04)
    for number, (board, own) in enumerate(zip(boards, rows, strict=True), start=1):
        axes = chart.add_subplot(lines, columns, number)
        _draw(axes, board, own, {p: looks[p.label] for p in placings})
        axes.set_ylim(most - 0.4, -0.6)
    keys = {**looks, "Usual choice": _USUAL, "Best known": _BEST, "Other known functions": _KNOWN}
    handles = [Line2D([], [], **look.dot, ms=_size(look), ls="") for look in keys.values()]
    add_legend(chart, handles, [*map(activation_name, keys)])
    caption = (
        "Mean test scores with their 95% intervals; further right is better. A score far behind "
        "the rest is written at the edge. Verdicts are paired by seed, so they can be decided "
        "where these intervals overlap."
    )
    return Exhibit(name, caption, chart)


def _rows(board: Board, placings: Sequence[Placing]) -> list[Placing]:
    own = [placing for placing in placings if placing.board is board]
    named = {placing.known_as for placing in own}
    others = [placing for name, placing in board.known.items() if name not in named]
    return sorted([*own, *others], key=lambda placing: placing.badness)


def _draw(axes: Axes, board: Board, rows: list[Placing], own: dict[Placing, Series]) -> None:
    metric = board.metric
    scores = {placing: placing.score for placing in rows if placing.score}
    judged = metric.judged(score.mean for score in scores.values())
    behind = dict(zip(scores, abs(judged - judged[0]), strict=True))
    # The usual choice stays in view, since it is what a reader measures from.
    usual = next(far for placing, far in behind.items() if placing.known_as == board.usual.label)
    pack = close_up([*behind.values()], metric) if metric.scale == "linear" else None
    reach = max(pack or math.inf, usual)
    shown = {placing: score for placing, score in scores.items() if behind[placing] <= reach}

    beside = axes.get_yaxis_transform()
    for height, placing in enumerate(rows):
        look = own.get(placing) or _known_look(placing)
        if placing in own:
            axes.axhspan(height - 0.5, height + 0.5, color=look.colour, alpha=0.1, lw=0)
        if score := shown.get(placing):
            if math.isfinite(score.error):
                axes.plot(plotted(score.interval, metric), [height] * 2, c=look.colour, lw=1.3)
            axes.plot(plotted(score.mean, metric), height, **look.dot, ms=_size(look), zorder=3)
        else:
            text = f"{'← ' * (placing in scores)}{words.score(placing)}"
            colour = look.colour if placing in own else MUTED
            axes.text(0.02, height, text, transform=beside, va="center", size=8, c=colour)

    means = [score.mean for score in shown.values()]
    best = next(iter(shown.values()))
    ends = [end for end in best.interval if end > 0 and _is_near(end, means, board)]
    fit_axis(axes, "x", plotted([*means, *ends], metric), metric.scale == "log", share=0.12)
    if metric.scale == "linear":
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    elif max(means) > 10 * min(means):
        axes.xaxis.set_major_locator(LogLocator(numticks=4))
    if metric.better == "lower":
        axes.invert_xaxis()
    axes.set_yticks(range(len(rows)), [_short_name(placing.label) for placing in rows], size=8.5)
    for tick, placing in zip(axes.get_yticklabels(), rows, strict=True):
        tick.set(color=INK if placing in own else MUTED, weight="bold" if placing in own else None)
    axes.set_title(board.part.name)
    axes.set_xlabel(words.measure(board))
    axes.tick_params(axis="x", labelsize=8.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(False, axis="y")


def _is_near(end: float, means: list[float], board: Board) -> bool:
    """Whether an interval's end is near enough to show. With few seeds it can be very far."""
    far, *judged = board.metric.judged([end, *means])
    return bool(abs(far - judged[0]) <= max(judged) - min(judged))


def _known_look(placing: Placing) -> Series:
    board = placing.board
    return _BEST if placing is board.best else _USUAL if placing is board.usual else _KNOWN


def _size(look: Series) -> float:
    return 9 if look is _BEST else 4 if look is _KNOWN else 5.5


def _short_name(label: str) -> str:
    """Cut out a long name's middle, since variants differ at their ends. The legend has it all."""
    name = activation_name(label)
    half = _LONGEST_NAME // 2
    return literal(name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}")
