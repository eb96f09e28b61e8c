import subprocess
import sys

import pytest

import nonlin


def test_list_has_a_line_for_each_function(run):
    assert [line.split()[0] for line in run("list").splitlines()] == nonlin.names()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("LeakyReLU", "leaky_relu"),
        ("relu? pau", "rational relu2 relu6"),
        ("Hard* --bounded", "hard_sigmoid hard_tanh"),
        ("--no-continuous", "hard_shrink step threshold"),
        ("--family Periodic --monotonic", "snake"),
        ("*elu --family rectifier --learnable", "prelu"),
        ("--family rectifier --differentiable --no-smooth", "relu2 star_relu"),
    ],
)
def test_list_filters(run, arguments, expected):
    assert run("list", "--names", *arguments.split()).split() == expected.split()


def test_list_suggests_a_name_when_nothing_matches(run):
    assert "Did you mean 'sigmoid'" in run("list", "sigmod")


def test_list_loads_nothing_slow_even_with_filters():
    command = [sys.executable, "-X", "importtime", "-m", "nonlin", "list", "--monotonic"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "scipy", "matplotlib", "numba", "pandas", "ray"}


def test_show(run):
    shown = run("show", "LeakyReLU")
    for part in "1 if x > 0 else alpha", "slope 0.01 to 1", "Keras", "def leaky_relu_derivative":
        assert part in shown


def test_show_defines_what_its_equations_use(run):
    shown = run("show", "gelu")
    assert "(1 + erf(x/sqrt(2)))/2" in shown
    assert "exp(-x^2/2)/sqrt(2*pi)" in shown
    assert "x/(2*sqrt(1 + x^2)) + 1" in run("show", "bent_identity")


def test_show_keeps_a_label_as_text(run):
    assert "[red]mine[/red]" in run("show", "[red]mine[/red]: x*tanh(x)")


def test_show_can_print_only_what_is_to_be_pasted(run):
    exec(run("show", "relu2", "--only", "numpy"), names := {})
    assert names["relu2_derivative"](3) == 6
    exec(run("show", "prelu", "--only", "module"), names)
    assert names["Prelu"]().alpha.tolist() == [0.25]
    assert run("show", "x^2", "--only", "LaTeX") == "f(x) = x^{2}\nf'(x) = 2\\,x\n"


def test_plot_keeps_an_earlier_chart_unless_it_is_named(run, tmp_path):
    (tmp_path / "activations.png").write_text("earlier")
    assert "activations-2.png" in run("plot", "relu", "gelu", "--span", "-2", "2")
    assert (tmp_path / "activations.png").read_text() == "earlier"
    run("plot", "relu", "--out", "figures/a.pdf")
    assert (tmp_path / "figures/a.pdf").read_bytes().startswith(b"%PDF")


def test_a_formula_may_start_with_a_minus(run, tmp_path):
    assert "decreasing" in run("show", "-x^3")
    run("plot", "-cos(x)", "relu", "--out", "a.svg")
    assert "-cos(x)" in (tmp_path / "a.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("list --family gates", "gated"),
        ("show gleu", "gelu"),
        ("show relu --only jax", "numpy, torch, module or latex"),
        ("show relu --onyl numpy", "--onyl"),
        ("plot relu --out a.jpg", ".png"),
        ("plot relu --spam 1 2", "--spam"),
        ("plot relu --span 2 1", "smaller first"),
        ("gallery site gleu", "gelu"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_written(run, tmp_path, arguments, cause):
    assert cause in run(*arguments.split(), status=2)
    assert not list(tmp_path.iterdir())
