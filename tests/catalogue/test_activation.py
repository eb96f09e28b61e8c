"""Looking activations up, and calling them on each kind of array."""

import pickle
import subprocess
import sys

import mpmath
import numpy as np
import pytest
import torch

import nonlin
from nonlin import NonlinError, get
from nonlin.catalogue.arrays import KERNEL_SIZE
from nonlin.catalogue.families import DEFINITIONS
from nonlin.formula import Parameter
from nonlin.formula.operators import plain

X = np.linspace(-4.01, 4.02, 41)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_contract(name):
    f = get(name)
    x = abs(X) if name == "log1mexp" else X
    assert (f.name, f.spec, f.label) == (name, name, name)
    assert f.note and f.family and f.latex and f.derivative_latex
    assert all(get(alias.upper()) == f for alias in f.aliases)
    assert pickle.loads(pickle.dumps(f)).formula == f.formula
    np.testing.assert_allclose(get(f.equation.text)(x), f(x), rtol=1e-9, atol=1e-15)
    curvature = (f.derivative(x + 1e-6) - f.derivative(x - 1e-6)) / 2e-6
    np.testing.assert_allclose(f.derivative(x, 2), curvature, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_code_to_copy(name):
    f, x = get(name), torch.tensor(abs(X) if name == "log1mexp" else X, requires_grad=True)
    for target, argument in ("numpy", x.tolist()), ("torch", x):
        assert "nonlin" not in f.code(target)
        exec(f.code(target), copied := {})
        value = copied[name](argument)
        np.testing.assert_allclose(value.tolist(), f(x.tolist()), rtol=1e-13)
        slope = copied[f"{name}_derivative"](argument)
        np.testing.assert_allclose(slope.tolist(), f.derivative(x.tolist()), rtol=1e-12)
    value.sum().backward()
    torch.testing.assert_close(x.grad, slope, rtol=1e-12, atol=1e-15)


def test_no_two_entries_share_a_name():
    spellings = [{plain(n) for n in (entry.name, *entry.aliases)} for entry in DEFINITIONS.values()]
    assert sum(map(len, spellings)) == len(set().union(*spellings))


@pytest.mark.parametrize(
    ("typed", "spec"),
    [
        ("LeakyReLU", "leaky_relu"),
        ("\ufeff Leaky-ReLU\r\n", "leaky_relu"),
        ("leaky relu", "leaky_relu"),
        ("linear", "identity"),
        ("nn.LeakyReLU(0.2)", "leaky_relu(alpha=0.2)"),
        ("F.leaky_relu(x, negative_slope=1/5)", "leaky_relu(alpha=0.2)"),
        ("elu(α=1.0)", "elu"),
        ("elu(x, a); a = 2", "elu(alpha=2)"),
        ("elu(alpha=learn(1))", "elu(alpha=learn(1))"),
        ("celu(alpha=learn(-1))", "celu(alpha=learn(-1, high=-0.001))"),
        ("prelu(0.1)", "prelu(alpha=learn(0.1))"),
        ("softplus(2)", "softplus(beta=2)"),
        ("|x|", "abs"),
        ("e^x", "exponential"),
        ("relu - 6", "relu(x) - 6"),
        ("0.5*relu + 0.5*tanh", "0.5*relu(x) + 0.5*tanh(x)"),
        ("2*elu(-x)", "2*(-x if -x > 0 else exp(-x) - 1)"),
        ("2*swish(x, beta=learn(2))", "2*(x*sigmoid(beta*x)); beta=learn(2)"),
        ("a*snake(x, a); a=learn(1)", "a*sine_ripple(x, a); a=learn(1, low=0.001)"),
    ],
)
def test_spellings(typed, spec):
    assert get(typed).spec == spec
    assert get(spec).formula == get(typed).formula


def test_each_use_of_a_learnable_function_has_its_own_parameters():
    assert [p.name for p in get("prelu(x) - prelu(-x)").formula.learned] == ["alpha", "alpha2"]


@pytest.mark.parametrize(
    ("typed", "label"),
    [
        ("Swish", "Swish"),
        (" x *  tanh(x)\u200b", "x * tanh(x)"),
        ("Süß <1>: x*tanh(x)", "Süß <1>"),
        ("mine(x) = x*tanh(x)", "mine"),
        ("steep: elu(alpha=3)", "steep"),
        ("f(x) = 2x", "f(x) = 2x"),
    ],
)
def test_labels(typed, label):
    assert get(typed).label == pickle.loads(pickle.dumps(get(typed))).label == label


def test_with_parameters():
    assert get("elu", alpha=np.float32(2)) == get("elu").with_parameters(a="4/2") == get("elu(2)")
    assert get("elu", alpha="learn(2, low=0)").parameters == {"alpha": Parameter("alpha", 2, 0)}
    assert get("gelu", approximate="tanh") == get("gelu_tanh")
    assert get("a*elu(x, alpha=a); a=1", a=3)(-100.0) == -9
    assert get("laplace(x, mu=m) + m; m=1", m=2)(2.0) == 2.5


@pytest.mark.parametrize(
    ("spec", "parameters", "message"),
    [
        ("reul", {}, "Did you mean 'relu'"),
        ("elu(alpah=2)", {}, "Did you mean 'alpha'"),
        ("relu", {"alpha": 2}, "It has none"),
        ("b*x; b=1", {"c": 2}, "no parameter 'c'"),
        ("elu", {"alpha": float("nan")}, "must be a number"),
        ("elu", {"alpha": "x"}, "must be a number"),
        ("elu(1, 2)", {}, "Too many arguments"),
        ("celu(alpha=0)", {}, "alpha != 0"),
        ("hard_tanh(2, 1)", {}, "min_val <= max_val"),
        ("elu(x, alpha=x)", {}, "cannot depend on x"),
        ("x + leaky_relu(0.2)", {}, r"leaky_relu\(x, "),
        ("elu; alpha=2", {}, "does not use 'alpha'"),
        ("x if x > threshold else 0", {}, "add '; threshold=1'"),
        ("+".join(["(" + "+".join(["prelu(x)"] * 20) + ")"] * 20), {}, "at most 256"),
        ("3", {}, "does not depend on x"),
        ("a\x1b[31m: x", {}, "printable"),
        ("gelu(" * 30 + "x" + ")" * 30, {}, "written out"),
        (3, {}, "a name or a formula"),
    ],
)
def test_mistakes(spec, parameters, message):
    with pytest.raises(NonlinError, match=message):
        get(spec, **parameters)


@pytest.mark.parametrize(
    "x", ["text", [1, [2]], [1j], None, 10**400], ids=lambda x: type(x).__name__
)
def test_only_real_numbers(x):
    with pytest.raises(NonlinError):
        get("relu")(x)


@pytest.mark.parametrize("size", [0, 6, 3 * KERNEL_SIZE])
@pytest.mark.parametrize("dtype", ["float16", "float32", ">f4", "longdouble", "int8", "bool"])
def test_arrays_of_any_type_and_layout(dtype, size):
    whole = (np.arange(2 * size) % 7 - 3).astype(dtype).reshape(2, size)
    whole.flags.writeable = False
    for x in whole, whole.T, whole[::-1, ::2], np.broadcast_to(whole[0], (3, size)):
        result = get("relu")(x)
        assert result.dtype == (x.dtype if x.dtype.kind == "f" else np.float64)
        assert np.array_equal(result, np.where(x > 0, x, 0))


def test_the_same_kind_of_thing_comes_back():
    f = get("identity")
    for x in 2.0, np.float32(2), np.float64(2), np.float16(2), np.array(2.0), np.ma.array([2.0]):
        assert type(f(x)) is type(f.derivative(x)) is type(x)
    assert type(f(2)) is float
    assert f.derivative([[1, 2]]).tolist() == [[1, 1]]
    assert f(np.ma.array([1.0, 2.0], mask=[True, False])).tolist() == [None, 2]
    assert not np.shares_memory(f(X), X)
    assert get("exp")(np.float32(100)) == np.inf
    with pytest.raises(NonlinError, match="from 1 to 8"):
        f.derivative(1.0, order=9)


@pytest.mark.parametrize("order", [3, 4, 8])
def test_derivatives_of_higher_order(order):
    right = [float(mpmath.diff(lambda z: z * mpmath.ncdf(z), x, order)) for x in X[::5]]
    for x in X[::5], X[::5].tolist(), torch.tensor(X[::5]):
        np.testing.assert_allclose(get("gelu").derivative(x, order), right, rtol=1e-9)


def test_the_fingerprint_says_what_is_computed_and_nothing_else():
    same = "leaky_relu(0.2)", "Mine: x if x > 0 else 0.2*x", "x if x > 0 else c*x; c=1/5"
    assert len({get(text).fingerprint for text in same}) == 1
    different = (
        "leaky_relu(0.25)", "prelu", "prelu(0.1)", "nn.PReLU(8)", "prelu(learn(0.25, low=0))",
        "rrelu", get("rrelu").formula.text, "cubic_spline", "cubic_spline(smoothness=1)",
    )  # fmt: skip
    assert len({get(text).fingerprint for text in different}) == len(different)


def test_which_functions_are_piecewise_linear():
    linear = "relu prelu abs hard_tanh step linear_spline (x+|x|)/2 x*(x>0) max(x,x/3) clip(x,0,6)"
    assert all(get(text).is_piecewise_linear for text in linear.split())
    curved = "relu2 hard_swish elu spline cubic_spline learnable_spline(start=relu) smelu(1e-6)"
    assert not any(get(text).is_piecewise_linear for text in curved.split())


def test_small_inputs_load_nothing_heavy():
    script = (
        "import sys, nonlin; nonlin.names(); f = nonlin.get('gelu'); f(1.0); f.derivative([1, 2]);"
        "print({'torch', 'numba', 'scipy', 'sympy', 'matplotlib', 'ray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
    assert "relu" in nonlin.names()
