"""Slopes are the derived ones under `torch.compile` and `torch.func` together."""

import pytest
import torch
from stock_twins import twins
from torch.func import functional_call, grad, hessian, jacfwd, jacrev, vmap
from torch.testing import assert_close

import nonlin

pytestmark = [
    pytest.mark.heavy,
    # PyTorch's compiler and forward mode use what PyTorch has deprecated.
    pytest.mark.filterwarnings("ignore:.*should not be instantiated:DeprecationWarning"),
    pytest.mark.filterwarnings("ignore:`torch.jit.script.*` is "),
]

POINTS = torch.tensor([-100.0, -3, -1, 0, 0.5, 1, 3, 6, 100])
TYPED_ELU = "x if x > 0 else a * (exp(x) - 1); a=learn(1)"


@pytest.fixture(autouse=True)
def no_earlier_graphs():
    torch.compiler.reset()


def compiled(function, backend="aot_eager"):
    return torch.compile(function, fullgraph=True, backend=backend)


@pytest.mark.parametrize("backend", ["eager", "aot_eager", "inductor"])
def test_slopes_at_a_branch_and_past_an_overflow(backend):
    softplus, elu = nonlin.get("softplus").module(), nonlin.get("elu")
    slopes = compiled(grad(lambda x: softplus(x[0]) + elu(x[1])), backend)
    assert slopes(torch.tensor([0.0, 100.0])).tolist() == [0.5, 1]


def test_every_catalogue_slope():
    for name in nonlin.names():
        torch.compiler.reset()
        f = nonlin.get(name)
        if not f.formula.learned:
            module = f.module().eval()
            slopes = compiled(grad(lambda x: module(x).sum()), "eager")(POINTS)  # noqa: B023
            assert_close(slopes, f.derivative(POINTS), equal_nan=True, msg=f"{name}: {{}}".format)


@pytest.mark.parametrize(
    "transform",
    [jacrev, jacfwd, lambda f: hessian(lambda x: f(x).sum()), lambda f: vmap(grad(grad(f)))],
    ids=["jacrev", "jacfwd", "hessian", "vmap of grad of grad"],
)
@pytest.mark.parametrize("spec", ["softplus", TYPED_ELU])
def test_compiling_changes_no_transform(spec, transform):
    function = transform(nonlin.get(spec).module())
    assert_close(compiled(function)(POINTS), function(POINTS))


def test_a_parameters_gradient_for_each_example():
    module = nonlin.get(TYPED_ELU).module()
    per_example = vmap(grad(lambda a, x: functional_call(module, {"a": a}, x)), (None, 0))
    assert_close(compiled(per_example)(torch.ones(1), POINTS)[:, 0], POINTS.clamp(max=0).expm1())


def test_one_compiled_function_tells_activations_apart():
    call = compiled(lambda f, x: f(x))
    for spec in ("2 * x", "3 * x", "x^2"):
        f = nonlin.get(spec)
        assert_close(call(f, POINTS), f(POINTS))
        assert_close(call(f.module(), POINTS), f(POINTS))


def test_a_symbolically_traced_model_compiles():
    model = torch.nn.Sequential(nonlin.get("x * sin(3 * x)").module())
    assert_close(compiled(torch.fx.symbolic_trace(model))(POINTS), model(POINTS))


@pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor that is not a leaf")
@pytest.mark.parametrize("name", ["gelu", "convolution"])
def test_the_backward_pass_of_an_eager_forward_pass_compiles(name):
    ours, stock, x = twins(name)
    inputs = x.clone().requires_grad_(), x.clone().requires_grad_()
    loss = ours(inputs[0]).sin().sum()
    with torch._dynamo.config.patch(compiled_autograd=True):
        torch.compile(lambda: loss.backward(), backend="aot_eager")()
    stock(inputs[1]).sin().sum().backward()
    assert_close(inputs[0].grad, inputs[1].grad, rtol=1e-4, atol=1e-4)
