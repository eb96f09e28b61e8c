import copy
import os
import pickle
import subprocess
import sys
from functools import partial

import pytest
import torch
from torch import nn
from trials import build, few_digits, identity, make_trial, run, task_for

from nonlin.errors import NonlinError
from nonlin.models import resolve
from nonlin.models.activations import sites
from nonlin.study.recipe import Recipe
from nonlin.training.identity import activation_identity
from nonlin.training.kept import load_model
from nonlin.usercode.identity import code_identity

CELL = """
import functools
import torch
from torch import nn

WIDTH = 16
KINDS = {"wide", "narrow", "deep"}

@functools.cache
def depth():
    return 1

class Net(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.hidden, self.act = nn.Linear(64, WIDTH * depth()), activation()
        self.head = nn.LazyLinear(10)
        self.kinds = KINDS

    @torch.enable_grad()
    def forward(self, x):
        return self.head(self.act(self.hidden(self.flat(x))) * 1.0)

    @staticmethod
    def flat(x):
        return x.view(len(x), -1)

def make(activation, scale=1):
    return Net(activation)
"""
LINEAR = (
    "from torch import nn\n"
    "def make(activation):\n"
    "    {imports}\n"
    "    hidden = nn.Linear(64, {width})\n"
    "    return nn.Sequential(nn.Flatten(), hidden, activation(), nn.LazyLinear(10))\n"
)


def from_cell(text, name="<cell 1>"):
    namespace = {"__name__": "__main__"}
    exec(compile(text, name, "exec"), namespace)
    return namespace["make"]


def python(code, **options):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


@pytest.fixture(autouse=True)
def clean_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("sizes", None)


def test_a_factory_with_lazy_layers_and_views_trains_repeatably():
    first, second = (run("tanh", from_cell(CELL), Recipe(epochs=3, lr=0.02)) for _ in range(2))
    assert first.epochs[-1].train_loss < 0.7 * first.epochs[0].train_loss
    assert first.without_timings() == second.without_timings()


def test_a_factory_is_told_what_it_asks_for():
    told = {}

    def make(activation, num_classes, input_shape, in_channels):
        told.update(classes=num_classes, shape=input_shape, channels=in_channels)
        return nn.Sequential(activation())

    resolve(make).build(nn.Tanh, (3, 5, 7), 4)
    assert told == {"classes": 4, "shape": (3, 5, 7), "channels": 3}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("WIDTH = 16", "WIDTH = 17"),
        ("return 1", "return 2"),
        ("* 1.0", "* 2.0"),
        ("x.view", "x.reshape"),
        ("scale=1", "scale=2"),
        ("nn.LazyLinear", "nn.LazyConv1d"),
        ('"deep"', '"shallow"'),
    ],
)
def test_editing_anything_that_a_factory_uses_changes_its_identity(old, new):
    assert code_identity(from_cell(CELL)) != code_identity(from_cell(CELL.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("WIDTH = 16", "WIDTH = 17"),
        ("return 1", "return 2"),
        ("* 1.0", "* 1.000001"),
        ("* 1.0", "* torch.tensor(1.000001)"),
        ("* 1.0", "* (1.0 if len(x) < 50 else 2.0)"),
        ("self.flat(x)", "nn.functional.dropout(self.flat(x), 1e-9, self.training)"),
        ("self.kinds = KINDS", "self.hidden.bias.requires_grad_(False)"),
        ("self.kinds = KINDS", "self.hidden.bias.data[3] += 1e-6"),
        ("self.kinds = KINDS", "self.hidden.weight.register_hook(lambda g: 2 * g)"),
    ],
)
def test_a_model_that_is_or_does_anything_else_has_another_identity(old, new):
    assert identity(from_cell(CELL)) != identity(from_cell(CELL.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new"),
    [("WIDTH = 16", "WIDTH = 2 * 8  # a note"), ("scale=1", "scale=2"), ("Net", "Network")],
)
def test_an_edit_that_builds_the_same_model_keeps_its_identity(old, new):
    assert identity(from_cell(CELL)) == identity(from_cell(CELL.replace(old, new)))


def test_what_a_factory_does_for_one_activation_alone_is_part_of_that_ones_identity():
    branching = CELL.replace("WIDTH * depth()", "WIDTH + ('sine' in repr(activation()))")
    plain = branching.replace("'sine'", "'absent'")
    assert identity(from_cell(branching), "sine") != identity(from_cell(plain), "sine")
    assert identity(from_cell(branching), "tanh") == identity(from_cell(plain), "tanh")


def test_an_activation_is_known_by_what_it_does(monkeypatch):
    def clipped(x):
        return x.clamp(max=float(os.environ["CEILING"]))

    identities = []
    for ceiling in ("1e6", "1e6", "2e6"):
        monkeypatch.setenv("CEILING", ceiling)
        identities.append(activation_identity(clipped))
    assert identities[0] == identities[1] != identities[2]
    assert activation_identity(nn.LeakyReLU(0.1)) != activation_identity(nn.LeakyReLU(0.10001))


def test_a_layer_that_outlives_a_trial_gets_its_weights_back(tmp_path):
    backbone = nn.Sequential(nn.Linear(64, 32), nn.BatchNorm1d(32))

    def make(activation):
        return nn.Sequential(nn.Flatten(), backbone, activation(), nn.Linear(32, 10))

    first, second = (run("relu", make, weights=tmp_path / "kept") for _ in range(2))
    assert first.without_timings() == second.without_timings()
    before = backbone[0].weight.clone()
    kept = load_model(make_trial("relu", make), tmp_path / "kept", model=make)
    assert torch.equal(backbone[0].weight, before)
    assert not torch.equal(kept.network[1][0].weight, before)


def test_a_factory_takes_arguments(tmp_path):
    text = LINEAR.format(imports="", width="width").replace("(activation)", "(activation, width)")
    (tmp_path / "net.py").write_text(text)
    assert build("relu", f"{tmp_path / 'net.py'}:make(width=5)").network[1].out_features == 5


def test_running_a_cell_again_or_using_the_model_keeps_its_identity():
    make = from_cell(CELL)
    before = code_identity(make)
    run("relu", make, Recipe(epochs=1))
    pickle.dumps(resolve(make))
    moved = from_cell("\n\n# a note\nseeds = 10\n" + CELL, "<cell 9>")
    assert code_identity(make) == code_identity(moved) == before


def test_a_class_that_belongs_to_no_module_is_known_by_its_code():
    first, second = {}, {}
    exec(CELL, first)
    exec(CELL.replace("* 1.0", "* 2.0"), second)
    assert code_identity(first["Net"]) != code_identity(second["Net"])


def test_values_bound_to_a_factory_are_part_of_its_identity():
    make = from_cell(CELL)
    assert code_identity(partial(make, scale=2)) != code_identity(partial(make, scale=3))


def test_an_identity_is_the_same_in_another_process():
    code = f"{CELL}\nfrom nonlin.usercode.identity import code_identity\nprint(code_identity(make))"
    code += f"\nimport sys; sys.path = {sys.path}; import trials; print(trials.identity(make))"
    there = python(code, env=os.environ | {"PYTHONHASHSEED": "1"})
    assert there.decode().split() == [code_identity(from_cell(CELL)), identity(from_cell(CELL))]


@pytest.mark.parametrize("inside", [False, True])
def test_editing_a_file_that_the_model_imports_changes_its_identity(tmp_path, inside):
    text = LINEAR.format(imports="import sizes" * inside, width="sizes.WIDTH")
    (tmp_path / "net.py").write_text(text if inside else f"import sizes\n{text}")
    identities = []
    for width in (8, 8, 16):
        (tmp_path / "sizes.py").write_text(f"WIDTH = {width}")
        sys.modules.pop("sizes", None)
        identities.append(identity(f"{tmp_path / 'net.py'}:make"))
    assert identities[0] == identities[1] != identities[2]


def test_a_models_files_travel_with_it(tmp_path):
    (tmp_path / "sizes.py").write_text("def width():\n    return 24")
    text = "import sizes\n" + LINEAR.format(imports="", width="sizes.width()")
    (tmp_path / "net.py").write_text(text, encoding="utf-8-sig", newline="\r\n")
    packed = pickle.dumps(resolve(f" {tmp_path / 'net.py'} : make "))
    for file in tmp_path.glob("*.py"):
        file.unlink()
    code = (
        "import pickle, sys; print(pickle.load(sys.stdin.buffer).build(lambda: None, (1,), 1)[1])"
    )
    assert b"out_features=24" in python(code, input=packed)


def test_a_module_in_the_working_folder_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sizes.py").write_text(LINEAR.format(imports="", width=12))
    assert run("relu", "sizes:make", Recipe(epochs=1)).parameters == 65 * 12 + 13 * 10


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (None, "make", "There is no file"),
        ("def make(activation): ...", "mak", "Did you mean 'make'"),
        ("def make(:", "make", "cannot be loaded: SyntaxError"),
        ("import absent_module", "make", "cannot be loaded: ModuleNotFoundError"),
        ("def make(): ...", "make", "must take the activation"),
        ("def make(activation, width): ...", "make", "width"),
        ("def make(activation, width=1): ...", "make(widht=2)", "Did you mean 'width'"),
        ("def make(activation, width=1): ...", "make(2)", "by name"),
        ("make = 3", "make", "not int"),
    ],
)
def test_a_faulty_file_is_explained(tmp_path, text, name, message):
    if text:
        (tmp_path / "net.py").write_text(text)
    with pytest.raises(NonlinError, match=message):
        task_for(few_digits(), f"{tmp_path / 'net.py'}:{name}").check(Recipe())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda act: nn.Sequential(nn.Flatten(), nn.Linear(64, 10), nn.ReLU()), "never runs"),
        (lambda act: nn.Sequential(nn.Flatten(), act(), nn.Linear(64, 7)), r"not \(2, 7\)"),
        (lambda act: nn.Sequential(nn.Flatten(), act), "with the parentheses"),
        (lambda act: [act()], "must return a torch.nn.Module"),
        (lambda act: {"loss": 0.5}, "not dict. For a function that trains and scores"),
        (lambda act: act(torch.ones(1)), "maker of modules"),
    ],
)
def test_a_faulty_factory_is_explained(make, message):
    with pytest.raises(NonlinError, match=message):
        run("relu", make)


def given_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 16), nn.ReLU(inplace=True), nn.Linear(16, 10))


def test_fine_tuning_starts_from_a_copy_of_the_given_weights():
    model = given_model()
    untouched = copy.deepcopy(model.state_dict())
    assert run("prelu", model, Recipe(epochs=1)).learned.keys() == {"2"}
    network = build("tanh", model, seed=3).network
    assert sites(network).keys() == {"2"}
    torch.testing.assert_close(network.state_dict(), untouched, rtol=0, atol=0)
    torch.testing.assert_close(model.state_dict(), untouched, rtol=0, atol=0)
    assert type(model[2]) is nn.ReLU


def test_fine_tuning_leaves_frozen_layers_alone(tmp_path):
    model = given_model()
    model[1].requires_grad_(False)
    outcome = run("tanh", model, weights=tmp_path / "kept")
    tuned = load_model(make_trial("tanh", model), tmp_path / "kept", model=model).network
    assert torch.equal(tuned[1].weight, model[1].weight)
    assert not torch.equal(tuned[3].weight, model[3].weight)
    assert outcome.initial_layers[0].gradient > 0


def test_the_given_weights_are_part_of_the_identity():
    model = given_model()
    assert identity(model) == identity(given_model())
    model[3].bias.data[0] += 1e-6
    assert identity(model) != identity(given_model())


class Mixed(nn.Module):
    """Activations as a function call and inside PyTorch's Transformer layer."""

    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(8, 8), nn.Linear(64, 10)
        self.encoder = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)

    def forward(self, x):
        return self.head(self.encoder(torch.relu(self.embed(x[:, 0]))).flatten(1))


def test_fine_tuning_reaches_activations_that_are_not_modules():
    outcome = run("prelu", pickle.loads(pickle.dumps(resolve(Mixed()))), Recipe(epochs=1))
    assert len(outcome.learned) == len(outcome.epochs[0].layers) == 2
    assert all(values["alpha"] != [0.25] for values in outcome.learned.values())


def test_a_given_model_without_activations_is_refused():
    with pytest.raises(NonlinError, match="Found no activation"):
        run("tanh", nn.Sequential(nn.Flatten(), nn.Linear(64, 10)))
