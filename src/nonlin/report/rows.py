"""What each trial measured, as rows for CSV, JSON and pandas. Scores are as they were stored."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from nonlin.report import search
from nonlin.report.classes import further_scores
from nonlin.study import Record, StoredStudy
from nonlin.study.comparison import compare, score_of

Row = dict[str, Any]

_IDENTITY = ("activation", "model", "data", "seed", "setting")
_COSTS = ("train_seconds", "latency_ms", "parameters")


def csv_files(study: StoredStudy) -> dict[str, str]:
    # A study that has only just begun has no rows, but its files can be read too.
    files = {
        "trials.csv": as_csv(trials(study, study.records), blank_trial(study)),
        "curves.csv": as_csv(curves(study), [*_IDENTITY, "epoch", "step", "seconds"]),
    }
    if study.tuning:
        files["tuning.csv"] = as_csv(trials(study, study.tuning))
    if candidates := search.rows(study):
        files["candidates.csv"] = as_csv(candidates)
    return files


def measure_columns(study: StoredStudy) -> list[str]:
    names = ["val_score", "test_score"]
    for data in study.data.values():
        names += [f"{split}_{metric.name}" for metric in data.metrics for split in ("val", "test")]
        names += further_scores(data)
    names += [name for record in (*study.records, *study.tuning) for name in record.outcome.scores]
    return list(dict.fromkeys([*names, *_COSTS]))


def blank_trial(study: StoredStudy) -> Row:
    return dict.fromkeys([*_IDENTITY[:4], "status", "metric", *measure_columns(study)])


def trials(study: StoredStudy, records: Sequence[Record]) -> list[Row]:
    blank = blank_trial(study)
    judged_by = {comparison.setting: comparison.metric for comparison in compare(study)}
    found = []
    for record in records:
        trial, outcome, where = record.trial, record.outcome, record.environment
        metric = study.data[trial.data_fingerprint].metric
        val = score_of(record, "val", metric)
        test = None if trial.tuning else score_of(record, "test", judged_by[record.setting])
        measured = {
            **outcome.scores,
            **{f"val_{metric.name}": val, f"test_{metric.name}": test},
            **{"val_score": val, "test_score": test},
            **{name: getattr(outcome, name) for name in _COSTS},
        }
        first = blank | _identity(record) | measured
        first |= {"status": outcome.status, "metric": metric.name, "formula": trial.spec}
        last = {
            "engine": trial.engine,
            "precision": trial.precision,
            "device": where.device,
            "concurrency": where.concurrency,
            "threads": where.threads,
            "looks": " ".join(map(str, study.looks or ())) or None,
            "key": trial.key,
            "error": outcome.error_line,
        }
        settings = {
            f"argument_{name}" if name in first or name in last else name: value
            for name, value in trial.settings.items()
        }
        found.append(first | settings | last)
    return with_same_columns(found)


def curves(study: StoredStudy) -> list[Row]:
    return with_same_columns(
        _identity(record) | {"epoch": e.epoch, "step": e.step, **e.scores, "seconds": e.seconds}
        for record in study.records
        for e in record.outcome.epochs
    )


def diagnostics(study: StoredStudy) -> Iterator[Row]:
    """Give a row for each trial, epoch and layer. Epoch 0 is before the first step."""
    for record in study.records:
        probes = [record.outcome.initial_layers, *(e.layers for e in record.outcome.epochs)]
        for epoch, layers in enumerate(probes):
            for layer in layers:
                measures = layer.model_dump(exclude={"name"})
                yield _identity(record) | {"epoch": epoch, "layer": layer.name, **measures}


def learned(study: StoredStudy) -> Iterator[Row]:
    """Give a row for each final value of a learned parameter. A shared one has no channel."""
    for record in study.records:
        for layer, parameters in record.outcome.learned.items():
            for name, values in parameters.items():
                where = _identity(record) | {"layer": layer, "parameter": name}
                for channel, value in enumerate(values):
                    yield where | {"channel": channel if values[1:] else None, "value": value}


def with_same_columns(rows: Iterable[Row]) -> list[Row]:
    listed = list(rows)
    blank = dict.fromkeys(name for row in listed for name in row)
    return [blank | row for row in listed]


def as_csv(rows: Iterable[Row], columns: Iterable[str] = ()) -> str:
    """Write rows that have the same keys as CSV. No text in it is a formula to a spreadsheet."""
    text = io.StringIO()
    writer = csv.writer(text)
    rest = iter(rows)
    first = list(islice(rest, 1))
    writer.writerow(map(_inert, first[0] if first else columns))
    writer.writerows(map(_inert, row.values()) for row in chain(first, rest))
    return text.getvalue()


def _identity(record: Record) -> Row:
    trial = record.trial
    values = (record.label, trial.model_call, trial.data, trial.seed, record.setting)
    return dict(zip(_IDENTITY, values, strict=True))


def _inert(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
