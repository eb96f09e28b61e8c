"""Where the true value or slope is finite, no spelling of a formula gives NaN or infinity."""

import math
import warnings

import numpy as np
import pytest
import torch
from formula import reference
from layer_checks import assert_near, gradients, in_float64
from numpy.testing import assert_allclose

import nonlin
from nonlin import NonlinError, get
from nonlin.catalogue.arrays import KERNEL_SIZE
from nonlin.formula.parameters import initial
from nonlin.models.cnn import paper_cnn
from nonlin.nn import factory
from nonlin.nn.execution import execution

MISH = "x*((1+e^x)^2-1)/((1+e^x)^2+1)"
LEARNED = "ln(e^(a*x) + e^(-b*x)) + x*sqrt(abs(x))/9; a=learn(1); b=learn(0.9)"
OVERFLOWING = [
    MISH, "ln(e^x+e^-x)", "2/(e^x+e^-x)", "x*e^x/sqrt(1+e^(2x))", "sinh(x)/cosh(x)",
    "x*e^x/(2+e^x)", "sqrt(softplus(x))", "log(sigmoid(x)*sigmoid(2x))", "phi(x)/Phi(x)",
    "sigmoid(x)/softplus(x)", "x^20/(1+x^20)", "2^x/(2^x+3^-x)", "log(2+exp(x^2))",
    "(e^(3x)+1)^(1/3)/e^(x/2)/(1+e^(x/2))", "x*tanh(e^x + e^(2x))", "sqrt(e^(2x))/e^x + x",
    "asinh(sinh(2x))", "max(e^x, 1)/(e^x + 3)", "sqrt((x+|x|)/2)*x",
]  # fmt: skip
WITH_HOLES = [
    "x*sqrt(abs(x))", "sin(x)/x", "x/(1-e^-x)", "x*log(abs(x))*x", "1/tanh(x) - 1/x",
    "(x-1)*sqrt(|x-1|)", "x^2*sin(1/x)*x", "exp(-1/x^2)", "(softplus(x) - ln(2))/x", "x*cbrt(x)",
    "(x^2-1)/(x-1)", "(x - sin(x))/x^3",
]  # fmt: skip
WITH_PARAMETERS = [
    LEARNED, "x/(1-exp(-b*x)); b=learn(1.5)", "sin(a*x)/x + c*x; a=learn(2); c=learn(0.5)",
    "x*|x|^p; p=learn(0.5)", "tanh(x-b)/(x-b); b=learn(0)",
    "(3x if x > -2 else b)/(b*x + x); b=learn(0.5)",
    "(e^(a*x)-e^(x/2))/x/cosh(x); a=learn(0.8)",
]  # fmt: skip
ALL = [*OVERFLOWING, *WITH_HOLES, *WITH_PARAMETERS]
POINTS = [-800, -200, -95, -50, -1, 0, 1, 2.5, 50, 95, 200, 800]


def truth(f, points=POINTS):
    """Rows: the value, the slope, and each learned parameter's partial derivative."""
    tree, values = f.formula.tree, {name: initial(v) for name, v in f.parameters.items()}
    columns = []
    for x in points:
        beside = x + reference.STEP**0.5  # a parameter's step would not leave a hole in x
        partials = [
            reference.around(tree, one.name, x=beside, **values)[1] for one in f.formula.learned
        ]
        columns.append([*reference.around(tree, x=x, **values), *partials])
    return np.array(columns).T


def assert_right(results, right, dtype):
    results = np.array([np.asarray(row, float) for row in results])
    right = right[: len(results)]
    fits = abs(right) < 1e30
    assert fits.mean() > 0.6
    tolerance = 2e-4 if dtype == "float32" else 1e-9
    assert_allclose(results[fits], right[fits], rtol=tolerance, atol=tolerance / 10)


def through_module(module, dtype, points=POINTS):
    x = torch.tensor(points, dtype=getattr(torch, dtype))
    module, rows = module.to(x.dtype), []
    for one in (part.clone().requires_grad_() for part in x.split(1)):
        value = module(one)
        gradients = torch.autograd.grad(value, [one, *module.parameters()])
        rows.append(torch.cat([value, *gradients]).tolist())
    return np.array(rows).T


def in_double(f):
    """A module whose initial values were never rounded to float32."""
    module = f.module().double()
    module.reset_parameters()
    return module


@pytest.mark.parametrize("text", ALL)
def test_numbers_small_arrays_and_stock_operations(text):
    f = get(text)
    right = truth(f)
    for dtype in "float32", "float64":
        for x in np.array(POINTS, dtype), np.array(POINTS * 2, dtype):
            assert_right([f(x)[: len(POINTS)], f.derivative(x)[: len(POINTS)]], right, dtype)
        with execution("reference"):
            assert_right(through_module(in_double(f), dtype), right, dtype)


def check_kernels(text, dtype):
    f, large = get(text), np.resize(np.array(POINTS, dtype), KERNEL_SIZE)
    right = truth(f)
    assert_right(through_module(in_double(f), dtype), right, dtype)
    assert_right([f(large)[: len(POINTS)], f.derivative(large)[: len(POINTS)]], right, dtype)


def test_a_kernel():
    check_kernels(MISH, "float32")


@pytest.mark.heavy
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("text", [*ALL[::5], LEARNED])
def test_kernels(text, dtype):
    check_kernels(text, dtype)


@pytest.mark.heavy
@pytest.mark.parametrize("text", [MISH, LEARNED])
def test_the_fused_layers_of_the_papers_network(text):
    torch.manual_seed(0)
    network = paper_cnn(factory(text), (3, 32, 32), 10).eval()
    images = 300 * torch.randn(8, 3, 32, 32)
    images[:, :, :12] = 0
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.zeros_(parameter)
    upstream = torch.randn(8, 10)
    actual = gradients(network, images, upstream)
    with execution("reference"):
        expected = gradients(*in_float64(network, images), upstream)
    for ours, theirs in zip(actual, expected, strict=True):
        assert_near(ours, theirs, 1e-3)


@pytest.mark.parametrize("text", [MISH, "ln(e^x+e^-x)", "2/(e^x+e^-x)", "x/(1-e^-x)"])
def test_under_transforms_that_cannot_branch(text):
    f, x = get(text), torch.tensor(POINTS, dtype=torch.float32)
    slope, value = torch.func.vmap(torch.func.grad_and_value(f))(x)
    assert_right([value, slope], truth(f), "float32")


@pytest.mark.heavy
def test_compiled_and_in_onnx(tmp_path):
    import onnxruntime

    f, x = get(LEARNED), torch.tensor(POINTS, dtype=torch.float32)
    module, right = f.module().eval(), truth(f)
    compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
    assert_right(through_module(compiled, "float32"), right, "float32")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (x,), tmp_path / "f.onnx", input_names=["x"], verbose=False)
    results = onnxruntime.InferenceSession(tmp_path / "f.onnx").run(None, {"x": x.numpy()})
    assert_right(results, right, "float32")


@pytest.mark.parametrize("engine", ["reference", pytest.param("fast", marks=pytest.mark.heavy)])
@pytest.mark.parametrize("channel_dim", [0, 1])
def test_each_channel_is_redone_with_its_own_parameters(engine, channel_dim):
    module = get("ln(e^(a*x) + e^-x); a=learn(1, per_channel=True)").module(3, channel_dim)
    module.a.data = torch.tensor([1.0, 2, 3])
    with execution(engine):
        y = module(torch.full((3, 3), 100.0))
        y.sum().backward()
    assert_allclose(y.detach().movedim(channel_dim, 1), [[100, 200, 300]] * 3)
    assert_allclose(module.a.grad, [300] * 3)


@pytest.mark.heavy
@pytest.mark.parametrize("text", ALL[::3])
def test_jax(text):
    import jax

    f, x = get(text), jax.numpy.asarray(POINTS, "float32")
    right = truth(f)
    assert_right([f(x), f.derivative(x)], right, "float32")
    assert_right(jax.vmap(jax.value_and_grad(f))(x), right, "float32")


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("x^2/(1 + x^2)", 1),
        ("x/sqrt(0.5 + x^2)", 1),
        ("log(1 + x^4)/log(x)", 4),
        ("sin(1/x)^2*x^2", 1),
    ],
)
def test_powers_of_huge_inputs(text, right):
    for x in torch.tensor([1e30]), torch.tensor([1e300], dtype=torch.float64):
        with execution("reference"):
            assert get(text)(x).item() == pytest.approx(right, rel=1e-6)
        assert get(text)(x.numpy()) == pytest.approx(right, rel=1e-6)


def test_beside_a_hole_cancellation_does_no_harm():
    x = torch.logspace(-36, -2, 200)
    with execution("reference"):
        for points in x, -x, x.double():
            assert_allclose(get("x/(1-e^-x)").derivative(points), 0.5 + points / 6, atol=2e-3)
    assert get("x*sqrt(|x|)")(1e-20) == pytest.approx(1e-30, rel=1e-12, abs=0)


def test_what_is_truly_infinite_or_undefined_stays_so():
    assert get("1/x")(0.0) == get("sqrt(x)").derivative(0.0) == math.inf
    assert get("cbrt(x)").derivative(0.0) == get("e^(2x)/(1 + e^x)")(1000.0) == math.inf
    assert math.isnan(get("x*log(x - 1)")(0.0))
    assert math.isnan(get(MISH)(math.nan))
    assert math.isnan(get("x*sin(x)")(math.inf))


def test_a_kink_spelled_with_a_root_has_the_slope_of_abs():
    assert get("sqrt(x^2)").derivative(0.0) == 0
    assert get("(x + sqrt(x^2))/2").derivative(0.0) == 0.5


def test_the_catalogue_pays_for_none_of_this():
    for name in nonlin.names():
        formula = get(name).formula
        assert "redo" not in formula.source("lanes"), name
        assert not any(hole.is_finite for f in (formula, formula.derivative()) for hole in f.holes)


@pytest.mark.parametrize(
    "text", ["x*(1/2 + atan(x)/pi)", "x*(sqrt(x^2 + 2) + x)", "x*sin(1/x)", MISH, "x - ln(e^x + 3)"]
)
def test_values_at_infinity_are_the_limits(text):
    f = get(text)
    assert [f(-math.inf), f(math.inf)] == pytest.approx(list(f.properties.limits), abs=1e-5)


def test_the_limit_of_the_cauchy_gate():
    assert get("x*(1/2 + atan(x)/pi)")(-math.inf) == pytest.approx(-1 / math.pi, rel=1e-15)


@pytest.mark.parametrize(
    ("text", "bounds"),
    [
        ("x + sin(a*x)^2/a; a=learn(1)", (0.001, math.inf)),
        ("tanh(x/(2a^2)); a=learn(-1)", (-math.inf, -0.001)),
        ("sin(a*x)*(a*x)^-1; a=learn(1, low=0, high=3)", (0.001, 3)),
        ("x/(1 - a); a=learn(0.5)", (-math.inf, 0.999)),
        ("x*sqrt(a); a=learn(2)", (0.001, math.inf)),
        ("x/(1 + a^2); a=learn(1)", (-math.inf, math.inf)),
        ("x if a == 0 else (exp(a*x) - 1)/a + a; a=learn(0)", (-math.inf, math.inf)),
    ],
)
def test_a_learned_divisor_keeps_its_sign(text, bounds):
    f = get(text)
    assert f.parameters["a"].bounds == bounds
    assert get(f.spec) == f


def test_a_learned_divisor_that_reaches_zero_still_trains():
    module, x = get("x + sin(a*x)^2/a; a=2", a="learn(1)").module(), torch.linspace(-3, 3, 7)
    torch.nn.init.zeros_(module.a)
    with execution("reference"):
        module(x).sum().backward()
        assert_allclose(module(x).detach(), x, atol=0.02)
    assert module.a.grad.isfinite().all()
    with pytest.raises(NonlinError, match="divides by zero at a = 0"):
        get("x/a; a=learn(0)")
