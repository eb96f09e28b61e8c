"""What each trial measured, as rows for CSV, JSON and pandas. Accuracies are fractions."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from nonlin.study import DataSummary, Record, Results
from nonlin.study.outcome import EpochRecord

Row = dict[str, Any]

_IDENTITY = ("activation", "model", "data", "seed", "setting")
_ACCURACIES = ("val_accuracy", "test_accuracy")
_MEASURES = ("test_loss", "train_seconds", "val_loss", "test_top5", "latency_ms", "parameters")
_PER_EPOCH = tuple(name for name in EpochRecord.model_fields if name != "layers")

# Known without any row, so that the files of a study that has only just begun can be read too.
NUMERIC_COLUMNS = (*_ACCURACIES, *_MEASURES)
TRIAL_COLUMNS = (*_IDENTITY[:4], "status", *NUMERIC_COLUMNS)
CURVE_COLUMNS = (*_IDENTITY, *_PER_EPOCH)


def chance(data: DataSummary) -> float:
    return 1 / len(data.classes)


def scored(record: Record, measure: str, data: DataSummary) -> float | None:
    """Return one of a trial's accuracies. A diverged run scores chance; a failed one, nothing."""
    diverged = record.outcome.status == "diverged"
    return chance(data) if diverged else getattr(record.outcome, measure)


def trials(results: Results, records: Iterable[Record]) -> Iterator[Row]:
    for record in records:
        trial, outcome = record.trial, record.outcome
        data = results.data[trial.data_fingerprint]
        row = dict.fromkeys(TRIAL_COLUMNS) | _identity(record)
        row |= {
            name: scored(record, name, data) for name in _ACCURACIES[: 1 if trial.tuning else 2]
        }
        row |= {name: getattr(outcome, name) for name in ("status", *_MEASURES)}
        yield row | {
            "formula": trial.activation,
            **trial.recipe.model_dump(),
            "engine": trial.engine,
            "precision": trial.precision,
            "device": record.environment.device,
            "concurrency": record.environment.concurrency,
            "key": trial.key,
            "error": error_line(record),
        }


def error_line(record: Record) -> str | None:
    """Return the last line of a trial's traceback, or of the note on its divergence."""
    error = record.outcome.error
    return error.strip().rpartition("\n")[2] if error else None


def curves(results: Results) -> Iterator[Row]:
    for record in results.records:
        for epoch in record.outcome.epochs:
            yield _identity(record) | {name: getattr(epoch, name) for name in _PER_EPOCH}


def diagnostics(results: Results) -> Iterator[Row]:
    """Give a row for each trial, epoch and layer. Epoch 0 is before the first step."""
    for record in results.records:
        outcome = record.outcome
        for epoch, layers in enumerate(
            [outcome.initial_layers, *(e.layers for e in outcome.epochs)]
        ):
            for layer in layers:
                measures = layer.model_dump(exclude={"name"})
                yield _identity(record) | {"epoch": epoch, "layer": layer.name, **measures}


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
    values = (record.label, trial.model, trial.data, trial.seed, record.setting)
    return dict(zip(_IDENTITY, values, strict=True))


def _inert(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
