"""report.html: one file that needs no network and no script."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from markupsafe import Markup

from nonlin import __version__
from nonlin.reference.charts import chart_style, inline_svg
from nonlin.report import causes, classes, search, sweeps, tables
from nonlin.report.analysis import Analysis, analyse
from nonlin.report.answer import answer, cautions, environment, setting_answer
from nonlin.report.chapter import Chapter
from nonlin.report.figures.common import Exhibit, Looks, looks_for
from nonlin.report.figures.front import front_chart
from nonlin.report.figures.sweeps import sweep_charts
from nonlin.report.functions import cards
from nonlin.report.markup import render
from nonlin.report.names import as_printed
from nonlin.report.saving import is_stored
from nonlin.report.wording import Spread, count, listed
from nonlin.study import Recipe, Record, StoredStudy

# Charts take most of a report's time, so further settings get none once this many panels are drawn.
_MOST_PANELS = 100
_PANELS_A_CHART = 3  # A chart with fewer costs as much.
_MOST_SWEEPS = 12
_ALWAYS_STATED = ("epochs", "batch_size", "optimizer", "lr")


class Figure(NamedTuple):
    name: str
    svg: Markup
    caption: str
    choices: list[tuple[str, str]]
    """The name and colour of each series that a reader can pick out."""


@chart_style()
def page(typed: StoredStudy, all_charts: bool, spread: Spread) -> str:
    study = as_printed(typed)
    analyses = analyse(study, spread)
    looks = looks_for(analyses)
    chapters, panels = [], 0
    for analysis in analyses:
        chapter = Chapter(analysis)
        charted = all_charts or panels < _MOST_PANELS
        exhibits = list(chapter.exhibits(looks)) if charted else []
        panels += sum(max(len(exhibit.chart.axes), _PANELS_A_CHART) for exhibit in exhibits)
        chapters.append(_chapter(chapter, _figures(exhibits, looks)) | {"charted": charted})
    swept = sweeps.sweeps(analyses)
    charted_sweeps = swept if all_charts else swept[:_MOST_SWEEPS]
    return render(
        "report.html",
        labels=study.labels,
        scope=_scope(study, analyses),
        answer=answer(analyses),
        cautions=cautions(study),
        overall=tables.overall(analyses),
        sweep_tables=sweeps.all_tables(swept),
        sweep_figures=_figures(sweep_charts(charted_sweeps, looks), looks),
        search_tables=search.tables(analyses),
        search_figures=_figures(front_chart(analyses), looks),
        chapters=chapters,
        cards=cards(analyses),
        mishaps=_mishaps(study),
        commands=_commands(typed, spread),
        environment=environment(study),
        concurrency=max((record.environment.concurrency for record in study.records), default=1),
        paired_streams=all(analysis.trained_by_nonlin for analysis in analyses),
        version=__version__,
    )


def _figures(exhibits: Iterable[Exhibit], looks: Looks) -> list[Figure]:
    return [
        Figure(name, inline_svg(chart, caption), caption, [(x, looks[x].colour) for x in series])
        for name, caption, chart, series in exhibits
    ]


def _chapter(chapter: Chapter, figures: list[Figure]) -> dict[str, Any]:
    analysis = chapter.analysis
    found = chapter.tables()
    # A numbered table or figure, such as "verdicts-2", goes with the first of its kind.
    by_kind: dict[str, dict[str, list[Any]]] = {x: defaultdict(list) for x in ("tables", "figures")}
    for group, items in (("tables", found), ("figures", figures)):
        for item in items:
            by_kind[group][item.name.partition("-")[0]].append(item)
    extra = {table.name for table in analysis.extra_tables()}
    return {
        **by_kind,
        "extra_tables": [table for table in found if table.name in extra],
        "setting": analysis.setting,
        "metric": analysis.metric,
        "answer": setting_answer(analysis),
        "findings": [
            *causes.collapses(analysis),
            *causes.findings(analysis, chapter.histories)[:5],
        ],
        "sampling": analysis.classes.sampling_sentence() if analysis.classes else "",
        "recipe": _recipe(analysis),
    }


def _scope(study: StoredStudy, analyses: list[Analysis]) -> list[str]:
    entries = (*study.records, *study.pending)
    runs = {len(c.runs) + c.failed + c.pending for x in analyses for c in x.comparison.contenders}
    seeds = count(max(runs, default=0), "seed")
    return [
        count(len({entry.label for entry in entries}), "activation"),
        analyses[0].setting if len(analyses) == 1 else count(len(analyses), "setting"),
        f"{min(runs)} to {seeds}" if len(runs) > 1 else seeds,
    ]


def _recipe(analysis: Analysis) -> str:
    entry, data = analysis.comparison.baseline.entry, analysis.comparison.data
    trial, usual = entry.trial, Recipe().in_use()
    values = {
        name: "tuned" if name in entry.tuned else value
        for name, value in trial.settings.items()
        if name in (*_ALWAYS_STATED, *entry.tuned, *trial.arguments) or value != usual[name]
    }
    if trial.recipe:
        values |= {"engine": trial.engine, "precision": trial.precision}
    sizes = [count(data.train_size, "training example")] if data.train_size else []
    settings = ", ".join(f"{name}={value}" for name, value in values.items() if value is not None)
    return "; ".join(filter(None, [listed([*sizes, *classes.sizes(data)]), settings]))


def _commands(study: StoredStudy, spread: Spread) -> dict[str, str]:
    """Return commands that work as they are shown, each under the words that introduce it."""
    command = study.command
    if not is_stored(study):
        return {"This report was made by:": command} if command else {}
    fresh = f"{command} --fresh"
    if not command.startswith("nonlin "):
        opening = command.removesuffix(")")
        fresh = f"{opening}{'' if opening.endswith('(') else ', '}fresh=True)"
    options = [f"--baseline={baseline}" for baseline in study.baselines]
    options += [] if study.margin is None else [f"--margin={study.margin:g}"]
    options += ["--spread=std"] if spread == "std" else []
    export = ["nonlin", "report", str(study.folder.absolute()), *options, "--export", "all"]
    return {
        "This runs only what the study lacks, such as seeds or activations that you add:": command,
        "This trains every trial again:": fresh,
        "This writes every table and figure as a file:": shlex.join(export),
    }


def _mishaps(study: StoredStudy) -> list[list[Record]]:
    """Group the failed and diverged trials that ended in the same way, failures first."""
    diverged = [record for record in study.records if record.outcome.status == "diverged"]
    alike = defaultdict(list)
    for record in (*study.failed, *diverged):
        alike[record.label, record.setting, record.outcome.error_line].append(record)
    return list(alike.values())
