"""What `bench` returns, with what a user can do with it."""

import hashlib
import io
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rich import get_console
from rich.console import Console

from nonlin.files import user_path
from nonlin.leaderboard import wording as words
from nonlin.leaderboard.board import Board, Placing
from nonlin.leaderboard.parts import VERSION
from nonlin.report import saving
from nonlin.report.markup import render
from nonlin.report.names import activation_name
from nonlin.report.rows import Row, as_csv
from nonlin.report.table import Table
from nonlin.report.terminal import print_findings
from nonlin.stats import Verdict
from nonlin.study.folder import check_writable
from nonlin.suite import sentences, tables
from nonlin.suite.rows import row
from nonlin.suite.sentences import Naming
from nonlin.version import __version__

if TYPE_CHECKING:
    from nonlin.reference.charts import Chart
    from nonlin.report.figures.common import Exhibit

USUAL_FOLDER = Path("runs/bench")


class _Findings(ABC):
    """What a scorecard and the leaderboard share: printing, the page and the exports.

    Matplotlib is imported only for the figure, which a terminal does without.
    """

    _name: ClassVar[str]
    _command = ""

    def __init__(
        self, boards: list[Board], placings: Sequence[Placing], folder: Path, notes: Sequence[str]
    ) -> None:
        self._boards, self.folder, self._notes = boards, folder, notes
        self.placings = {(placing.part, placing.label): placing for placing in placings}
        """By part and label: the score, the rank and each seed's run."""

    @abstractmethod
    def _tables(self) -> list[Table]: ...

    @abstractmethod
    def _brief_tables(self) -> list[Table]: ...

    @abstractmethod
    def _answer(self, name: Naming) -> list[str]: ...

    @abstractmethod
    def _rows(self) -> list[Row]: ...

    def _cautions(self, name: Naming) -> list[str]:
        own = (text for p in self._highlighted() for text in words.trouble(p, name(p.label)))
        return [*own, *self._notes]

    def _highlighted(self) -> list[Placing]:
        return []

    def print(self, console: Console | None = None) -> None:
        print_findings(
            self._brief_tables(), self._answer(str), self._cautions(str), console or get_console()
        )

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with a row for each activation on each part."""
        import pandas

        return pandas.DataFrame(self._rows())

    @property
    def figure(self) -> "Chart":
        return self._exhibit.chart

    @property
    def page(self) -> Path:
        return self.folder / f"{self._name}.html"

    def write(self) -> Path:
        """Write the page and the CSV file in the folder, and return the page."""
        self._save({self.page.name: self._page(), f"{self._name}.csv": as_csv(self._rows())}, None)
        return self.page

    def export(
        self, formats: str | Iterable[str] = "all", out: str | os.PathLike[str] | None = None
    ) -> list[Path]:
        """Write "latex", "markdown", "csv", "json", "pdf", "svg" or "png". Return the files."""
        from nonlin.report.exports import chosen_formats, figure_files, table_files

        chosen = chosen_formats(formats)
        files = dict(table_files(map(self._with_cautions, self._tables()), chosen, ""))
        files.update(figure_files(iter([self._exhibit]), chosen, ""))
        if "csv" in chosen:
            files[f"{self._name}.csv"] = as_csv(self._rows())
        if "json" in chosen:
            said = {"answer": " ".join(self._answer(str)), "cautions": self._cautions(str)}
            content = {"suite": VERSION, **said, "rows": self._rows()}
            files[f"{self._name}.json"] = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
        return self._save(files, out)

    @classmethod
    def check_place(cls, folder: Path) -> None:
        check_writable(folder)
        saving.check_listed(cls._listing(folder), [f"{cls._name}.html", f"{cls._name}.csv"])

    @classmethod
    def _listing(cls, folder: Path) -> Path:
        return folder / f".nonlin-{cls._name}.json"

    def _save(
        self, files: dict[str, str | bytes], out: str | os.PathLike[str] | None
    ) -> list[Path]:
        stamp = hashlib.sha256(repr(self._rows()).encode()).hexdigest()
        folder = self.folder if out is None else user_path(out)
        return saving.save_listed(self._listing(folder), files, stamp)

    def _with_cautions(self, table: Table) -> Table:
        """An exported table is read without the page, so its note carries the cautions."""
        return replace(table, note=" ".join([table.note, *self._cautions(activation_name)]))

    @cached_property
    def _exhibit(self) -> "Exhibit":
        from nonlin.suite.figure import exhibit

        return exhibit(self._name, self._boards, self._highlighted())

    def _shown(self) -> dict[str, Any]:
        from nonlin.reference.charts import inline_svg

        return {
            "answer": self._answer(activation_name),
            "cautions": self._cautions(activation_name),
            "tables": self._tables(),
            "chart": inline_svg(self.figure, self._exhibit.caption),
        }

    def _page(self) -> str:
        return render(
            "scorecard.html",
            **self._shown(),
            name=self._name,
            caption=self._exhibit.caption,
            labels=[activation_name(placing.label) for placing in self._highlighted()],
            boards=self._boards,
            origin=words.origin(self._boards),
            command=self._command,
            version=__version__,
        )

    def _repr_html_(self) -> str:
        return render("summary.html", **self._shown(), folder=self._highlighted() and self.folder)

    def __repr__(self) -> str:
        text = io.StringIO()
        self.print(Console(file=text, width=100, force_jupyter=False, force_terminal=False))
        return text.getvalue().strip("\n")


class Scorecard(_Findings):
    """Activations on the suite, each set against the known functions."""

    _name = "scorecard"

    def __init__(
        self,
        boards: list[Board],
        placings: Sequence[Placing],
        folder: Path,
        command: str,
        notes: Sequence[str],
    ) -> None:
        super().__init__(boards, placings, folder, notes)
        self._command = command

    @property
    def verdicts(self) -> dict[tuple[str, str], Verdict]:
        """Against the usual choice, by part and label."""
        return {key: p.against_usual for key, p in self.placings.items() if p.against_usual}

    @property
    def verdicts_against_best(self) -> dict[tuple[str, str], Verdict]:
        return {key: p.against_best for key, p in self.placings.items() if p.against_best}

    @property
    def failed(self) -> list[Placing]:
        """Those with a trial that ended in an error."""
        return [placing for placing in self.placings.values() if placing.error]

    def _highlighted(self) -> list[Placing]:
        return list(self.placings.values())

    def _tables(self) -> list[Table]:
        return [tables.scorecard(self._highlighted(), activation_name)]

    def _brief_tables(self) -> list[Table]:
        return tables.brief_scorecards(self._highlighted())

    def _answer(self, name: Naming) -> list[str]:
        return sentences.answer(self._highlighted(), name)

    def _rows(self) -> list[Row]:
        return [row(placing, with_verdicts=True) for placing in self.placings.values()]


class Leaderboard(_Findings):
    """The known functions' stored results."""

    _name = "leaderboard"

    def __init__(self, boards: list[Board], folder: Path) -> None:
        super().__init__(boards, [one for board in boards for one in board.in_order], folder, ())

    def _tables(self) -> list[Table]:
        parts = (tables.part_ranking(board, activation_name) for board in self._boards)
        return [tables.leaderboard(self._boards, activation_name), *parts]

    def _brief_tables(self) -> list[Table]:
        if len(self._boards) == 1:
            return [tables.part_ranking(self._boards[0], str)]
        return [tables.leaderboard(self._boards, str)]

    def _answer(self, name: Naming) -> list[str]:
        advice = "Close ranks may be luck. For a function's verdicts, run nonlin bench FUNCTION."
        return [*sentences.baselines(self._boards, name), advice]

    def _rows(self) -> list[Row]:
        return [row(placing, with_verdicts=False) for placing in self.placings.values()]
