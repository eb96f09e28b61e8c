"""What tuning tried for each activation, and what it chose."""

import math
from collections import defaultdict
from dataclasses import dataclass

from nonlin.report import wording
from nonlin.report.analysis import Analysis
from nonlin.report.table import ACTIVATION, Column, Table
from nonlin.report.wording import NOTHING, in_sentence, setting_title
from nonlin.stats import Metric
from nonlin.study.comparison import Contender


@dataclass(frozen=True)
class Tuning:
    contender: Contender
    metric: Metric
    scores: dict[tuple[float, ...], float]
    """The mean validation score at each point that was tried; NaN if a run there did not end."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.contender.entry.tuned

    @property
    def chosen(self) -> dict[str, float]:
        """Empty until a judged trial has run with the choice."""
        if not (self.contender.runs or self.contender.failed):
            return {}
        return {name: self.contender.trial.settings[name] for name in self.names}

    def profile(self, name: str) -> dict[float, float]:
        """Return the best score at each value of one setting, whatever the others were."""
        by_value = defaultdict(list)
        for point, score in self.scores.items():
            by_value[point[self.names.index(name)]].append(score)
        return {value: min(by_value[value], key=self.metric.badness) for value in sorted(by_value)}

    def edges(self) -> list[str]:
        """Name each chosen value that is the lowest or the highest tried."""
        found = []
        for name, value in self.chosen.items():
            tried = self.profile(name)
            if len(tried) > 1 and value in (min(tried), max(tried)):
                end = "lowest" if value == min(tried) else "highest"
                found.append(f"the {end} {in_sentence(setting_title(name))} tried")
        return found


def tunings(analysis: Analysis) -> list[Tuning]:
    """Return the tuning of each activation that had one, best first."""
    metric = analysis.metric
    by_label = defaultdict(list)
    for record in analysis.study.tuning:
        if record.setting == analysis.setting:
            by_label[record.label].append(record)
    found = []
    for contender in dict.fromkeys([*analysis.ranked, *analysis.comparison.contenders]):
        tried = defaultdict(list)
        for record in by_label[contender.label] if contender.entry.tuned else ():
            point = tuple(record.trial.settings[name] for name in contender.entry.tuned)
            tried[point].append(record.outcome.scores.get(f"val_{metric.name}", math.nan))
        if tried:
            means = {point: sum(scores) / len(scores) for point, scores in tried.items()}
            found.append(Tuning(contender, metric, means))
    return found


def table(analyses: list[Analysis]) -> Table:
    """Tabulate the choices. It has no rows if nothing was tuned."""
    found = [(analysis, tuning) for analysis in analyses for tuning in tunings(analysis)]
    cells = {
        ACTIVATION: [tuning.contender.label for _, tuning in found],
        Column("Setting", "text"): [analysis.setting for analysis, _ in found if analyses[1:]],
    }
    for name in dict.fromkeys(name for _, tuning in found for name in tuning.names):
        cells[Column(setting_title(name))] = [
            wording.significant(tuning.chosen.get(name, math.nan)) for _, tuning in found
        ]
    cells[Column("Validation score")] = [_score_at_choice(tuning) for _, tuning in found]
    cells[Column("Tried")] = [str(len(tuning.scores)) for _, tuning in found]
    edges = [" and ".join(tuning.edges()) for _, tuning in found]
    cells[Column("At the edge", "text")] = edges
    note = "Validation scores alone chose these, within the same budget for every activation."
    if any(edges):
        note += " Beyond an edge there may be a better value, which tuning did not reach."
    title = f"Tuned settings for {analyses[0].setting}" if len(analyses) == 1 else "Tuned settings"
    return Table.of("tuning", title, note, cells)


def _score_at_choice(tuning: Tuning) -> str:
    score = tuning.scores.get(tuple(tuning.chosen.values()), math.nan)
    return NOTHING if math.isnan(score) else wording.score(score, tuning.metric)
