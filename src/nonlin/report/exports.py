"""A study's tables, numbers and figures as separate files."""

import json
import re
from collections.abc import Iterable, Iterator

from nonlin.errors import NonlinError, suggest
from nonlin.reference.charts import chart_style, render
from nonlin.report import rows, search, summary, sweeps, tables
from nonlin.report.analysis import Analysis, analyse
from nonlin.report.answer import answer, cautions
from nonlin.report.chapter import Chapter
from nonlin.report.figures.common import Exhibit, looks_for
from nonlin.report.figures.front import front_chart
from nonlin.report.figures.shapes import shapes
from nonlin.report.figures.sweeps import sweep_charts
from nonlin.report.names import as_printed
from nonlin.report.table import Table
from nonlin.report.wording import Spread
from nonlin.study import StoredStudy

Files = Iterator[tuple[str, str | bytes]]

_PICTURES = ("pdf", "svg", "png")
FORMATS = ("latex", "markdown", "csv", "json", *_PICTURES)
_OTHER_NAMES = {"all": FORMATS, "tex": ("latex",), "md": ("markdown",)}


def chosen_formats(asked: str | Iterable[str]) -> set[str]:
    """Read formats as users type them: "latex,pdf", ["TeX", ".png"], "all"."""
    text = asked if isinstance(asked, str) else " ".join(asked)
    chosen: set[str] = set()
    for word in re.findall(r"[^\s,.]+", text.lower()) or [text]:
        if word not in (*FORMATS, *_OTHER_NAMES):
            raise NonlinError(
                f"Cannot export as {word!r}.{suggest(word, FORMATS)} "
                f"The formats are {', '.join(FORMATS)} and all."
            )
        chosen.update(_OTHER_NAMES.get(word, [word]))
    return chosen


@chart_style()
def files(study: StoredStudy, formats: set[str], spread: Spread) -> dict[str, str | bytes]:
    """Return each file's content by its name. With several settings, each has a folder."""
    # Programs read the numbers, by the names that were typed. People read all the rest.
    typed, printed = analyse(study), analyse(as_printed(study), spread)
    looks, swept = looks_for(printed), sweeps.sweeps(printed)
    found = dict(table_files([tables.overall(printed), *sweeps.all_tables(swept)], formats, ""))
    found.update(_numbers(study, typed, formats))
    found.update(figure_files(shapes(printed, looks), formats, ""))
    found.update(figure_files(sweep_charts(swept, looks), formats, ""))
    found.update(table_files(search.tables(printed), formats, ""))
    found.update(figure_files(front_chart(printed), formats, ""))
    for number, (analysis, shown) in enumerate(zip(typed, printed, strict=True), start=1):
        folder = f"{_slug(number, analysis.setting)}/" if typed[1:] else ""
        chapter = Chapter(shown)
        found.update(table_files(chapter.tables(), formats, folder))
        if "csv" in formats and analysis.classes:
            found[f"{folder}predictions.csv"] = rows.as_csv(analysis.classes.prediction_rows())
        found.update(figure_files(chapter.exhibits(looks), formats, folder))
    return found


def _slug(number: int, setting: str) -> str:
    return "-".join([str(number), *re.findall(r"[a-z0-9]+", setting.lower())])[:60]


def table_files(found: Iterable[Table], formats: set[str], folder: str) -> Files:
    for table in found:
        name = folder + table.name
        if "latex" in formats and table.rows:
            yield f"{name}.tex", table.latex(name.replace("/", "-"))
        if "markdown" in formats and table.rows:
            yield f"{name}.md", table.markdown()


def figure_files(exhibits: Iterator[Exhibit], formats: set[str], folder: str) -> Files:
    kinds = [kind for kind in _PICTURES if kind in formats]
    for exhibit in exhibits if kinds else ():
        for kind in kinds:
            yield f"{folder}{exhibit.name}.{kind}", render(exhibit.chart, kind)


def _numbers(study: StoredStudy, analyses: list[Analysis], formats: set[str]) -> Files:
    if not formats & {"csv", "json"}:
        return
    sheets = {
        "summary": summary.activations(analyses),
        "classes": [row for each in analyses if each.classes for row in each.classes.class_rows()],
        "trials": rows.trials(study, study.records),
        "tuning": rows.trials(study, study.tuning),
        "curves": rows.curves(study),
        "sweeps": list(sweeps.rows(sweeps.sweeps(analyses))),
        "learned": list(rows.learned(study)),
    }
    if study.search:
        sheets["candidates"] = search.rows(study)
    if "json" in formats:
        words = {"answer": " ".join(answer(analyses)), "cautions": cautions(study)}
        content = words | {"command": study.command, **sheets}
        yield "results.json", json.dumps(content, indent=1, ensure_ascii=False) + "\n"
    if "csv" in formats:
        sheets["diagnostics"] = list(rows.diagnostics(study))
        yield from ((f"{name}.csv", rows.as_csv(sheet)) for name, sheet in sheets.items() if sheet)
