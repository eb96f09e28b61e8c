"""The rankings and the verdicts, as tables."""

from collections import Counter
from collections.abc import Collection, Sequence

from nonlin.report import wording
from nonlin.report.analysis import Analysis
from nonlin.report.table import ACTIVATION, Best, Column, Table
from nonlin.report.timing import Measure
from nonlin.report.wording import NOTHING, Spread, count, with_unit
from nonlin.stats import Metric
from nonlin.study.comparison import Contender, standings
from nonlin.study.outcome import LATENCY_BATCH

OUTCOMES = ("better", "equivalent", "undecided", "worse")


def ranking(analysis: Analysis, brief: bool = False) -> Table:
    """Rank one setting's activations. A brief table fits a terminal."""
    comparison, metric = analysis.comparison, analysis.metric
    everyone = [*analysis.ranked, *(c for c in comparison.contenders if not c.scores)]

    def column(metric: Metric, values: Sequence[Collection[float]]) -> dict[Column, list[str]]:
        heading = Column(with_unit(metric.title, metric.unit))
        return {heading: means(values, metric, analysis.spread)}

    def time_column(measure: Measure, title: str, unit: str) -> dict[Column, list[str]]:
        times = [analysis.times.of(c, measure).values() for c in everyone]
        longest = max((time for own in times for time in own), default=0)
        decimals = 1 if longest >= 10 else 2 if longest >= 0.1 else 4
        cells = column(Metric(measure, title, "lower", unit, decimals=decimals, lowest=0), times)
        # Nothing has tested whether the shortest time is more than noise.
        return {heading: [str(text) for text in texts] for heading, texts in cells.items()}

    cells = {
        Column("#"): [str(comparison.rank(c)) if c.scores else "" for c in everyone],
        ACTIVATION: [contender.label for contender in everyone],
        **column(metric, [_own_scores(analysis, contender) for contender in everyone]),
    }
    for baseline in [] if brief else comparison.baselines:
        heading = f"Against {baseline.label}" if comparison.baselines[1:] else "Verdict"
        cells[Column(heading, "finding")] = [_finding(analysis, c, baseline) for c in everyone]
    for other, scores in list(analysis.other_scores.items())[-1 if brief else 0 :]:
        cells |= column(other, [scores.get(c, ()) for c in everyone])
    cells |= time_column("train_seconds", "Training", "s")
    if not brief:
        cells |= time_column("latency_ms", "Latency", "ms")
    cells[Column("Seeds")] = [str(len(contender.runs)) for contender in everyone]
    cells[Column("Runs", "text")] = [trouble(analysis, contender) for contender in everyone]
    note = " ".join(_ranking_notes(analysis, brief))
    return Table.of("ranking", f"Ranking for {analysis.setting}", note, cells)


def means(values: Sequence[Collection[float]], metric: Metric, spread: Spread | None) -> list[str]:
    """Write a column of means, with the best in bold. It is blank if there are no values."""
    if not any(values):
        return [""] * len(values)
    centres = [wording.centre(own, metric, spread or "interval") for own in values]
    best = wording.number(min(centres, key=metric.badness), metric)
    cells: list[str] = []
    for own, centre in zip(values, centres, strict=True):
        mean = wording.number(centre, metric)
        text = wording.mean_with_spread(own, metric, spread) if spread else mean
        cells.append(Best(text) if mean == best and sum(map(bool, values)) > 1 else text)
    return cells


def mean_note(analysis: Analysis, spread: Spread | None) -> str:
    """Say what the cells of `means` hold."""
    what = f"{wording.capitalised(analysis.score_name)}, {analysis.metric.better} is better"
    geometric = analysis.metric.scale == "log"
    if spread == "std":
        return f"{what}: the mean over seeds ± the standard deviation."
    interval = f"its {'uncorrected ' if _corrections(analysis) else ''}95% interval"
    doubt = f" and {interval}" if geometric else f" ± half {interval}"
    return f"{what}: the {'geometric ' * geometric}mean over seeds{doubt if spread else ''}."


def trouble(analysis: Analysis, contender: Contender) -> str:
    """Count the runs that diverged, collapsed, failed or are pending."""
    counts = {
        "diverged": len(contender.diverged),
        "collapsed": len(analysis.collapsed(contender)),
        "failed": contender.failed,
        "pending": contender.pending,
    }
    return ", ".join(f"{number} {state}" for state, number in counts.items() if number)


def verdicts(analysis: Analysis, brief: bool = False) -> list[Table]:
    """Return a table for each baseline."""
    return [
        _verdicts(analysis, baseline, wording.numbered("verdicts", number), brief)
        for number, baseline in enumerate(analysis.comparison.baselines, start=1)
    ]


def overall(analyses: list[Analysis]) -> Table:
    ranks, complete = standings([analysis.comparison for analysis in analyses])
    cells = {
        ACTIVATION: list(ranks),
        Column("Average rank"): [f"{standing.average_rank:.2f}" for standing in ranks.values()],
        Column("Wins"): [str(standing.wins) for standing in ranks.values()],
    }
    found = [pair for each in complete for pair in each.verdicts[each.baseline.label].items()]
    tally: Counter[tuple[str, str]] = Counter((label, verdict.outcome) for label, verdict in found)
    judged = {label for label, _ in found}
    for outcome in OUTCOMES:
        cells[Column(outcome.capitalize())] = [
            str(tally[label, outcome]) if label in judged else NOTHING for label in ranks
        ]
    baselines = wording.listed(list(dict.fromkeys(each.baseline.label for each in complete)))
    note = (
        f"Ranks by mean score over the {len(complete)} settings in which every activation "
        "has one. A win is the best mean in a setting, however narrowly. The last four "
        f"columns count the verdicts against {baselines}."
    )
    return Table.of("overall", "All settings together", note, cells)


def _own_scores(analysis: Analysis, contender: Contender) -> Collection[float]:
    """Empty if every run diverged and counts as the worst score seen: that is no result."""
    never_ended = len(contender.diverged) == len(contender.runs)
    return () if never_ended and analysis.diverged_is_worst_seen else contender.scores.values()


def _ranking_notes(analysis: Analysis, brief: bool) -> list[str]:
    notes, times = [mean_note(analysis, analysis.spread)], analysis.times
    timed = any(times.of(contender, "train_seconds") for contender in analysis.ranked)
    if timed and analysis.trained_by_nonlin and not brief:
        notes.append("Training times are nonlin's own; another program's can rank otherwise.")
    if not brief and any(times.of(contender, "latency_ms") for contender in analysis.ranked):
        notes.append(f"Latency is inference on {LATENCY_BATCH} examples in stock PyTorch.")
    if times.left_out:
        notes.append(
            f"Times leave out {count(times.left_out, 'run')} on another device or number of cores."
        )
    scored = analysis.metric.diverged
    if scored is not None and any(contender.diverged for contender in analysis.ranked):
        worst = ", the worst score seen" if analysis.diverged_is_worst_seen else ""
        notes.append(f"A diverged run scores {wording.score(scored, analysis.metric)}{worst}.")
    return notes


def _finding(analysis: Analysis, contender: Contender, baseline: Contender) -> str:
    if contender is baseline:
        return "baseline" if len(analysis.comparison.contenders) > 1 else ""
    verdict = analysis.comparison.verdicts[baseline.label].get(contender.label)
    return verdict.outcome if verdict else NOTHING


def _verdicts(analysis: Analysis, baseline: Contender, name: str, brief: bool) -> Table:
    judged, metric, comparison = analysis.judged(baseline), analysis.metric, analysis.comparison
    ratios = any(verdict.ratio is not None for _, verdict in judged)
    fewer_seeds = any(verdict.seeds != len(rival.scores) for rival, verdict in judged)
    cells: dict[Column, list[str]] = {
        ACTIVATION: [c.label for c, _ in judged],
        Column("Ratio" if ratios else "Difference"): [
            wording.difference(verdict, metric) for _, verdict in judged
        ],
        Column("95% interval"): [wording.interval(v, metric) for _, v in judged],
        Column("p"): [wording.p_value(v) for _, v in judged],
        Column("Verdict", "finding"): [v.outcome for _, v in judged],
        Column("Seeds"): [str(v.seeds) for _, v in judged if fewer_seeds or comparison.looks],
        Column("More seeds"): [wording.seeds_needed(v) for _, v in judged],
    }
    what = with_unit(analysis.score_name, "" if ratios else metric.difference_unit)
    unpaired = [rival.label for rival, verdict in judged if not verdict.paired]
    pairing = "unpaired" if len(unpaired) == len(judged) else "paired by seed"
    notes = [f"{'Ratios of' if ratios else 'Differences in'} {what}, {pairing}."]
    if 0 < len(unpaired) < len(judged):
        notes.append(f"With no seed in common, {wording.listed(unpaired)} went unpaired.")
    if corrections := _corrections(analysis):
        notes.append(f"Intervals and p-values are corrected for {corrections}.")
    notes.append(f"Equivalent means within {metric.format_margin()}.")
    if any(verdict.seeds_needed for _, verdict in judged):
        notes.append("More seeds: about how many more would decide.")
    if analysis.classes and not brief:
        column, note = analysis.classes.sampling_column([c for c, _ in judged], baseline)
        cells |= column
        notes.append(note)
    title = f"{'Ratios to' if ratios else 'Differences from'} {baseline.label}"
    return Table.of(name, f"{title} for {analysis.setting}", " ".join(notes), cells)


def _corrections(analysis: Analysis) -> str:
    comparison = analysis.comparison
    parts = [count(comparison.comparisons, "comparison")] if comparison.comparisons > 1 else []
    if comparison.looks:
        parts.append("repeated looks")
    if comparison.judging > 1:
        parts.append(count(comparison.judging - 1, "earlier judging"))
    return " and for ".join(parts)
