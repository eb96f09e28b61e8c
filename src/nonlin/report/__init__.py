"""A study's verdicts, tables, figures and report. Needs neither PyTorch nor the data.

Each function imports what it uses: a running study calls `write_csv` often, and should not wait
for SciPy or Matplotlib to load.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nonlin.report import rows
from nonlin.report.saving import destination, save_text
from nonlin.study import Results

if TYPE_CHECKING:
    from rich.console import Console

    from nonlin.stats import Verdict

Place = str | os.PathLike[str] | None


def write(results: Results, out: Place = None, *, all_charts: bool = False) -> Path:
    """Write report.html and the CSV files, by default in the study's folder. Return the page."""
    from nonlin.report.page import page

    write_csv(results, out)
    return save_text(destination(out, results.folder) / "report.html", page(results, all_charts))


def write_csv(results: Results, out: Place = None) -> None:
    """Write trials.csv, curves.csv and, if learning rates were searched, tuning.csv."""
    folder = destination(out, results.folder)
    trials = rows.trials(results, results.records)
    save_text(folder / "trials.csv", rows.as_csv(trials, rows.TRIAL_COLUMNS))
    save_text(folder / "curves.csv", rows.as_csv(rows.curves(results), rows.CURVE_COLUMNS))
    if results.tuning:
        save_text(folder / "tuning.csv", rows.as_csv(rows.trials(results, results.tuning)))


def export(results: Results, formats: str | Iterable[str] = "all", out: Place = None) -> list[Path]:
    """Write tables and figures, by default in the study's `export` folder. Return the files.

    The formats are "latex", "markdown", "csv", "json", "pdf", "svg" and "png".
    """
    from nonlin.report import exports

    folder = destination(out, results.folder / "export")
    return exports.export(results, exports.chosen_formats(formats), folder)


def verdicts(results: Results) -> dict[Any, "Verdict"]:
    """Return the verdicts by activation or, in a study of several settings, by (setting, name)."""
    from nonlin.report.comparison import compare

    comparisons = compare(results)
    return {
        contender.label if len(comparisons) == 1 else (each.setting, contender.label): verdict
        for each in comparisons
        for contender, verdict in each.judged
    }


def to_dataframe(results: Results) -> Any:
    """Return a pandas DataFrame with the rows and columns of trials.csv."""
    import pandas

    trials = list(rows.trials(results, results.records))
    frame = pandas.DataFrame(trials, columns=list(trials[0] if trials else rows.TRIAL_COLUMNS))
    return frame.astype(dict.fromkeys(rows.NUMERIC_COLUMNS, float))


def notebook_html(results: Results) -> str:
    """Return the answer and the main tables as HTML that can stand inside another page."""
    from nonlin.report.overview import notebook_html

    return notebook_html(results)


def print_summary(results: Results, console: "Console | None" = None) -> None:
    """Print the ranked table, the verdicts and the answer."""
    from rich import get_console

    from nonlin.report.terminal import print_summary

    print_summary(results, console or get_console())
