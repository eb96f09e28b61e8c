import numpy as np
import pytest
from study_parts import a_record

import nonlin
from nonlin import NonlinError
from nonlin.cli.main import main
from nonlin.runner.agenda import Agenda
from nonlin.runner.conduct import prepare
from nonlin.runner.request import Request
from nonlin.runner.tuning import choices

STUDY = """\
activations = ["relu", {name = "leaky_relu", alpha = [0.1, 0.2]}]
models = ["mlp", "paper-cnn"]
data = "digits"
seeds = 2

[recipe]
epochs = 1
lr = [0.001, 0.01]
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan(activations=("relu", "gelu"), **settings):
    return prepare(Request({"activations": activations, "data": "digits", **settings}, None, ""))


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main(list(map(str, arguments)))
    return ending.value.code, *capsys.readouterr()


def dry_run(capsys, tmp_path, content):
    (tmp_path / "study.toml").write_bytes(content)
    return command(capsys, "run", "study.toml", "--dry-run")


def test_a_dry_run_lists_the_whole_grid_and_writes_nothing(capsys, tmp_path):
    status, listing, _ = dry_run(capsys, tmp_path, STUDY.encode())
    *lines, total = listing.splitlines()
    assert (status, len(set(lines))) == (0, 3 * 2 * 2 * 2)
    assert "to run  leaky_relu(alpha=0.2), paper-cnn on digits, lr=0.01, seed 1" in lines
    assert total == "runs/study: 24 of 24 trials to run."
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_study(capsys, tmp_path, encoding):
    saved = STUDY.replace("\n", "\r\n").encode(encoding)
    assert dry_run(capsys, tmp_path, saved) == dry_run(capsys, tmp_path, STUDY.encode())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", "no setting 'seed'. Did you mean 'seeds'"),
        ("seeds", "Seeds", "Did you mean 'seeds'"),
        ("epochs", "epoch", "Did you mean 'epochs'"),
        ("alpha", "alhpa", "alpha"),
        ("epochs = 1", "seeds = 3", "above the [recipe]"),
        ("epochs = 1", "epochs = []", "epochs is an empty list"),
        ("epochs = 1", "epochs = [1, 0]", "epochs cannot be 0"),
        ("epochs = 1", "name = 3", "no recipe '3'"),
        ("seeds = 2", "seeds = 2\nepochs = 3", "given twice"),
        ("seeds = 2", "seeds = true", "seeds cannot be True"),
        ("seeds = 2", "seeds = 99999", "at most 100,000"),
        ("seeds = 2", "tune_lr = true", "lr cannot also be a list"),
        ('"digits"', "digits", "line 3"),
        ('"digits"', r'"C:\Users\me"', "single quotes"),
        ("seeds = 2", r'out = "runs\new"', "single quotes"),
        ('"digits"', '"~photos"', "no data set or path '~photos'"),
        ("seeds = 2", 'skip_unreadable = "false"', "must be true or false"),
        ("seeds = 2", "subset = true", "subset must be"),
        ("seeds = 2", "image_size = true", "image size must be"),
        ("epochs = 1", "epochs = true", "epochs cannot be True"),
        ('"digits"', '{source = "digits", subsets = 9}', "Did you mean 'subset'"),
        ('"relu"', "3", "An activation is"),
        ('"relu"', "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("seeds = 2", "#" * 2_000_000, "too long"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_in_a_file_is_named(capsys, tmp_path, old, new, message):
    status, _, error = dry_run(capsys, tmp_path, STUDY.replace(old, new).encode())
    assert (status, error.count("\n")) == (2, 1)
    assert message in error


def test_paths_in_a_file_start_from_its_folder(tmp_path):
    home = tmp_path / "elsewhere"
    (home / "photos").mkdir(parents=True)
    (home / "s.toml").write_text('data = ["photos", "digits"]\nmodel = "m.py:f"\nout = "results"')
    request = Request.from_file(home / "s.toml", None, "")
    assert request.settings == {"data": [f"{home}/photos", "digits"], "model": [f"{home}/m.py:f"]}
    assert request.out == home / "results"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rleu", "relu"),
        ("--seeds 0", "seeds cannot be 0"),
        ("--seeds many", "--seeds"),
        ("--seed 3", "--seeds"),
        ("--epochs -1", "epochs cannot be -1"),
        ("--lr nan", "lr cannot be nan"),
        ("--model resnet", "resnet20"),
        ("--model missing.py:build", "no file missing.py"),
        ("--data cifar", "cifar10"),
        ("--recipe papr", "paper"),
        ("--data found/only/later --recipe papr", "no recipe 'papr'"),
        ("--data takn", "Did you mean 'taken'"),
        ("--model ~missing/net.py:build", "no file ~missing/net.py"),
        ("--engine quick", "'fast' or 'reference'"),
        ("--device gpu", "auto, cpu, cuda"),
        ("--workers 0", "workers cannot be 0"),
        ("--baseline mish", "not among"),
        ("--margin 0.005", "half a point is 0.5"),
        ("--tune-budget 3", "tune_lr"),
        ("0*x --scale-by-gain", "no initialisation gain"),
        ("--crop 8", "crop=8"),
        ("--out taken/results", "taken is a file"),
    ],
)
def test_a_mistake_in_a_command_is_one_line_and_leaves_nothing(
    capsys, tmp_path, arguments, message
):
    (tmp_path / "taken").touch()
    status, _, error = command(capsys, "compare", "relu", "--data", "digits", *arguments.split())
    assert (status, error.count("Error:"), "Traceback" in error) == (2, 1, False)
    assert message in error
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_arrays_are_one_data_set_and_names_are_several():
    features = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 2
    assert len(plan(data=list(features), model="mlp")[1].data) == 1
    assert len(plan(data=["digits", nonlin.load_data(features)], model="mlp")[1].data) == 2
    with pytest.raises(NonlinError, match="needs images"):
        plan(data=features)


def test_two_names_for_one_function_share_their_trials():
    design, layout, folder = plan(["relu", "ReLU", "relu"], seeds=[7, 7], baseline="ReLU")
    assert [entry.label for entry in layout.entries] == ["relu", "ReLU"]
    assert layout.baseline == "ReLU"
    assert len(Agenda(design, layout, folder).remaining()) == 1


def test_a_users_function_is_known_by_its_code():
    def key(function):
        return plan({"mine": function}, seeds=1)[1].entries[0].trial.key

    assert key(lambda x: x.relu() * 2) == key(lambda x: x.relu() * 2) != key(lambda x: x.relu() * 3)
    with pytest.raises(NonlinError, match="Label them"):
        plan([lambda x: x.relu(), lambda x: x.tanh()])


def test_only_missing_and_failed_trials_remain():
    _, layout, folder = plan(seeds=2)
    for entry, status in zip(layout.entries, ["ok", "diverged", "failed", "ok"], strict=True):
        folder.store_record(a_record(entry, status))

    def remaining(*activations, **settings):
        entries = Agenda(*plan(activations, **settings)).remaining().values()
        return [(entry.label, entry.trial.seed) for entry in entries]

    assert remaining("ReLU", "gelu", seeds=2) == [("ReLU", 1)]
    assert remaining("gelu", "elu", seeds=3) == [("elu", 0), ("elu", 1), ("gelu", 2), ("elu", 2)]
    assert remaining("gelu", seeds=2, epochs=1) == [("gelu", 0), ("gelu", 1)]
    assert remaining("gelu", seeds=2, keep_models=True) == [("gelu", 1)]


def test_tuning_gives_equal_budgets_and_heeds_validation_data_alone():
    agenda = Agenda(*plan(seeds=2, tune_lr=True))
    search = list(agenda.remaining().values())
    assert len(agenda.undecided) == 4
    for label in ("relu", "gelu"):
        rates = [entry.trial.recipe.lr for entry in search if entry.label == label]
        assert rates == [1e-4, 3.2e-4, 1e-3, 3.2e-3, 1e-2]
    assert all(entry.trial.tuning and entry.trial.seed not in (0, 1) for entry in search)

    best = {"relu": 1e-4, "gelu": 3.2e-3}
    for entry in search:
        wins = entry.trial.recipe.lr == best[entry.label]
        scores = {"val_accuracy": 0.5 + wins / 4, "test_accuracy": 0.5 - wins / 4}
        agenda.add(a_record(entry, "diverged" if entry.trial.recipe.lr == 1e-2 else "ok", **scores))
    searched = agenda.undecided
    agenda.review()
    assert list(choices(searched, agenda.entries)) == [
        "relu, paper-cnn on digits: chose lr=0.0001, the lowest tried.",
        "gelu, paper-cnn on digits: chose lr=0.0032.",
    ]
    judged = agenda.remaining().values()
    assert [(entry.label, entry.trial.recipe.lr) for entry in judged] == list(best.items()) * 2
    assert len({entry.setting for entry in judged}) == 1
