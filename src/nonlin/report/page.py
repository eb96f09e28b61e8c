"""report.html: one file that needs no network and no script."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

from markupsafe import Markup

import nonlin
from nonlin.reference.charts import chart_style, inline_svg
from nonlin.report import layers, tables
from nonlin.report.answer import answer, cautions, environment, setting_answer
from nonlin.report.chapter import Chapter
from nonlin.report.comparison import Comparison, compare
from nonlin.report.figures.common import Exhibit
from nonlin.report.functions import cards
from nonlin.report.markup import render
from nonlin.report.rows import error_line
from nonlin.report.wording import count, listed
from nonlin.study import Record, Results
from nonlin.study.recipe import PAPER

# Charts take most of a report's time, so further settings get none once this many panels are drawn.
_MOST_PANELS = 100
_ALWAYS_STATED = ("epochs", "batch_size", "optimizer", "lr")


class Picture(NamedTuple):
    svg: Markup
    caption: str


@chart_style()
def page(results: Results, all_charts: bool) -> str:
    comparisons = compare(results)
    chapters, panels = [], 0
    for comparison in comparisons:
        chapter = Chapter(results, comparison)
        exhibits = list(chapter.exhibits()) if all_charts or panels < _MOST_PANELS else []
        panels += sum(len(exhibit.chart.axes) for exhibit in exhibits)
        chapters.append(_chapter(chapter, exhibits))
    return render(
        "report.html",
        results=results,
        scope=_scope(results, comparisons),
        answer=answer(comparisons),
        cautions=cautions(results),
        overall=tables.overall(comparisons),
        chapters=chapters,
        cards=cards(comparisons),
        mishaps=_mishaps(results),
        environment=environment(results),
        concurrency=max((record.environment.concurrency for record in results.records), default=1),
        version=nonlin.__version__,
    )


def _chapter(chapter: Chapter, exhibits: list[Exhibit]) -> dict[str, Any]:
    comparison = chapter.comparison
    pictures = defaultdict(list)
    for name, caption, chart in exhibits:
        pictures[name.partition("-")[0]].append(Picture(inline_svg(chart, caption), caption))
    return {
        "setting": comparison.setting,
        "answer": setting_answer(comparison),
        "tables": chapter.tables(),
        "pictures": pictures,
        "charted": bool(exhibits) or not comparison.ranked,
        "findings": layers.findings(chapter.histories),
        "sampling": _sampling(comparison),
        "recipe": _recipe(comparison),
    }


def _scope(results: Results, comparisons: list[Comparison]) -> list[str]:
    entries = (*results.records, *results.pending)
    return [
        count(len({entry.label for entry in entries}), "activation"),
        comparisons[0].setting if len(comparisons) == 1 else count(len(comparisons), "setting"),
        count(len({entry.trial.seed for entry in entries}), "seed"),
    ]


def _sampling(comparison: Comparison) -> str:
    if not comparison.ranked or math.isinf((best := comparison.ranked[0]).sampling_error):
        return ""
    examples = count(len(best.test_labels), f"{best.data.scored_on} example")
    return (
        "These intervals cover the luck of the seed only. Having just "
        f"{examples} leaves the best accuracy "
        f"uncertain by a further ±{100 * best.sampling_error:.2f} points (95%)."
    )


def _recipe(comparison: Comparison) -> str:
    trial, data = comparison.baseline.trial, comparison.data
    values = {k: v for k, v in trial.recipe if k in _ALWAYS_STATED or v != getattr(PAPER, k)}
    if comparison.baseline.tuned:
        values["lr"] = "tuned"
    values |= {"engine": trial.engine, "precision": trial.precision}
    sizes = [
        count(data.train_size, "training example"),
        count(len(data.test_labels), f"{data.scored_on} example"),
        f"{len(data.classes):,} classes",
    ]
    return f"{listed(sizes)}; {', '.join(f'{name}={value}' for name, value in values.items())}"


def _mishaps(results: Results) -> list[list[Record]]:
    """Group the failed and diverged trials that ended in the same way, failures first."""
    diverged = [record for record in results.records if record.outcome.status == "diverged"]
    alike = defaultdict(list)
    for record in (*results.failed, *diverged):
        alike[record.label, record.setting, error_line(record)].append(record)
    return list(alike.values())
