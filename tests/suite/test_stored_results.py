"""The stored results are today's. If one of these fails, `make leaderboard` rebuilds them."""

import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import nonlin
from nonlin import stats
from nonlin.data import official
from nonlin.data.housing import housing_draft
from nonlin.data.named import official_draft
from nonlin.leaderboard.board import read_boards
from nonlin.leaderboard.parts import BASELINE_SEEDS, PARTS, VERSION
from nonlin.planning import for_tasks
from nonlin.study import Environment, Folder, Outcome, Record
from nonlin.suite.rebuild import KnownFunctions
from nonlin.suite.studies import data_sample
from nonlin.suite.training import data_notes
from nonlin.tasks import TASKS, load_task_data

NO_WORKERS = SimpleNamespace(runner=SimpleNamespace(results=list), say=print)


def numbers(*shape, below):
    """The same on every machine and with every NumPy."""
    return (np.arange(np.prod(shape), dtype=np.int64) ** 2 % 1_000_003 % below).reshape(shape)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """Made-up files in place of those that need a download, split and encoded in the same way."""
    images = [
        (numbers(n, 6, 6, 3, below=256).astype(np.uint8), np.arange(n) % 10) for n in (12_000, 50)
    ]
    copy = SimpleNamespace(official=official.OFFICIAL["cifar10"], arrays=lambda: images)
    text = tmp_path_factory.mktemp("text") / "text.txt"
    text.write_bytes(bytes((numbers(1_115_394, below=65) + 48).astype(np.uint8)))
    return {
        "images": official_draft(copy).read(),
        "text": nonlin.load_data(text),
        "table": housing_draft(1.0 + numbers(20_640, 9, below=5003)).read(),
    }


def test_data_that_needs_a_download_has_the_same_source_and_is_prepared_as_it_was(stand_ins):
    assert (
        "".join(sha[:4] for sha in official.OFFICIAL["cifar10"].sha256.values())
        == "cee9a591bbe8014e75538e2e"
    )
    assert official.SHAKESPEARE_SHA256.startswith("86c4e6aa9db7")
    assert official.HOUSING_NUMBERS_SHA256.startswith("4158df91c423")
    assert stand_ins["images"].fingerprint.startswith("68b39d3aa97b")
    assert stand_ins["text"].fingerprint.startswith("e933c14636b3")
    sample = np.array(data_sample(stand_ins["table"]))
    assert np.tanh(sample) @ np.sin(np.arange(sample.size)) == pytest.approx(-8.3676, abs=1e-3)


@pytest.mark.parametrize("name", PARTS)
def test_the_real_data_is_that_of_the_stored_results(name, tmp_path, monkeypatch):
    monkeypatch.setenv("NONLIN_CACHE", str(tmp_path))  # An old entry would keep its fingerprint.
    if name in ("images", "text", "table") and "NONLIN_DATA" not in os.environ:
        pytest.skip("needs a copy of the data under $NONLIN_DATA")
    (board,) = read_boards(name)
    data = load_task_data(board.part.settings["data"], board.stored.trial.task)
    assert all("by rounding" in note for note in data_notes(data, board))


def replayed(part, data, tmp_path, monkeypatch):
    """Rebuild a part with today's code, but take each trial's scores from the stored file."""
    (board,) = read_boards(part.name)
    stored, metric = board.stored, board.stored.metric.name
    runs = {run.key: run for one in stored.functions for run in (*one.tuning, *one.runs)}

    def record(folder, entry):
        assert entry.trial.key in runs, f"No stored trial is today's {entry.trial!r}"
        run = runs[entry.trial.key]
        scores = {f"val_{metric}": run.val, f"test_{metric}": run.test}
        scores = {name: score for name, score in scores.items() if score is not None}
        outcome = Outcome(status="ok" if scores else "diverged", scores=scores)
        return Record(**dict(entry), outcome=outcome, environment=Environment())

    monkeypatch.setattr(Folder, "record", record)
    if data:
        data = replace(data, fingerprint=stored.trial.data_fingerprint, name=stored.trial.data)
        monkeypatch.setattr(for_tasks, "load_task_data", lambda **_: data)
        # Tuning reads the margin, which for a table follows from the real targets.
        monkeypatch.setattr(TASKS[stored.trial.task], "metrics", lambda _: (stored.metric,))
    study = KnownFunctions(part, NO_WORKERS, "", {"activations": part.functions, "out": tmp_path})
    assert list(study.strategy()) == []
    return study.results(study.ledger.study()), stored


@pytest.mark.parametrize("name", PARTS)
def test_a_rebuild_would_ask_for_exactly_the_stored_trials(name, stand_ins, tmp_path, monkeypatch):
    """Keys hold the formula, the model's revision, the recipe and what tuning chose."""
    data = load_task_data("china", "field") if name == "field" else stand_ins.get(name)
    today, stored = replayed(PARTS[name], data, tmp_path, monkeypatch)
    for field in ("version", "trial", "usual", "best", "functions"):
        assert getattr(today, field) == getattr(stored, field)
    from_data = ("diverged", "margin") if name == "table" else ("diverged",)
    kept = {field: getattr(stored.metric, field) for field in from_data}
    assert replace(today.metric, **kept) == stored.metric


def test_a_changed_recipe_is_noticed(tmp_path, monkeypatch):
    longer = replace(PARTS["pde"], settings={**PARTS["pde"].settings, "warmup": 0.07})
    with pytest.raises(AssertionError, match="No stored trial"):
        replayed(longer, None, tmp_path, monkeypatch)


def test_baselines_have_ten_seeds_and_the_best_known_leads_on_validation_data():
    for board in read_boards():
        assert board.stored.version == VERSION
        assert tuple(board.known) == board.part.functions
        means = {}
        for name, placing in board.known.items():
            seeds = BASELINE_SEEDS if placing in (board.usual, board.best) else stats.SEEDS
            assert list(placing.scores) == list(range(0 if placing.unfit else seeds))
            if values := [run.val or board.metric.diverged for run in placing.trials.runs[:5]]:
                means[name] = np.mean(np.log(values) if board.part.name == "pde" else values)
        assert board.best.label == {"higher": max, "lower": min}[board.metric.better](
            means, key=means.get
        )
