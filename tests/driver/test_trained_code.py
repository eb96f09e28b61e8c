"""From a study to a module that needs no nonlin, and computes what the trained model did."""

import pytest
import torch
from study_parts import a_record, an_entry
from torch.testing import assert_close

import nonlin
from nonlin import NonlinError, report
from nonlin.cli.main import main
from nonlin.driver.trained_code import trained_code
from nonlin.nn import ActivationModule

ACTIVATIONS = {
    "spline": "cubic_spline(knots=3, per_channel=True)",
    "bounded": "a*x + b*tanh(x); a=learn(1, 0.99, 1.01, per_channel=True); b=learn(0, low=0)",
    "gate": "gated(prelu)",
    "mixed": "relu then elu(alpha=learn(1)) then prelu",
    "fixed": "gelu",
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "write", report.write_csv)  # Charts are slow, and tested elsewhere.
        return nonlin.compare(
            ACTIVATIONS, "digits", "mlp(depth=3, width=6)", seeds=[3, 4], steps=10, lr=0.03,
            engine="reference", keep_models=True, workers=1, progress=False,
            out=tmp_path_factory.mktemp("study"),
        )  # fmt: skip


def classes(source):
    assert "nonlin" not in source
    exec(source, names := {})
    return [value for value in names.values() if isinstance(value, type)]


def trained_layers(results, label, seed):
    modules = results.load_model(label, seed).network.named_modules()
    return {path: module for path, module in modules if isinstance(module, ActivationModule)}


def assert_same(module, trained):
    x = torch.linspace(-3, 3, 60).view(10, 6)
    with nonlin.nn.execution.execution("reference"):
        assert_close(module(x), trained(x))


@pytest.mark.parametrize("label", ["spline", "bounded"])
def test_one_class_serves_every_layer(results, label):
    (made,) = classes(results.code(label, seed=4))
    layers = trained_layers(results, label, 4)
    assert len(layers) == 3
    for position, (path, trained) in enumerate(layers.items()):
        assert_same(made(position), trained)
        assert_same(made(path), trained)
    with pytest.raises(TypeError):  # It never passes initial values off as trained ones.
        made()


@pytest.mark.parametrize("label", ["spline", "mixed", "fixed"])
def test_one_layer_of_the_first_seed(results, label):
    for position, trained in enumerate(trained_layers(results, label, 3).values()):
        (made,) = classes(results.code(label, layer=position))
        assert_same(made(), trained)


def test_a_gate_comes_with_its_product(results):
    made, gate = classes(results.code("gate"))
    assert_same(gate(made(1)), results.load_model("gate").network.activation2)


def test_the_command(results, capsys):
    with pytest.raises(SystemExit) as end:
        main(["show", "bounded", "--from", str(results.folder), "--seed", "4", "--layer", "1"])
    assert end.value.code == 0
    assert capsys.readouterr().out == results.code("bounded", 4, layer=1)


@pytest.mark.parametrize(
    ("label", "choice", "message"),
    [
        ("mixed", {}, "Choose a layer"),
        ("mixed", {"layer": 3}, "layers 0 to 2, not 3"),
        ("spline", {"layer": -1}, "counted from 0"),
        ("spline", {"seed": 0}, r"seeds \[3, 4\]"),
        ("best", {}, "They are 'spline', 'bounded'"),
        ("splin", {}, "Did you mean 'spline'"),
    ],
)
def test_mistakes(results, label, choice, message):
    with pytest.raises(NonlinError, match=message):
        results.code(label, **choice)


def test_values_that_were_not_stored_are_not_made_up():
    with pytest.raises(NonlinError, match="stored no trained values"):
        trained_code(a_record(an_entry(activation="prelu")), None)
