"""A study's result in plain sentences, and what a reader should know before trusting it."""

import math
from collections import Counter, defaultdict

from nonlin import stats
from nonlin.report import causes, search, wording
from nonlin.report.analysis import Analysis, Judged
from nonlin.report.tables import OUTCOMES
from nonlin.report.timing import Measure
from nonlin.report.wording import count, listed
from nonlin.stats import Verdict
from nonlin.study import StoredStudy
from nonlin.study.comparison import Contender, standings

_MOST_EXPLAINED = 3


def answer(analyses: list[Analysis]) -> list[str]:
    """Return the answer for a whole study in one sentence, then sentences that add to it."""
    if len(analyses) == 1:
        return [*search.outcome(analyses[0]), *setting_answer(analyses[0])]
    ranks, _ = standings([analysis.comparison for analysis in analyses])
    if not ranks:
        done = sum(bool(analysis.ranked) for analysis in analyses)
        return [
            f"{done} of {len(analyses)} settings have results, but there is no overall ranking.",
            "That takes two activations with scores in at least two settings.",
        ]
    by_baseline: dict[str, Judged] = defaultdict(list)
    for analysis in analyses:
        for baseline in analysis.comparison.baselines:
            by_baseline[baseline.label] += analysis.judged(baseline)
    sentences = []
    for label, judged in by_baseline.items():
        total = count(sum(label in each.comparison.verdicts for each in analyses), "setting")
        wins = Counter(c.label for c, verdict in judged if verdict.outcome == "better")
        winner = max([*ranks, *wins], key=wins.__getitem__)
        sentences.append(
            f"{winner} is better than {label} in {wins[winner]} of {total}."
            if wins
            else f"No activation is shown to be better than {label} in any of {total}."
        )
    best = min(standing.average_rank for standing in ranks.values())
    leaders = [label for label, standing in ranks.items() if standing.average_rank == best]
    has = "has" if len(leaders) == 1 else "share"
    sentences.append(f"{listed(leaders)} {has} the best average rank, {best:.2f}.")
    sentences += _what_would_decide(
        [pair for some in by_baseline.values() for pair in some], analyses
    )
    return [*sentences, *_diverged(analyses), *_collapsed(analyses)]


def setting_answer(analysis: Analysis) -> list[str]:
    """Return the answer for one setting in one sentence, then sentences that add to it."""
    comparison = analysis.comparison
    if not analysis.ranked:
        if any(contender.pending for contender in comparison.contenders):
            return ["No trial has a score yet."]
        diverged = any(contender.diverged for contender in comparison.contenders)
        return ["No trial trained to the end." if diverged else "Every trial failed."]
    collapses = causes.collapses(analysis)
    if len(collapses) > _MOST_EXPLAINED:
        collapses = _collapsed([analysis])
    trouble = [*_diverged([analysis]), *collapses]
    by_baseline = {b: judged for b in comparison.baselines if (judged := analysis.judged(b))}
    if not by_baseline:
        return [_without_verdicts(analysis), *trouble]

    (baseline, judged), *others = by_baseline.items()
    better = [pair for pair in judged if pair[1].outcome == "better"]
    leader, verdict = min(
        better or judged, key=lambda pair: analysis.metric.badness(pair[1].difference)
    )
    sentences = [_against_baseline(analysis, leader, baseline, verdict)]
    if len(judged) > 1 and verdict.has_spread and not better:
        sentences.insert(0, f"No activation is shown to be better than {baseline.label}.")
    sentences += _cost(analysis, leader, baseline)
    if any(other.has_spread for _, other in judged):
        sentences += _outcomes("Of the others", [pair for pair in judged if pair[0] is not leader])
        for other, against in others:
            sentences += _outcomes(f"With {other.label} as the baseline", against)
    everything = [(leader, verdict), *(pair for some in by_baseline.values() for pair in some)]
    return [*sentences, *_what_would_decide(everything, [analysis]), *trouble]


def _without_verdicts(analysis: Analysis) -> str:
    best, comparison = analysis.ranked[0], analysis.comparison
    mean = wording.score(best.score.mean, analysis.metric)
    reason = f"nothing can be compared with {comparison.baseline.label} yet"
    if len(comparison.contenders) == 1:
        reason = "there is no other activation to compare it with"
    return f"The {analysis.score_name} of {best.label} is {mean}; {reason}."


def _against_baseline(
    analysis: Analysis, contender: Contender, other: Contender, verdict: Verdict
) -> str:
    name, baseline, metric = contender.label, verdict.baseline, analysis.metric
    noun = wording.in_sentence(metric.title)
    interval = f"(95% interval {wording.interval(verdict, metric)})"
    if verdict.outcome == "equivalent":
        return f"{name} is equivalent to {baseline}, within {metric.format_margin()} {interval}."
    size = f"{wording.number(abs(verdict.difference), metric)} {metric.difference_unit}".rstrip()
    if verdict.ratio is not None:
        gap = f", with {wording.times(verdict.ratio)} its {noun}"
    elif metric.better == "higher" and metric.difference_unit:
        gap = f" by {size}"
    else:
        gap = f", with {noun} {'higher' if verdict.difference > 0 else 'lower'} by {size}"
    if verdict.outcome != "undecided":
        return f"{name} is {verdict.outcome} than {baseline}{gap} {interval}."
    if analysis.diverged_is_worst_seen and (contender.diverged or other.diverged):
        return (
            f"{name} is undecided against {baseline}: {name} diverged in "
            f"{len(contender.diverged)} of {count(len(contender.runs), 'run')}, "
            f"and {baseline} in {len(other.diverged)} of {len(other.runs)}."
        )
    lead = (
        f"{name} {'leads' if metric.badness(verdict.difference) < 0 else 'trails'} {baseline}{gap}"
    )
    if wording.number(abs(verdict.difference), metric) == wording.number(0, metric):
        lead = f"{name} is level with {baseline}"
    if verdict.has_spread:
        return f"{lead}, which {verdict.seeds} seeds leave undecided {interval}."
    if verdict.seeds == 1:
        return f"{lead}, but one seed decides nothing."
    looks = analysis.comparison.looks
    if looks and verdict.next_look == looks[0]:
        return f"{lead}, but the first verdict needs {looks[0]} seeds."
    return f"{lead} in all {verdict.seeds} seeds, but so few seeds with no spread decide nothing."


def _what_would_decide(judged: Judged, analyses: list[Analysis]) -> list[str]:
    """Advise on what is undecided, in a way that keeps the stated rate of false verdicts."""
    waiting = [(c, verdict) for c, verdict in judged if verdict.outcome == "undecided"]
    study = analyses[0].study
    if not waiting or study.pending:
        return []
    if study.looks == (stats.SEEDS,) or any(verdict.next_look for _, verdict in waiting):
        return [
            "Run it again with --seeds auto: that keeps these runs, and adds seeds only for "
            "what is undecided."
        ]
    contender, verdict = waiting[0]
    total = verdict.seeds + verdict.seeds_needed
    if not any(verdict.has_spread for _, verdict in waiting):
        return [f"Run at least {max(total, stats.SEEDS)} seeds for a verdict."]
    needed = "over 1,000" if total > 1000 else f"about {total}"
    deciding = f"Deciding {contender.label} against {verdict.baseline} would take {needed} seeds"
    if analyses[1:]:
        deciding = "What is undecided would take more seeds, as the tables estimate"
    if study.looks:
        return [f"{deciding}; this study has reached its cap of {study.looks[-1]}."]
    return [
        f"{deciding}. Choose the total first: adding seeds until a verdict appears "
        "makes false verdicts likelier."
    ]


def _cost(analysis: Analysis, contender: Contender, baseline: Contender) -> list[str]:
    # nonlin's kernels are quicker with some functions than others, in ways that PyTorch's are not.
    purposes: dict[Measure, str] = {
        "latency_ms": "for inference in stock PyTorch",
        "train_seconds": "to train in nonlin" if analysis.trained_by_nonlin else "to run",
    }
    parts = []
    for measure, purpose in purposes.items():
        ratios = analysis.times.ratios(contender, baseline, measure)
        if len(ratios) > 1:
            change = stats.estimate([math.log(ratio) for ratio in ratios])
            doubt = " (within noise)" if abs(change.mean) <= change.error < math.inf else ""
            parts.append(f"{math.exp(change.mean):.2f}× as long {purpose}{doubt}")
    return [f"It takes {listed(parts)}."] if parts else []


def _outcomes(opening: str, judged: Judged) -> list[str]:
    parts = [
        f"{listed(names)} {'is' if len(names) == 1 else 'are'} {outcome}"
        for outcome in OUTCOMES
        if (names := [c.label for c, verdict in judged if verdict.outcome == outcome])
    ]
    return [f"{opening}, {'; '.join(parts)}."] if parts else []


def _diverged(analyses: list[Analysis]) -> list[str]:
    labels = [c.label for each in analyses for c in each.ranked for _ in c.diverged]
    return _runs_that("diverged", labels)


def _collapsed(analyses: list[Analysis]) -> list[str]:
    labels = [c.label for each in analyses for c in each.ranked for _ in each.collapsed(c)]
    return _runs_that("stayed at chance", labels)


def _runs_that(event: str, labels: list[str]) -> list[str]:
    names = listed(list(dict.fromkeys(labels)))
    return [f"{count(len(labels), 'run')} of {names} {event}."] if labels else []


def cautions(study: StoredStudy) -> list[str]:
    """Return what is unfinished, failed, damaged or mixed."""
    found = list(study.notes)
    if study.pending:
        total = len(study.records) + len(study.pending)
        found.append(
            f"The study is unfinished: {len(study.records):,} of {count(total, 'trial')} "
            "have run. Verdicts rest on the seeds so far, and may change."
        )
    if any(data.scored_on == "validation" for data in study.data.values()):
        found.append(
            "The test set is hidden: scores on validation data serve to screen candidates, and "
            "flatter the one that they choose."
        )
    if failed := study.failed:
        found.append(
            f"{count(len(failed), 'trial')} failed with an error: no score. "
            f"The first: {failed[0].outcome.error_line}"
        )
    for name, values in environment(study).items():
        if len(values) > 1:
            what = "devices" if name == "device" else f"versions of {name}"
            found.append(
                f"Trials ran on mixed {what} ({listed(values)}), so scores may differ by rounding."
            )
    return found


def environment(study: StoredStudy) -> dict[str, list[str]]:
    """Return the devices, and the versions of each package, that gave the scores."""
    seen: dict[str, set[str]] = defaultdict(set)
    for record in study.records:
        where = record.environment
        if record.outcome.status != "failed" and where.device != "unknown":
            for name, value in {"device": where.device, **where.versions}.items():
                seen[name].add(value)
    return {name: sorted(values) for name, values in seen.items()}
