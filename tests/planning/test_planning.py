import numpy as np
import pytest
from study_parts import a_record

import nonlin
from nonlin import NonlinError
from nonlin.api import file_settings
from nonlin.cli.main import main
from nonlin.driver.running import RunningStudy
from nonlin.runner import Runner, open_pool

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
    with open_pool(1, "cpu", None, "nonlin.training.jobs") as pool:
        settings = {"activations": activations, "data": "digits", **settings}
        return RunningStudy(settings, "", Runner(pool), print)


def entries(*activations, **settings):
    return plan(*activations, **settings).planned.entries


def to_run(*activations, **settings):
    study = plan(*activations, **settings)
    next(study.strategy(), None)
    return study.ledger.take_unstarted()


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
    text = 'data = ["photos", "digits"]\nmodel = "m.py:f(mode=\'a:b\')"\nout = "results"'
    (home / "s.toml").write_text(text)
    assert file_settings(home / "s.toml") == {
        "data": [f"{home}/photos", "digits"],
        "model": [f"{home}/m.py:f(mode='a:b')"],
        "out": home / "results",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rleu", "relu"),
        ("--seeds 0", "seeds cannot be 0"),
        ("--seeds many", "auto"),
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
        ("--no-tune --tune-budget 3", "turned off"),
        ("--seeds 3 --seeds 4", "--seeds is given 2 times"),
        ("--seeds 3 --max-seeds 9", "caps seeds=auto"),
        ("--max-seeds 100", "5 to 40"),
        ("--epochs 1 --steps 5", "only one"),
        ("--data helmholz", "Did you mean 'helmholtz'"),
        ("elu(alpha=[1,2]) --sweep alpha=3,4", "given twice"),
        ("--task txt", "Did you mean 'text'"),
        ("--task pde", "helmholtz and burgers"),
        ("--metric loss", "goes with an experiment"),
        ("--sweep depth", "depth=2,4,8"),
        ("--sweep dept=2,4 --model mlp", "Did you mean 'depth'"),
        ("--sweep lr=0.1,0.2 --lr 0.3", "given twice"),
        ("--model mlp(depth=8", "no model"),
        ("--model mlp(8)", "by name"),
        ("--model vit(heads=3)", "3 heads"),
        ("--export latx", "latex"),
        ("swiglu", "mlp, vit, gpt"),
        ("--experiment train", "Say what the scores are"),
        ("--experiment train --metric loss", "file.py:function"),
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
    assert len(plan(data=list(features)).planned.data) == 1
    assert len(plan(data=["digits", nonlin.load_data(features)], model="mlp").planned.data) == 2
    with pytest.raises(NonlinError, match="needs images"):
        plan(data=features, model="paper-cnn")


def test_two_names_for_one_function_share_their_trials():
    settings = {"seeds": [7, 7], "baseline": "ReLU", "tune": False}
    study = plan(["relu", "ReLU", "relu"], **settings)
    assert [entry.label for entry in study.planned.entries] == ["relu", "ReLU"]
    assert study.planned.baselines == ("ReLU",)
    assert len(to_run(["relu", "ReLU", "relu"], **settings)) == 1


def test_the_key_holds_what_a_name_means(monkeypatch):
    (named,), (other,) = entries(["leaky_relu"]), entries(["leaky_relu(alpha=0.3)"])
    assert named.trial.formula == nonlin.get("leaky_relu").fingerprint
    assert named.trial.with_changes(activation="renamed").key == named.trial.key
    assert named.trial.with_changes(formula=other.trial.formula).key == other.trial.key


def test_two_functions_need_two_names():
    with pytest.raises(NonlinError, match="Label them"):
        plan([lambda x: x.relu(), lambda x: x.tanh()])


def test_only_missing_and_failed_trials_remain():
    folder = plan().folder
    statuses = ["ok", "ok", "failed", "diverged"]
    first = sorted(to_run(seeds=2, tune=False), key=lambda entry: entry.trial.seed)
    for entry, status in zip(first, statuses, strict=True):
        folder.store_record(a_record(entry, status))

    def remaining(*activations, **settings):
        return [(e.label, e.trial.seed) for e in to_run(activations, tune=False, **settings)]

    assert remaining("ReLU", "gelu", seeds=2) == [("ReLU", 1)]
    assert remaining("gelu", "elu", seeds=3) == [("gelu", 2), ("elu", 0), ("elu", 1), ("elu", 2)]
    assert remaining("gelu", seeds=2, epochs=1) == [("gelu", 0), ("gelu", 1)]
    assert remaining("gelu", seeds=2, keep_models=True) == [("gelu", 0)]
    assert remaining("gelu", seeds=2, fresh=True) == [("gelu", 0), ("gelu", 1)]


@pytest.mark.parametrize(
    ("settings", "tuned"),
    [
        ({}, ("lr",)),
        ({"lr": 0.01}, ()),
        ({"recipe": {"lr": 0.01}}, ()),
        ({"sweep": {"lr": [0.01]}}, ()),
        ({"tune": False}, ()),
        ({"tune_lr": False}, ()),
        ({"recipe": "Paper"}, ()),
        ({"recipe": "paper", "tune_lr": True}, ("lr",)),
        ({"lr": 0.01, "tune_lr": True}, ("lr",)),
        ({"data": "helmholtz"}, ("lr", "frequency")),
        ({"data": "helmholtz", "lr": 0.01}, ("frequency",)),
        ({"data": None, "task": "field", "frequency": 3}, ("lr",)),
    ],
)
def test_what_the_user_leaves_open_is_tuned(settings, tuned):
    assert [entry.tuned for entry in entries(["tanh"], **settings)] == [tuned]


@pytest.mark.parametrize(
    ("settings", "seeds", "looks"),
    [
        ({}, 5, (5,)),
        ({"seeds": 5}, 5, None),
        ({"seeds": " Auto"}, 5, (5, 10, 20, 40)),
        ({"max_seeds": 12}, 5, (5, 10, 12)),
    ],
)
def test_the_default_seeds_are_the_first_look_and_a_count_is_a_fixed_design(settings, seeds, looks):
    request = plan(**settings).request
    assert (request.seeds, request.looks) == (list(range(seeds)), looks)


def test_a_repeated_option_is_a_grid_or_several_baselines(capsys):
    arguments = "compare relu gelu --data digits --seeds 1 --lr 0.001 --lr 0.01 --dry-run"
    _, listing, _ = command(capsys, *arguments.split(), "--baseline", "relu", "--baseline", "gelu")
    assert "lr=0.001, seed 0" in listing and "4 of 4 trials" in listing
    assert plan(baseline=["GELU", "relu"]).planned.baselines == ("gelu", "relu")


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "mlp(depth=[2, 4])"},
        {"model": ["mlp(depth=2)", "mlp(depth=4)"]},
        {"model": {"name": "mlp", "depth": [2, 4]}},
        {"model": "mlp", "sweep": {"depth": [2, 4]}},
        {"model": "mlp", "sweep": {"model.depth": range(2, 5, 2)}},
    ],
)
def test_the_ways_to_sweep_a_models_argument_agree(settings):
    found = [(entry.setting, entry.varied) for entry in entries(["relu"], **settings)]
    assert found == [(f"mlp(depth={n}) on digits", {"depth": n}) for n in (2, 4)]


@pytest.mark.parametrize(
    ("activation", "settings"),
    [
        ("leaky_relu(alpha=[0.1, 0.2])", {}),
        ({"name": "leaky_relu", "alpha": [0.1, 0.2]}, {}),
        ("leaky_relu", {"sweep": {"alpha": [0.1, 0.2]}}),
    ],
)
def test_the_ways_to_sweep_an_activations_parameter_agree(activation, settings):
    found = [(e.label, e.family, e.swept) for e in entries(["relu", activation], **settings)]
    assert found == [
        ("relu", "", {}),
        ("leaky_relu(alpha=0.1)", "leaky_relu", {"alpha": 0.1}),
        ("leaky_relu(alpha=0.2)", "leaky_relu", {"alpha": 0.2}),
    ]


def test_a_labelled_formula_keeps_its_label_in_a_sweep():
    found = entries(["My own: x*sigmoid(b*x); b=[1, 2]", "x + b*sin(x); b=[1, 2]"])
    assert [entry.label for entry in found[:2]] == ["My own(b=1)", "My own(b=2)"]
    assert [nonlin.get(entry.label).parameters for entry in found[2:]] == [{"b": 1}, {"b": 2}]
    assert len({entry.family for entry in found}) == 2


def test_a_name_with_two_owners_is_not_guessed():
    with pytest.raises(NonlinError, match=r"activation\.width or model\.width"):
        plan(["x/width; width=1"], model="mlp", sweep={"width": [1, 2]})


@pytest.mark.parametrize(
    ("typed", "label", "spec"),
    [
        ("SwiGLU", "SwiGLU", "gated(silu)"),
        ("geglu", "geglu", "gated(gelu)"),
        ("Mine: gated(x*tanh(x))", "Mine", "gated(x*tanh(x))"),
        ("sine then ReLU", "sine then ReLU", "sine then relu"),
        ("SIREN first: sin(2x) then tanh then relu", "SIREN first", "sin(2*x) then tanh then relu"),
    ],
)
def test_gates_and_layers_are_contenders(typed, label, spec):
    (entry,) = entries([typed], model="mlp")
    assert (entry.label, entry.trial.spec) == (label, spec)


def test_a_gated_module_is_the_same_contender_as_its_name():
    named, made = entries(["swiglu", nonlin.get("silu").gated()], model="mlp")
    assert named.trial == made.trial != entries(["silu"], model="mlp")[0].trial


def test_a_study_begins_by_showing_how_it_read_each_formula(capsys):
    plan(["relu", "Mine: x·σ(2x)"], data="digits")
    assert capsys.readouterr().out == "Mine is read as: x*sigmoid(2*x)\n"
    plan(["x * tanh(x)", "x*log(x)"], data="digits")
    assert capsys.readouterr().out == "x*log(x) has no value at x = -0.3, so it may well diverge.\n"


@pytest.mark.parametrize("name", ["β", "\\beta", "activation.β"])
def test_a_swept_name_is_spelled_as_in_a_formula(name):
    found = entries(["x*sigmoid(βx); β=1"], sweep={name: [1, 2]})
    assert [entry.swept for entry in found] == [{"beta": 1}, {"beta": 2}]


def test_a_sweep_of_nothing_says_what_there_is():
    with pytest.raises(NonlinError, match=r"activation takes alpha\. The model takes none\."):
        plan(["elu"], sweep={"depth": [1, 2]})


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--lr=0.001,0.01", "--lr takes a plain number, not '0.001,0.01'. To try several, repeat"),
        ("--workers=2x", "--workers takes a plain whole number, not '2x'."),
    ],
)
def test_a_number_that_cannot_be_read_is_quoted(option, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["compare", "relu", option])
    assert message in capsys.readouterr().err


def test_a_function_with_no_second_derivative_is_unfit_for_an_equation():
    study = plan(["tanh", "relu", "relu2", "reglu", "prelu"], data="helmholtz").planned
    assert [entry.label for entry in study.entries] == ["tanh", "relu2", "reglu"]
    assert [note.split()[:3] for note in study.notes] == [
        [n, "is", "unfit"] for n in ("relu", "prelu")
    ]
    with pytest.raises(NonlinError, match=r"relu is unfit for burgers.*nothing to compare"):
        plan(["tanh", "relu"], data="burgers")
