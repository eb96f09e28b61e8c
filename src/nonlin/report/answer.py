"""A study's result in plain sentences, and what a reader should know before trusting it."""

import math
from collections import Counter, defaultdict

from nonlin.report import wording
from nonlin.report.comparison import Comparison, Contender, standings
from nonlin.report.rows import error_line
from nonlin.report.wording import count, listed
from nonlin.stats import Verdict, estimate
from nonlin.study import Results


def answer(comparisons: list[Comparison]) -> list[str]:
    """Return the answer for a whole study in one sentence, then sentences that add to it."""
    if len(comparisons) == 1:
        return setting_answer(comparisons[0])
    ranks, _ = standings(comparisons)
    if not ranks:
        done = sum(bool(comparison.ranked) for comparison in comparisons)
        return [
            f"{done} of {len(comparisons)} settings have results, but there is no overall ranking.",
            "That takes two activations with scores in at least two settings.",
        ]
    standing = next(iter(ranks.values()))
    leaders = [label for label in ranks if ranks[label].average_rank == standing.average_rank]
    wins = Counter(c.label for each in comparisons for c, v in each.judged if v.outcome == "better")
    baseline = listed(list(dict.fromkeys(each.baseline.label for each in comparisons)))
    total = len(comparisons)
    first = f"No activation is shown to be better than {baseline} in any of {total} settings."
    if wins:
        winner = max(ranks, key=lambda label: wins[label])
        first = f"{winner} is better than {baseline} in {wins[winner]} of {total} settings."
    has = "has" if len(leaders) == 1 else "share"
    second = f"{listed(leaders)} {has} the best average rank, {standing.average_rank:.2f}."
    return [first, second, *_trouble(*comparisons)]


def setting_answer(comparison: Comparison) -> list[str]:
    """Return the answer for one setting in one sentence, then sentences that add to it."""
    if not comparison.ranked:
        waiting = any(contender.pending for contender in comparison.contenders)
        return ["No trial has a score yet." if waiting else "Every trial failed."]
    baseline, best = comparison.baseline, comparison.ranked[0]
    if not comparison.judged:
        reached = f"{best.label} reaches {best.accuracy.mean:.2%} {best.data.scored_on} accuracy"
        reason = f"nothing can be paired with {baseline.label} yet"
        if len(comparison.contenders) == 1:
            reason = "there is no other activation to compare it with"
        return [f"{reached}; {reason}.", *_trouble(comparison)]

    better = [pair for pair in comparison.judged if pair[1].outcome == "better"]
    leader, verdict = max(better or comparison.judged, key=lambda pair: pair[1].difference)
    sentences = [_against_baseline(leader, verdict)]
    if len(comparison.judged) > 1 and verdict.has_spread and not better:
        sentences.insert(0, f"No activation is shown to be better than {baseline.label}.")
    if verdict.outcome == "undecided":
        sentences.append(_what_would_decide(verdict))
    sentences += _cost(leader, baseline)
    if any(other.has_spread for _, other in comparison.judged):
        sentences += _the_others(comparison, leader)
    return [*sentences, *_trouble(comparison)]


def _against_baseline(contender: Contender, verdict: Verdict) -> str:
    name, baseline = contender.label, verdict.baseline
    size = f"{100 * abs(verdict.difference):.2f} points"
    interval = f"(95% interval {wording.span(verdict.interval)})"
    if verdict.outcome in ("better", "worse"):
        return f"{name} is {verdict.outcome} than {baseline} by {size} {interval}."
    if verdict.outcome == "equivalent":
        margin = f"{100 * verdict.margin:g}"
        return f"{name} is equivalent to {baseline}, within {margin} points {interval}."
    gap = f"{name} {'leads' if verdict.difference > 0 else 'trails'} {baseline} by {size}"
    if size == "0.00 points":
        gap = f"{name} is level with {baseline}"
    if verdict.seeds == 1:
        return f"{gap}, but one seed decides nothing."
    if not verdict.has_spread:
        return f"{gap} in all {verdict.seeds} seeds, but seeds that show no spread decide nothing."
    return f"{gap}, which {verdict.seeds} seeds leave undecided {interval}."


def _what_would_decide(verdict: Verdict) -> str:
    if not verdict.has_spread:
        return f"Run at least {verdict.seeds + verdict.seeds_needed} seeds for a verdict."
    if verdict.seeds_needed > 1000:
        return "Deciding would take over 1,000 more seeds."
    return f"About {count(verdict.seeds_needed, 'more seed')} should decide it."


def _cost(contender: Contender, baseline: Contender) -> list[str]:
    measures = {"train_seconds": "to train", "latency_ms": "for inference"}
    parts = []
    for measure, purpose in measures.items():
        own, usual = contender.measured(measure), baseline.measured(measure)
        ratios = [own[seed] / usual[seed] for seed in own if own[seed] and usual.get(seed)]
        if ratios:
            change = estimate([math.log(ratio) for ratio in ratios])
            doubt = " (within noise)" if abs(change.mean) <= change.error < math.inf else ""
            parts.append(f"{math.exp(change.mean):.2f}× as long {purpose}{doubt}")
    return [f"It takes {listed(parts)}."] if parts else []


def _the_others(comparison: Comparison, leader: Contender) -> list[str]:
    by_outcome = defaultdict(list)
    for contender, verdict in comparison.judged:
        if contender is not leader:
            by_outcome[verdict.outcome].append(contender.label)
    parts = [
        f"{listed(names)} {'is' if len(names) == 1 else 'are'} {outcome}"
        for outcome in ("better", "equivalent", "undecided", "worse")
        if (names := by_outcome[outcome])
    ]
    return [f"Of the others, {'; '.join(parts)}."] if parts else []


def _trouble(*comparisons: Comparison) -> list[str]:
    sentences = []
    for state, event in (("diverged", "diverged"), ("collapsed", "stayed at chance")):
        hit = Counter(
            c.label for each in comparisons for c in each.ranked for _ in getattr(c, state)
        )
        if hit:
            sentences.append(f"{count(hit.total(), 'run')} of {listed(list(hit))} {event}.")
    return sentences


def cautions(results: Results) -> list[str]:
    """Return what is unfinished, failed, damaged or mixed."""
    found = list(results.notes)
    if results.pending:
        total = len(results.records) + len(results.pending)
        found.append(
            f"The study is unfinished: {len(results.records):,} of {count(total, 'trial')} "
            "have run. Verdicts use the seeds in common so far, and may change."
        )
    if any(data.scored_on == "validation" for data in results.data.values()):
        found.append(
            "The test set is hidden: scores on validation data serve to screen candidates, and "
            "flatter the one that they choose."
        )
    if failed := results.failed:
        found.append(
            f"{count(len(failed), 'trial')} failed with an error: no score. "
            f"The first: {error_line(failed[0])}"
        )
    for name, values in environment(results).items():
        if len(values) > 1:
            what = "devices" if name == "device" else f"versions of {name}"
            found.append(
                f"Trials ran on mixed {what} ({listed(values)}), "
                "so times are not comparable and scores may differ by rounding."
            )
    return found


def environment(results: Results) -> dict[str, list[str]]:
    """Return the devices, and the versions of each package, that gave the scores."""
    seen: dict[str, set[str]] = defaultdict(set)
    for record in results.records:
        if record.outcome.status != "failed":
            where = record.environment
            for name, value in {"device": where.device, **where.versions}.items():
                seen[name].add(value)
    return {name: sorted(values) for name, values in seen.items()}
