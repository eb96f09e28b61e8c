"""Rebuilding and scoring for real, on a suite that is shrunk to a few steps."""

import json
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch

import nonlin
from nonlin import NonlinError
from nonlin.cli.main import main
from nonlin.driver.launch import dry_run, open_driver
from nonlin.leaderboard import stored
from nonlin.leaderboard.board import read_boards
from nonlin.leaderboard.parts import PARTS
from nonlin.suite import rebuild, scoring

pytestmark = pytest.mark.heavy

QUICK = {"steps": 10, "batch_size": 32, "tune_budget": 2, "model": "mlp(depth=1, width=8)"}
SMALL = {
    "images": replace(
        PARTS["images"],
        settings={"data": "digits", "lr": 3e-3, **QUICK, "model": "paper-cnn"},
        functions=("relu", "tanh"),
    ),
    "pde": replace(
        PARTS["pde"],
        settings={**PARTS["pde"].settings, **QUICK},
        functions=("relu", "tanh", "sine", "sigmoid"),
    ),
}


@pytest.fixture(scope="module")
def driver():
    with open_driver(workers=1, device="cpu", progress=False) as driver:
        yield driver


@pytest.fixture(scope="module")
def suite(driver, tmp_path_factory):
    """The small suite's folder. All its commands share one worker, to start PyTorch only once."""
    folder = tmp_path_factory.mktemp("suite")
    with pytest.MonkeyPatch.context() as patch:
        for name, part in SMALL.items():
            patch.setitem(PARTS, name, part)
        patch.setattr(stored, "RESULTS", folder / "stored")
        for module in (rebuild, scoring):
            patch.setattr(module, "open_driver", lambda **_: nullcontext(driver))
        assert not rebuilt(folder, "images,pde")
        yield folder


def rebuilt(folder, tasks):
    return rebuild.main([f"--tasks={tasks}", f"--out={folder}", f"--store={folder / 'stored'}"])


def trial_files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("*/trials/*.json")}


def test_a_rebuild_stores_what_was_trained_and_resumes(suite):
    text = (suite / "stored" / "pde.json").read_text()
    functions = {one["name"]: one for one in json.loads(text)["functions"]}
    study = nonlin.load(suite / "pde")
    for record in study.records:
        run = functions[record.label]["runs"][record.trial.seed]
        assert (run["key"], run["test"]) == (record.trial.key, record.outcome.test_relative_error)
    assert (
        len(functions["tanh"]["runs"]) == 10 and "second derivative" in functions["relu"]["unfit"]
    )
    assert "seconds" not in text and not list(suite.rglob("*.html"))

    before, images = trial_files(suite), (suite / "stored" / "images.json").stat().st_mtime_ns
    (suite / "stored" / "pde.json").unlink()
    assert not rebuilt(suite, "pde")
    assert (suite / "stored" / "pde.json").read_text() == text
    assert trial_files(suite) == before
    assert (suite / "stored" / "images.json").stat().st_mtime_ns == images


def test_a_new_formula_gets_what_compare_gives_it_and_nothing_else_is_trained(suite, tmp_path):
    formula = "x*tanh(exp(x))"
    card = nonlin.bench([formula, "tanh"], ["images", "pde"], out=tmp_path)
    before = trial_files(tmp_path)
    for part in SMALL:
        study = nonlin.load(tmp_path / part)
        assert study.labels == (formula,)
        own = {r.trial.seed: r.outcome.scores for r in study.records}
        name = {"images": "test_accuracy", "pde": "test_relative_error"}[part]
        assert card.placings[part, formula].scores == {n: own[n][name] for n in range(5)}
    again = nonlin.bench([formula, "tanh"], ["images", "pde"], out=tmp_path)
    assert again.verdicts == card.verdicts and trial_files(tmp_path) == before
    settings = {**SMALL["pde"].settings, "tune_lr": True, "out": tmp_path / "pde"}
    assert not any(
        line.startswith("to run") for line in dry_run({"activations": formula, **settings})
    )


def test_auto_adds_seeds_only_where_a_verdict_is_undecided(suite, tmp_path):
    (board,) = read_boards("pde")
    known = next(name for name in ("sine", "sigmoid") if len(board.known[name].scores) == 5)
    functions = ["x*tanh(exp(x))", "log(x)", known]
    first = nonlin.bench(functions, "pde", out=tmp_path)
    wanted = {key: placing.next_look or 5 for key, placing in first.placings.items()}
    assert set(wanted.values()) == {5, 10}
    card = nonlin.bench(functions, "pde", out=tmp_path, seeds="auto")
    assert {key: len(placing.scores) for key, placing in card.placings.items()} == wanted
    assert "On pde, log(x) diverged in 5 of 5 runs." in repr(card)

    card = nonlin.bench(known, "pde", out=tmp_path, seeds=10)
    added = nonlin.load(tmp_path / f"pde-{known}")
    assert [record.trial.seed for record in added.records] == [5, 6, 7, 8, 9] and not added.tuning
    assert board.known[known].settings.items() <= added.records[0].trial.settings.items()
    assert card.verdicts["pde", known].seeds == 10


def test_a_function_that_is_unfit_is_not_trained(suite, tmp_path, capsys):
    for function, part, reason in [("abs(x)", "pde", "its second"), ("geglu", "images", "a gate")]:
        with pytest.raises(SystemExit, match="0"):
            main(["bench", function, "--tasks", part, "--out", str(tmp_path)])
        said = " ".join(capsys.readouterr().out.split())
        assert f"{function} is unfit for {part}, and is not run there: {reason}" in said
    assert not trial_files(tmp_path)


def test_an_error_in_the_users_code_is_shown_and_costs_only_its_own_row(suite, tmp_path):
    def broken(x):
        if len(x) == 32:
            raise KeyError("no luck")
        return x.tanh()

    card = nonlin.bench({"broken": broken, "own": torch.nn.Softsign}, "pde", out=tmp_path, seeds=2)
    assert [placing.label for placing in card.failed] == ["broken"]
    assert "failed with KeyError: 'no luck'" in repr(card)
    assert list(card.verdicts) == [("pde", "own")]


def test_other_data_is_refused_before_any_part_is_trained(suite, tmp_path, monkeypatch):
    fewer = replace(SMALL["images"], settings={**SMALL["images"].settings, "subset": 500})
    monkeypatch.setitem(PARTS, "images", fewer)
    with pytest.raises(NonlinError, match=r"cannot be compared.*--tasks text,table,field,pde,"):
        nonlin.bench("x*x", ["images", "pde"], out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_studies_on_one_pool_share_a_trial_that_both_ask_for(driver, tmp_path):
    settings = {"data": "helmholtz", "steps": 5, "tune": False, "activations": "tanh"}
    studies = [driver.plan(settings | {"seeds": n, "out": tmp_path / str(n)}, "") for n in (1, 2)]
    ended = []
    short, long = driver.run(studies, lambda running, study: ended.append(len(study.records)))
    assert ended == [1, 2]
    assert short.records[0].environment == long.records[0].environment  # Even in its seconds.
    assert nonlin.load(tmp_path / "1").records[0].outcome.scores == short.records[0].outcome.scores
