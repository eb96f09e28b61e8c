"""What a search for formulas tried, and what came of it: sentences, a table and rows."""

import math
from collections.abc import Sequence
from typing import Any

from nonlin.report import wording
from nonlin.report.analysis import Analysis
from nonlin.report.table import Column, Table
from nonlin.report.wording import NOTHING, count, listed, with_unit
from nonlin.stats import Metric
from nonlin.study import StoredStudy
from nonlin.study.finalists import finalists, winners
from nonlin.study.search_log import SearchLog, Tried


def front(tried: Sequence[Tried], metric: Metric) -> list[Tried]:
    """Return those whose first run scored better than that of every simpler one, simplest first."""
    scored = [(one, metric.badness(s)) for one in tried if (s := one.scores[0]) is not None]
    found, best = [], math.inf
    for one, badness in sorted(scored, key=lambda pair: (pair[0].size, pair[1])):
        if badness < best:
            found.append(one)
            best = badness
    return found


def outcome(analysis: Analysis) -> list[str]:
    """Say whether a formula won, and how many were tried. Empty if the study is no search."""
    study, comparison = analysis.study, analysis.comparison
    if not (log := study.search):
        return []
    baselines = [baseline.label for baseline in comparison.baselines]
    rivals = f"{('', 'both ', 'all of ')[min(len(baselines), 3) - 1]}{listed(baselines)}"
    effort = f"{count(len(log.tried), 'candidate')} in {count(log.trials, 'trial')}"
    if study.pending:
        return [f"The search is unfinished. It has tried {effort}."]
    if won := winners(study, comparison):
        first = f"The search found {won[0].label}, which is better than {rivals}."
    else:
        first = f"The search found no formula that is shown to be better than {rivals}."
    judged = count(len(finalists(study, comparison)), "finalist")
    sentences = [first, f"It tried {effort} on validation data, and judged {judged} on new seeds."]
    if log.judging > 1:
        earlier = count(log.judging - 1, "time")
        sentences.append(
            f"Finalists were judged {earlier} before in this folder, so the verdicts are stricter."
        )
    if broken := [one for one in log.tried if None in one.scores]:
        sentences.append(f"{count(len(broken), 'candidate')} diverged or failed.")
    return sentences


def first_run(log: SearchLog) -> str:
    return "Short run" if log.short < 1 else "First run"


def metric_of(analysis: Analysis, log: SearchLog) -> Metric:
    scores = [score for one in log.tried for score in one.scores if score is not None]
    return wording.with_decimals(analysis.comparison.data.metric.fitted_to(scores), scores)


def tables(analyses: list[Analysis]) -> list[Table]:
    """Tabulate the front, and any finalists that are not on it."""
    if not (analyses and (log := analyses[0].study.search)):
        return []
    metric = metric_of(analyses[0], log)
    on_front, judged = front(log.tried, metric), log.finalists or ()
    shown = [one for one in log.tried if one in on_front or one.formula in judged]
    shown.sort(key=lambda one: (one.size, one in on_front))

    def role(one: Tried) -> str:
        return ", ".join(["front"] * (one in on_front) + ["finalist"] * (one.formula in judged))

    def mean(scores: Sequence[float | None]) -> str:
        value = _mean(scores, metric)
        return NOTHING if value is None else wording.number(value, metric)

    cells = {
        Column("Size"): [str(one.size) for one in shown],
        Column("Formula", "name"): [one.formula for one in shown],
        Column(with_unit(first_run(log), metric.unit)): [mean(one.scores[:1]) for one in shown],
        Column(with_unit("Full runs", metric.unit)): [mean(one.scores[1:]) for one in shown],
        Column("Role", "text"): [*map(role, shown)],
    }
    note = (
        f"Validation {wording.in_sentence(metric.title)}, {metric.better} is better. Of "
        f"{count(len(log.tried), 'candidate')}, each on the front beat every simpler one in its "
        f"{first_run(log).lower()}. These scores chose the formulas, and so flatter them."
    )
    return [Table.of("front", "Score against simplicity", note, cells)] if shown else []


def rows(study: StoredStudy) -> list[dict[str, Any]]:
    """Give a row for each candidate, in the order in which they were proposed."""
    if not (log := study.search):
        return []
    metric = next(iter(study.data.values())).metric
    on_front = front(log.tried, metric)
    return [
        {
            "formula": one.formula,
            "size": one.size,
            "metric": metric.name,
            "first_val_score": one.scores[0],
            "full_val_score": _mean(one.scores[1:], metric),
            "full_runs": len(one.scores) - 1,
            "on_front": one in on_front,
            "finalist": one.formula in (log.finalists or ()),
            "error": one.error,
        }
        for one in log.tried
    ]


def _mean(scores: Sequence[float | None], metric: Metric) -> float | None:
    """None if there are no runs, or if one did not end well."""
    ended = [score for score in scores if score is not None]
    if not ended or len(ended) < len(scores):
        return None
    return metric.fitted_to(ended).average(ended).mean if ended[1:] else ended[0]
