"""Reading the files of results format 1, which knew only classification, as format 2.

The files themselves are never changed. A trial keeps a key that a study can ask for only if it
would come out the same today.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache
from importlib import resources
from typing import Any

from pydantic import BaseModel

from nonlin.catalogue import get
from nonlin.errors import NonlinError
from nonlin.stats import metric_named
from nonlin.study.plan import DataSummary, Plan
from nonlin.study.trial import Record

Fields = dict[str, Any]

_SCORES = (
    "train_loss", "train_accuracy", "val_loss", "val_accuracy",
    "test_loss", "test_accuracy", "test_top5",
)  # fmt: skip
_MOST_CLASSES_WITHOUT_TOP5 = 10
_STALE = " (format 1)"


def from_format_1(content: bytes, kind: type[BaseModel]) -> bytes | None:
    """Return a file's content in format 2, or None if it is not what format 1 stored."""
    steps: dict[type[BaseModel], Callable[[Fields], Fields]] = {
        Plan: _plan,
        DataSummary: _data,
        Record: _record,
    }
    try:
        return json.dumps(steps[kind](json.loads(content))).encode()
    except (KeyError, TypeError, ValueError):
        return None


def _plan(old: Fields) -> Fields:
    return {
        "command": old["command"],
        "entries": [_entry(entry) for entry in old["entries"]],
        "awaiting_tuning": [_entry(entry) for entry in old["undecided"]],
        "baselines": [old["baseline"]] if old["baseline"] else [],
        "margin": old["margin"] and round(100 * old["margin"], 12),
    }


def _data(old: Fields) -> Fields:
    classes = len(old["classes"])
    metrics = [replace(metric_named("accuracy"), diverged=1 / classes), metric_named("loss")]
    if classes > _MOST_CLASSES_WITHOUT_TOP5:
        metrics.insert(1, metric_named("top5"))
    return old | {
        "task": "classification",
        "metrics": [asdict(metric) for metric in metrics],
        "scored_on": "validation" if "scored on validation" in old["name"] else "test",
    }


def _record(old: Fields) -> Fields:
    outcome = _scored(old["outcome"])
    outcome["epochs"] = [_scored(epoch) for epoch in outcome["epochs"]]
    trial = old["trial"]
    if outcome["status"] == "diverged" and not _is_named(trial["activation"]):
        # It may have been the spelling that overflowed, and not the function.
        outcome["inputs"] = {"format": "1"}
    return _entry(old) | {"outcome": outcome}


def _entry(old: Fields) -> Fields:
    trial = old["trial"] | {"task": "classification"}
    trial["formula"] = (
        trial["activation"] + _STALE if trial["custom"] else _formula(trial["activation"])
    )
    if trial["model_identity"] != f"{trial['model']}/1":
        # The user's model was known by a guess from its code, and could keep trained weights.
        trial["model_identity"] += _STALE
    return old | {"trial": trial, "tuned": ["lr"] if old["tuned"] else []}


def _scored(old: Fields) -> Fields:
    scores = {name: old[name] for name in _SCORES if old.get(name) is not None}
    return {name: value for name, value in old.items() if name not in _SCORES} | {"scores": scores}


@cache
def _formula(spec: str) -> str:
    """What the text means today, if that is what it meant in format 1."""
    try:
        activation = get(spec)
    except NonlinError:
        return spec + _STALE
    names = _unchanged_names()
    same = activation.spec == spec and names.get(activation.name or "", True)
    return activation.fingerprint if same else spec + _STALE


def _is_named(spec: str) -> bool:
    return spec.partition("(")[0] in _unchanged_names() and _formula(spec) != spec + _STALE


@cache
def _unchanged_names() -> dict[str, bool]:
    """For each name in the catalogue of format 1, whether it still has the same definition."""
    listing = resources.files("nonlin.study").joinpath("format_1_catalogue.json")
    return {
        name: definition_hash(name) == then
        for name, then in json.loads(listing.read_bytes()).items()
    }


def definition_hash(name: str) -> str:
    return hashlib.sha256(get(name).fingerprint.encode()).hexdigest()[:16]
