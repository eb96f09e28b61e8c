"""Each candidate of a search: its score against its size."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from nonlin.reference.charts import COLOURS, INK, MUTED, Chart, literal
from nonlin.report import search
from nonlin.report.analysis import Analysis
from nonlin.report.figures.common import WIDTH, Exhibit, fit_axis, name, plotted
from nonlin.report.wording import count, in_sentence, with_unit
from nonlin.study.search_log import Tried

_SHARE_SHOWN = 0.75


def front_chart(analyses: list[Analysis]) -> Iterator[Exhibit]:
    if not (analyses and (log := analyses[0].study.search)):
        return
    metric = search.metric_of(analyses[0], log)
    scores = {one: one.scores[0] for one in log.tried if one.scores[0] is not None}
    if not (front := search.front(log.tried, metric)):
        return

    def points(some: Sequence[Tried]) -> tuple[list[int], np.ndarray]:
        return [one.size for one in some], plotted([scores[one] for one in some], metric)

    ranked = sorted(scores, key=lambda one: metric.badness(scores[one]))
    judged = [one for one in ranked if one.formula in (log.finalists or ())]
    # The worst can score so badly that all the others would lie on one line.
    last = max(round(_SHARE_SHOWN * len(ranked)), *map(ranked.index, [*front, *judged]))
    shown = ranked[: last + 1]

    chart = Chart(WIDTH, 4.2)
    axes = chart.subplots()
    axes.plot(*points(shown), "o", color=MUTED, alpha=0.35, ms=4, mew=0, label="Candidates")
    axes.step(*points(front), "o-", where="post", color=COLOURS[0], label="Front")
    if judged:
        axes.plot(*points(judged), "o", ms=11, mfc="none", mew=1.4, c=COLOURS[1], label="Finalists")
    # The front has the best score at each size, so nothing lies on this side of it.
    above = metric.better == "higher"
    for one, size, score in zip(front, *points(front), strict=True):
        axes.annotate(
            name(one.formula, 18),
            (size, score),
            (0, 9 if above else -9),
            textcoords="offset points",
            ha="center",
            va="bottom" if above else "top",
            fontsize=7.5,
            color=INK,
        )
    fit_axis(axes, "y", points(shown)[1], metric.scale == "log", 0.2)
    axes.margins(x=0.08)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("Size of the formula")
    title = with_unit(f"Validation {in_sentence(metric.title)}", metric.unit)
    axes.set_ylabel(literal(title, 40, lines=1))
    chart.legend(loc="outside lower center", ncols=3)

    caption = f"Each candidate's score in its {search.first_run(log).lower()}, against its size."
    if hidden := len(log.tried) - len(shown):
        caption += f" It leaves out the {count(hidden, 'candidate')} that did worst."
    yield Exhibit("front", caption, chart)
