"""Exported code needs no nonlin, and autograd gets the derived slopes from it."""

import warnings

import numpy as np
import pytest
import torch
from torch.func import functional_call, grad, jacfwd, vmap
from torch.testing import assert_close

import nonlin
from nonlin import NonlinError, get
from nonlin.nn.execution import execution

TYPED = [
    "cos(5x)*exp(-x^2)", "x*sqrt(abs(x))", "x^1.5 if x > 0 else 0",
    "sqrt(x) if x > 0 else -sqrt(1 - x)",
    "x*((1+e^x)^2-1)/((1+e^x)^2+1)", "ln(e^x+e^-x)", "2/(e^x+e^-x)", "sqrt(softplus(x))",
    "sin(x)/x", "x/(1-exp(-b*x)); b=learn(1.5)", "x + sin(a*x)^2/a; a=learn(1)",
    "max(x, 0) + clip(x, -1, 1)",
    "ln(e^(a*x) + e^(-x/2)); a=learn(1, low=0.5, high=2)", "log(cosh(x))*sech(x)",
    "x if x > 0 else lambda*(e^x - 1)*type; lambda=learn(1, high=3); type=learn(2)",
]  # fmt: skip
QUICK = ["softplus", "elu", "tanh_exp", "squareplus", "prelu", "step", *TYPED[:10]]
X = torch.tensor([-100, -20, -3, -1, -0.5, 0, 0.3, 1, 2.5, 6, 20, 100], dtype=torch.float64)


def exported(f, *arguments, target="module", **options):
    source = f.code(target, **options)
    assert "nonlin" not in source
    exec(source, names := {})
    if target != "module":
        return names[f.name or "activation"]
    return names[(f.name or "activation").title().replace("_", "")](*arguments)


def derivatives(module, x, orders):
    """The value, its derivatives, and the gradient that each of them gives the parameters."""
    x = x.clone().requires_grad_()
    results = [module(x)]
    for _ in range(orders):
        total = (results[-1] + 0 * x).sum()
        results += torch.autograd.grad(total, x, create_graph=True)
    parameters = list(module.parameters())
    if parameters:
        results += torch.autograd.grad(results[0].sum() + results[1].sum(), parameters)
    return results


def assert_close_where_finite(actual, right, tolerance):
    for one, other in zip(actual, right, strict=True):
        finite = other.abs() < 1e30
        assert_close(one.double()[finite], other[finite], rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, marks=() if text in QUICK else pytest.mark.heavy)
        for text in (*nonlin.names(), *TYPED)
    ],
)
def test_the_module_has_the_derived_slopes_and_curvatures(text):
    f, x = get(text), X[X > 0] if text == "log1mexp" else X
    with execution("reference"):
        ours = f.module().double().eval()
        right = derivatives(ours, x, 2)
    module = exported(f).eval()
    assert_close_where_finite(derivatives(module, x.float(), 2), right, 2e-4)
    assert_close_where_finite(derivatives(module.double(), x, 2), right, 1e-9)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")  # by forward mode itself
@pytest.mark.parametrize("text", ["softplus", "elu", "tanh_exp", "sigmoid", *TYPED[:9:2]])
def test_the_function_under_torch_func(text):
    f = get(text)
    function = exported(f, target="torch")
    with execution("reference"):
        right = [f.derivative(X), f.derivative(X, 2), f.derivative(X, 2)]
    transformed = grad(function), grad(grad(function)), jacfwd(jacfwd(function))
    assert_close_where_finite([vmap(each)(X) for each in transformed], right, 1e-9)


def test_the_curvature_of_a_wavelet():
    function = exported(get("cos(5x)*exp(-x^2)"), target="torch")
    assert grad(grad(function))(torch.tensor(0.0)) == -27


@pytest.mark.parametrize("name", ["sigmoid", "tanh", "elu", "softplus", "gelu"])
def test_the_functions_slopes_keep_their_digits_in_the_tails(name):
    x = torch.tensor([-12.0, 12.0, 25.0])
    slope = vmap(grad(exported(get(name), target="torch")))(x)
    np.testing.assert_allclose(slope, get(name).derivative(x.double().numpy()), rtol=1e-4)


@pytest.mark.parametrize("text", TYPED[4:9])
def test_numpy_code_survives_overflow_and_holes(text):
    exec(get(text).code("numpy"), names := {})
    x = X.numpy()
    np.testing.assert_allclose(names["activation"](np.float32(x)), get(text)(x), 1e-4, 1e-6)
    slope = names["activation_derivative"](np.float32(x))
    np.testing.assert_allclose(slope, get(text).derivative(x), 1e-4, 1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "nn.PReLU(3)",
        "cubic_spline(per_channel=True)",
        "a*x + b*tanh(x); a=learn(1, 0.9, 1.1, per_channel=True); b=learn(0, low=0)",
    ],
)
@pytest.mark.parametrize("channel_dim", [1, -1])
def test_the_module_trains_as_ours_does_and_takes_its_values(text, channel_dim):
    f, x = get(text), torch.randn(5, 3, 3, generator=torch.Generator().manual_seed(0))
    ours, module = f.module(3, channel_dim), exported(f, 3, channel_dim)
    with execution("reference"):
        for each in ours, module:
            optimiser = torch.optim.SGD(each.parameters(), lr=0.05)
            for _ in range(5):
                optimiser.zero_grad()
                (each(x) + x).square().sum().div(5).backward()
                optimiser.step()
        assert_close(module.state_dict(), ours.state_dict())
        assert not torch.allclose(module(x), f(x), atol=0.01)
        assert_close(exported(f, 3, channel_dim, learned=ours.learned_values())(x), ours(x))


def test_mistakes():
    with pytest.raises(NonlinError, match="does not learn 'beta'"):
        get("prelu").code("module", {"beta": [1]})
    with pytest.raises(NonlinError, match="given 2 values"):
        get("prelu").code("module", {"alpha": [1, 2]})


def test_functions_say_that_they_train_nothing():
    assert all('"module"' in get("prelu").code(target) for target in ("numpy", "torch"))


def test_rrelu_draws_its_slopes_in_training():
    assert exported(get("rrelu"))(-torch.ones(50)).unique().numel() > 40


@pytest.mark.heavy
@pytest.mark.parametrize("text", ["softplus", "mpelu", "narrow_spline", TYPED[5], TYPED[9]])
def test_the_module_compiled_and_in_onnx(text, tmp_path):
    import onnxruntime

    f, x = get(text), X.float()
    module = exported(f).eval()
    with execution("reference"):
        right = [f(X), f.derivative(X)]
    parameters = {name: value.detach() for name, value in module.named_parameters()}
    slope = grad(lambda x: functional_call(module, parameters, x).sum())
    torch.compiler.reset()
    compiled = [
        torch.compile(each, fullgraph=True, backend="aot_eager") for each in (module, slope)
    ]
    assert_close_where_finite([each(x) for each in compiled], right, 2e-5)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (x,), tmp_path / "f.onnx", input_names=["x"], verbose=False)
    (result,) = onnxruntime.InferenceSession(tmp_path / "f.onnx").run(None, {"x": x.numpy()})
    assert_close_where_finite([torch.from_numpy(result)], right[:1], 2e-5)
