"""Scores against a value that a study varies: a setting, or an activation's own parameter."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nonlin.report import summary, tables, wording
from nonlin.report.analysis import Analysis
from nonlin.report.rows import Row
from nonlin.report.table import ACTIVATION, Column, Table
from nonlin.report.wording import in_sentence, setting_title, setting_value
from nonlin.study.comparison import Contender
from nonlin.study.trial import call_text

_MOST_COLUMNS = 8


class Point(NamedTuple):
    value: Any
    contender: Contender


@dataclass(frozen=True)
class Sweep:
    name: str
    """Of what varies."""
    context: str
    """What stays the same."""
    analysis: Analysis
    """One of the settings that it spans, for their metric."""
    lines: dict[str, list[Point]]
    """By the label of an activation, or of a family of them."""
    is_parameter: bool = False
    references: list[Contender] = field(default_factory=list)
    """The baselines, where they do not have the parameter."""

    @property
    def values(self) -> list[Any]:
        """Numbers in rising order, and anything else in the order in which it was given."""
        found = {repr(p.value): p.value for points in self.lines.values() for p in points}
        given = list(found.values())
        return sorted(given) if all(map(is_number, given)) else given

    @property
    def axis_title(self) -> str:
        return self.name if self.is_parameter else setting_title(self.name)

    @property
    def title(self) -> str:
        return f"{self.analysis.metric.title} against {in_sentence(self.axis_title)}"


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def sweeps(analyses: list[Analysis]) -> list[Sweep]:
    alike = defaultdict(list)
    for analysis in analyses:
        trial = analysis.comparison.baseline.trial
        alike[trial.model, trial.data].append(analysis)
    found = [sweep for group in alike.values() for sweep in _over_settings(group)]
    found += [sweep for analysis in analyses for sweep in _over_parameters(analysis)]
    return [sweep for sweep in found if len(sweep.values) > 1]


def _over_settings(analyses: list[Analysis]) -> Iterator[Sweep]:
    entries = {analysis: analysis.comparison.baseline.entry for analysis in analyses}
    varied = {analysis: entry.varied for analysis, entry in entries.items()}
    names = list(varied[analyses[0]])

    def follows(other: str, name: str) -> bool:
        """Tell whether one setting only changes with another, as a rate does with the optimiser."""
        pairs = {(repr(values.get(name)), repr(values.get(other))) for values in varied.values()}
        return len(pairs) == len(dict(pairs))

    for index, name in enumerate(names):
        is_setting = any(name in entry.trial.settings for entry in entries.values())
        if not is_setting or any(follows(x, name) and follows(name, x) for x in names[:index]):
            continue
        fixed = [other for other in names if not follows(other, name)]
        groups = defaultdict(list)
        for analysis, values in varied.items():
            groups[tuple(f"{x}={setting_value(values.get(x))}" for x in fixed)].append(analysis)
        for conditions, members in groups.items():
            lines = defaultdict(list)
            for analysis in members:
                for contender in analysis.comparison.contenders:
                    if contender.scores:
                        lines[contender.label].append(Point(varied[analysis].get(name), contender))
            trial = entries[members[0]].trial
            shared = {x: value for x, value in trial.arguments.items() if x not in names}
            model = call_text(trial.model, shared if trial.recipe else {})
            subject = " on ".join(filter(None, [model, trial.data]))
            yield Sweep(name, ", ".join([subject, *conditions]), members[0], dict(lines))


def _over_parameters(analysis: Analysis) -> Iterator[Sweep]:
    by_parameter: dict[str, dict[str, list[Point]]] = defaultdict(lambda: defaultdict(list))
    for contender in analysis.comparison.contenders:
        swept = contender.entry.swept if contender.scores else {}
        for name, value in swept.items():
            others = [f"{x}={setting_value(fixed)}" for x, fixed in swept.items() if x != name]
            line = ", ".join([contender.entry.family, *others])
            by_parameter[name][line].append(Point(value, contender))
    for name, lines in by_parameter.items():
        baselines = analysis.comparison.baselines
        references = [c for c in baselines if c.scores and name not in c.entry.swept]
        yield Sweep(name, analysis.setting, analysis, dict(lines), True, references)


def table(sweep: Sweep, name: str, brief: bool = False) -> Table:
    """Give a column to each value or, if they are many, a row."""
    analysis, values = sweep.analysis, sweep.values
    spread = None if brief else analysis.spread
    by_value = [{repr(p.value): p.contender.scores for p in line} for line in sweep.lines.values()]
    scores = [[line.get(repr(value), {}).values() for line in by_value] for value in values]
    if sweep.is_parameter:  # They all ran in one setting, so only one of them is the best.
        flat = iter(tables.means([own for row in scores for own in row], analysis.metric, spread))
        texts = [[next(flat) for _ in row] for row in scores]
    else:
        texts = [tables.means(row, analysis.metric, spread) for row in scores]
    shown = [setting_value(value) for value in values]
    if len(values) > max(_MOST_COLUMNS, len(sweep.lines)):
        columns = [Column(sweep.axis_title, "name"), *map(Column, sweep.lines)]
        rows = [[value, *row] for value, row in zip(shown, texts, strict=True)]
    else:
        columns = [ACTIVATION, *(Column(f"{sweep.name}={value}") for value in shown)]
        rows = [[label, *row] for label, *row in zip(sweep.lines, *texts, strict=True)]
    title = f"{sweep.title} for {sweep.context}"
    return Table(name, title, tables.mean_note(analysis, spread), columns, rows)


def all_tables(found: list[Sweep], brief: bool = False) -> list[Table]:
    return [
        table(sweep, wording.numbered("sweep", number), brief)
        for number, sweep in enumerate(found, start=1)
    ]


def rows(found: list[Sweep]) -> Iterator[Row]:
    for sweep in found:
        for label, points in sweep.lines.items():
            for value, contender in points:
                yield {
                    "activation": label,
                    "context": sweep.context,
                    "varied": sweep.name,
                    "value": value,
                    "seeds": len(contender.scores),
                    **summary.averaged(contender.scores.values(), sweep.analysis.metric),
                }
