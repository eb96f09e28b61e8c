"""A study's tables, numbers and figures as separate files."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from nonlin.errors import NonlinError, suggest
from nonlin.reference.charts import chart_style, save
from nonlin.report import rows, summary, tables
from nonlin.report.answer import answer, cautions
from nonlin.report.chapter import Chapter
from nonlin.report.comparison import Comparison, compare
from nonlin.report.figures.common import Exhibit
from nonlin.report.figures.shapes import shapes
from nonlin.report.saving import save_text
from nonlin.report.table import Table
from nonlin.study import Results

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
def export(results: Results, formats: set[str], folder: Path) -> list[Path]:
    comparisons = compare(results)
    overall = tables.overall(comparisons)
    written = list(_tables([overall] if overall.rows else [], formats, folder, ""))
    if "csv" in formats:
        written += _numbers(results, comparisons, folder)
    if "json" in formats:
        written.append(save_text(folder / "results.json", _as_json(results, comparisons)))
    written += _figures(shapes(comparisons), formats, folder)
    for number, comparison in enumerate(comparisons, start=1):
        slug = _slug(number, comparison.setting) if len(comparisons) > 1 else ""
        chapter = Chapter(results, comparison)
        written += _tables(chapter.tables().values(), formats, folder / slug, slug)
        if "csv" in formats and comparison.ranked:
            predictions = rows.as_csv(summary.predictions(comparison))
            written.append(save_text(folder / slug / "predictions.csv", predictions))
        written += _figures(chapter.exhibits(), formats, folder / slug)
    return written


def _slug(number: int, setting: str) -> str:
    return "-".join([str(number), *re.findall(r"[a-z0-9]+", setting.lower())])[:60]


def _tables(found: Iterable[Table], formats: set[str], folder: Path, slug: str) -> Iterator[Path]:
    for table in found:
        if "latex" in formats:
            label = f"{slug}-{table.name}" if slug else table.name
            yield save_text(folder / f"{table.name}.tex", table.latex(label))
        if "markdown" in formats:
            yield save_text(folder / f"{table.name}.md", table.markdown())


def _figures(exhibits: Iterator[Exhibit], formats: set[str], folder: Path) -> Iterator[Path]:
    kinds = [kind for kind in _PICTURES if kind in formats]
    for exhibit in exhibits if kinds else ():
        for kind in kinds:
            save(exhibit.chart, path := folder / f"{exhibit.name}.{kind}")
            yield path


def _numbers(results: Results, comparisons: list[Comparison], folder: Path) -> Iterator[Path]:
    sheets = {
        "summary": summary.activations(comparisons),
        "classes": summary.classes(comparisons),
        "trials": rows.trials(results, results.records),
        "curves": rows.curves(results),
        "diagnostics": rows.diagnostics(results),
    }
    for name, sheet in sheets.items():
        if table := list(sheet):
            yield save_text(folder / f"{name}.csv", rows.as_csv(table))


def _as_json(results: Results, comparisons: list[Comparison]) -> str:
    content = {
        "answer": " ".join(answer(comparisons)),
        "cautions": cautions(results),
        "command": results.command,
        "summary": list(summary.activations(comparisons)),
        "classes": list(summary.classes(comparisons)),
        "trials": list(rows.trials(results, results.records)),
        "tuning": list(rows.trials(results, results.tuning)),
        "curves": list(rows.curves(results)),
    }
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"
