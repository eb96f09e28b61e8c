"""A study's verdicts, tables, figures and report. Needs neither PyTorch nor the data.

Each function imports what it uses: a running study calls `write_csv` often, and should not wait
for Matplotlib to load.
"""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nonlin.report import rows, saving
from nonlin.report.analysis import ReportedStudy
from nonlin.report.wording import Spread
from nonlin.stats import Verdict
from nonlin.study import StoredStudy
from nonlin.study.comparison import compare

if TYPE_CHECKING:
    from rich.console import Console

__all__ = [
    "ReportedStudy",
    "export",
    "notebook_html",
    "print_summary",
    "to_dataframe",
    "verdicts",
    "write",
    "write_csv",
]

Place = str | os.PathLike[str] | None


def write(
    study: StoredStudy, out: Place = None, *, all_charts: bool = False, spread: Spread = "interval"
) -> Path:
    """Write report.html and the CSV files, by default in the study's folder. Return the page.

    Exports of an earlier report are removed. With `spread="std"`, tables give standard deviations.
    """
    from nonlin.report.page import page

    files = {"report.html": page(study, all_charts, spread), **rows.csv_files(study)}
    folder = saving.destination(out, study.folder)
    written = saving.save(study, folder, files)
    saving.remove_stale(study, folder / "export")
    return written[0]


def write_csv(study: StoredStudy, out: Place = None) -> None:
    """Write trials.csv, curves.csv and, if any setting was tuned, tuning.csv."""
    saving.save(study, saving.destination(out, study.folder), rows.csv_files(study))


def export(
    study: StoredStudy,
    formats: str | Iterable[str] = "all",
    out: Place = None,
    *,
    spread: Spread = "interval",
) -> list[Path]:
    """Write tables and figures, by default in the study's `export` folder. Return the files.

    The formats are "latex", "markdown", "csv", "json", "pdf", "svg" and "png".
    """
    from nonlin.report import exports

    files = exports.files(study, exports.chosen_formats(formats), spread)
    return saving.save(study, saving.destination(out, study.folder / "export"), files)


def verdicts(study: StoredStudy, baseline: str | None = None) -> dict[Any, Verdict]:
    """Return the verdicts by activation or, in a study of several settings, by (setting, name).

    They are against the first baseline, unless another activation is named.
    """
    comparisons = compare(study)
    if baseline is not None:
        named = compare(replace(study, baselines=(baseline,)))
        wanted = [each.baseline.label for each in named]
        # One of the study's own baselines keeps the correction for all its comparisons.
        if not all(label in each.verdicts for label, each in zip(wanted, comparisons, strict=True)):
            comparisons = named
    else:
        wanted = [each.baseline.label for each in comparisons]
    return {
        label if len(comparisons) == 1 else (each.setting, label): verdict
        for each, against in zip(comparisons, wanted, strict=True)
        for label, verdict in each.verdicts[against].items()
    }


def to_dataframe(study: StoredStudy) -> Any:
    """Return a pandas DataFrame with the rows and columns of trials.csv."""
    import pandas

    trials = rows.trials(study, study.records)
    frame = pandas.DataFrame(trials, columns=list(trials[0] if trials else rows.blank_trial(study)))
    return frame.astype(dict.fromkeys(rows.measure_columns(study), float))


def notebook_html(study: StoredStudy) -> str:
    """Return the answer and the main tables as HTML that can stand inside another page."""
    from nonlin.report.overview import notebook_html

    return notebook_html(study)


def print_summary(
    study: StoredStudy, console: "Console | None" = None, *, spread: Spread = "interval"
) -> None:
    """Print the ranked table, the verdicts and the answer."""
    from rich import get_console

    from nonlin.report.terminal import print_summary

    print_summary(study, console or get_console(), spread)
