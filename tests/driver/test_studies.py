"""Whole studies, with real workers. Most use the reference engine, which compiles nothing."""

import csv
import importlib
import os
import signal
import subprocess
import sys

import psutil
import pytest
import torch
from study_parts import SLOW_MODEL, finish, is_gone, numbers, start, stored_files, wait_until
from torch import nn

import nonlin
from nonlin import NonlinError, report

QUICK = {"data": "digits", "epochs": 1, "engine": "reference", "workers": 1}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report, "write", report.write_csv)  # Charts are slow, and tested elsewhere.
    (tmp_path / "slow.py").write_text(SLOW_MODEL)


def test_a_study_is_tuned_stored_resumed_and_its_models_load(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as a notebook does, which is no terminal
    settings = {"model": "mlp", "seeds": 2, "tune_budget": 2, **QUICK}
    results = nonlin.compare(["relu", "x * sigmoid(x)"], keep_models=True, **settings)
    folder = tmp_path / "runs" / "mlp-digits"
    shown = capsys.readouterr().err
    assert "[8/8] " in shown and "x * sigmoid(x), seed 1: accuracy " in shown
    assert "relu, mlp on digits: chose lr=" in shown and "\x1b" not in shown
    assert [record.outcome.test_accuracy for record in results.tuning] == [None] * 4
    with (folder / "trials.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["activation"] for row in rows] == ["relu", "x * sigmoid(x)"] * 2
    assert all(float(row["test_accuracy"]) > 0.3 for row in rows)
    assert results.records[0].environment.versions["torch"] == torch.__version__

    images = torch.tensor(nonlin.load_data("digits").test.images)
    predicted = nonlin.load(folder).load_model("ReLU", seed=1)(images).argmax(1)
    assert predicted.tolist() == results.records[2].outcome.predictions.tolist()
    with pytest.raises(NonlinError, match=r"seeds \[0, 1\]"):
        results.load_model("relu", seed=5)

    before = stored_files(folder)
    (folder / "trials" / next(iter(before))).write_text("")
    nonlin.compare(["relu", "x * sigmoid(x)"], **settings)
    assert stored_files(folder) == before
    said = capsys.readouterr().err
    assert "0 of 8 trials to run" in said and "damaged" in said and "reused 8" in said


def test_local_code_runs_and_its_faults_spare_the_other_trials(tmp_path):
    marker = tmp_path / "died once"

    def build(activation):
        print("a model may print")
        return nn.Sequential(nn.Flatten(), nn.Linear(64, 16), activation(), nn.Linear(16, 10))

    class Broken(nn.Module):
        def forward(self, x):
            raise ValueError("my own bug")

    def dies_once(x):
        if not os.path.exists(str(marker)):  # noqa: PTH110
            marker.touch()
            os._exit(3)
        return x.relu()

    activations = ["relu", Broken(), dies_once, "exp(exp(exp(exp(x))))"]
    results = nonlin.compare(activations, model=build, seeds=1, tune=False, **QUICK)
    relu, broken, retried, _ = (record.outcome for record in results.records)
    assert [r.outcome.status for r in results.records] == ["ok", "failed", "ok", "diverged"]
    assert 'raise ValueError("my own bug")' in broken.error
    assert marker.exists() and retried.test_loss == pytest.approx(relu.test_loss)
    assert not [child for child in psutil.Process().children() if "runner" in str(child.cmdline())]


def test_a_model_whose_layers_do_not_fit_stops_the_study_with_one_line():
    def build(activation):
        return nn.Sequential(nn.Flatten(), nn.Linear(63, 16), activation(), nn.Linear(16, 10))

    with pytest.raises(nonlin.NonlinError, match=r"all failed.* shapes cannot be multiplied"):
        nonlin.compare(["relu", "gelu"], model=build, **QUICK)


@pytest.mark.heavy
def test_a_script_needs_no_main_guard(tmp_path):
    script = SLOW_MODEL + (
        "import nonlin\n"
        "print('top level')\n"
        "nonlin.compare(['relu', 'tanh'], 'digits', build, seeds=2, epochs=1, workers=2, out='o')\n"
    )
    (tmp_path / "script.py").write_text(script)
    ran = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert (ran.stdout + ran.stderr).count("top level") == 1
    assert [outcome["status"] for _, outcome in numbers(tmp_path / "o")] == ["ok"] * 4
    assert (tmp_path / "o" / "report.html").exists()


@pytest.mark.heavy
def test_numbers_do_not_depend_on_workers_or_neighbours():
    settings = {"data": "digits", "seeds": 1, "epochs": 1}
    nonlin.compare(["gelu"], out="alone", workers=4, **settings)
    nonlin.compare(["relu", "spline", "gelu"], out="beside", workers=1, **settings)
    assert numbers("alone") == numbers("beside")[2:]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        (("nn.Linear(16, 10)", "nn.Linear(15, 10)"), 1, "cannot be multiplied"),
        (("nn.Linear(16, 10)", "nn.Linear(16, 9)"), 2, "each of the 10 classes"),
    ],
)
def test_a_faulty_model_sets_the_exit_status(tmp_path, fault, status, message):
    (tmp_path / "slow.py").write_text(SLOW_MODEL.replace(*fault))
    study = start("compare", "relu", "--data", "digits", "--model", "slow.py:build", "--seeds", 1)
    assert message in finish(study, status)


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("SIGINT", 130),
        pytest.param("SIGTERM", 143, marks=pytest.mark.heavy),
        pytest.param("SIGKILL", -9, marks=pytest.mark.heavy),
    ],
)
def test_a_stopped_study_leaves_no_worker_and_says_how_to_go_on(tmp_path, ending, status):
    arguments = "compare relu --data digits --model slow.py:build --engine reference --workers 1"
    # A shell's background job ignores Ctrl-C, and the study would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    study = start(
        *arguments.split(),
        *["--epochs", 1, "--seeds", 999, "--no-tune", "--out", "o"],
    )
    wait_until(lambda: stored_files(tmp_path / "o"), study)
    (worker,) = psutil.Process(study.pid).children()
    study.send_signal(signal.Signals[ending])
    output = finish(study, status)
    wait_until(lambda: is_gone(worker))
    assert "Traceback" not in output
    assert ending == "SIGKILL" or f"run the same again: nonlin {arguments}" in output
    assert nonlin.load(tmp_path / "o").records


BACKBONE = """
from torch import nn

backbone, widths = nn.Linear(64, 32), [32]

def make(activation):
    widths.append(widths[-1] + 1)
    head = [nn.Linear(32, widths[-1]), nn.Linear(widths[-1], 10)]
    return nn.Sequential(nn.Flatten(), backbone, activation(), *head)
"""
HELPED = """
from torch import nn

def make(activation):
    import helper

    hidden = nn.Linear(64, helper.width())
    return nn.Sequential(nn.Flatten(), hidden, activation(), nn.LazyLinear(10))
"""
FIXED = {**QUICK, "lr": 0.01, "subset": 300, "progress": False, "out": "out"}


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The folder of an importable package, `own`."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "__init__.py").touch()
    yield tmp_path / "own"
    for name in [name for name in sys.modules if name.partition(".")[0] == "own"]:
        del sys.modules[name]


def test_nothing_that_a_trial_changes_reaches_the_next(package, tmp_path):
    (package / "net.py").write_text(BACKBONE)
    (tmp_path / "net.py").write_text(BACKBONE)

    def imports_it_late(activation):
        from own.net import make

        return make(activation)

    models = ["net.py:make", importlib.import_module("own.net").make, imports_it_late]
    results = nonlin.compare(["relu", "max(x,0)"], model=models, seeds=2, **FIXED)
    assert [verdict.difference for verdict in results.verdicts.values()] == [0] * 3
    assert {record.outcome.parameters for record in results.records} == {65 * 32 + 33 * 33 + 340}
    assert len({record.outcome.test_loss for record in results.records[:2]}) == 1


def test_a_trial_is_reused_only_while_its_model_is_the_same(tmp_path, monkeypatch):
    def study(helper, **settings):
        (tmp_path / "helper.py").write_text(f"import os\ndef width():\n    return {helper}")
        results = nonlin.compare(["relu"], model="net.py:make", seeds=1, **FIXED, **settings)
        return results.reused, results.records[0].outcome.parameters

    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("WIDTH", "2")
    (tmp_path / "net.py").write_text(HELPED)
    assert study("2") == (0, 160)
    assert study("int(os.environ['WIDTH'])") == (1, 160)
    monkeypatch.setenv("WIDTH", "512")
    assert study("int(os.environ['WIDTH'])") == (0, 38_410)
    assert study("512", fresh=True) == (0, 38_410)
    assert len(nonlin.load("out", everything=True).settings()) == 2


def test_a_file_edited_after_its_import_does_not_mix_two_models(package):
    (package / "net.py").write_text(HELPED.replace("helper.width()", "2").replace("helper", "os"))
    make = importlib.import_module("own.net").make
    nonlin.compare(["relu"], model=make, seeds=1, **FIXED)
    (package / "net.py").write_text(HELPED.replace("helper.width()", "512").replace("helper", "os"))
    results = nonlin.compare(["relu"], model=make, seeds=2, **FIXED)
    assert (results.reused, [r.outcome.parameters for r in results.records]) == (1, [160, 160])


def test_an_activation_that_the_model_cannot_build_is_refused_before_any_training(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_MODEL.replace("activation(16)", "activation()"))
    activations = ["relu", "prelu(alpha=learn(0.2, per_channel=True))"]
    with pytest.raises(NonlinError, match="each channel"):
        nonlin.compare(activations, model="slow.py:build", **FIXED)
    assert not (tmp_path / "out").exists()


def test_a_derived_file_that_cannot_be_written_stops_nothing(tmp_path, capsys):
    nonlin.compare(["relu"], seeds=1, **FIXED)
    (tmp_path / "out" / "trials.csv").unlink()
    (tmp_path / "out" / "trials.csv").mkdir()
    results = nonlin.compare(["relu"], seeds=3, **FIXED | {"progress": True})
    assert len(results.records) == 3
    assert "trials.csv" in capsys.readouterr().err
