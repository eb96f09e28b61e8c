"""Values within 4 ULP and slopes within 8, each times (1 + the condition number)."""

import numpy as np
import pytest
import torch
from catalogue.exact import BOUNDS, REFERENCES, Exact, exact, points

import nonlin
from nonlin.catalogue.arrays import KERNEL_SIZE
from nonlin.catalogue.families import DEFINITIONS
from nonlin.nn.execution import execution

DTYPES = ("float32", "float64")
FEW, MANY = 8, 40
# Between them these use every vector function that the catalogue needs in float32 training.
QUICK_KERNELS = ("gelu", "mish", "selu", "tanh", "softplus")


def through_small_arrays(f, x):
    return f(x), f.derivative(x)


def through_scalars(f, x):
    return np.array([f(one) for one in x]), np.array([f.derivative(one) for one in x])


def through_large_arrays(f, x):
    large = np.resize(x, KERNEL_SIZE + 3)
    return f(large)[: x.size], f.derivative(large)[: x.size]


def through_autograd(f, x):
    tensor = torch.tensor(x, requires_grad=True)
    value = f(tensor)
    (slope,) = torch.autograd.grad(value, tensor, torch.ones_like(value))
    return value.detach().numpy(), slope.numpy()


def through_stock_autograd(f, x):
    with execution(engine="reference"):
        return through_autograd(f, x)


def check(spec, dtype, count, *routes):
    for route in routes:
        for order, got in enumerate(route(nonlin.get(spec), points(dtype, count))):
            error, at = exact(spec, dtype, order, count).worst(got)
            assert error <= BOUNDS[order], f"{route.__name__}: order {order}, {dtype}, x = {at!r}"


def test_every_function_has_a_reference():
    assert len(DEFINITIONS) >= 50
    assert set(DEFINITIONS) <= set(REFERENCES)


@pytest.mark.parametrize("spec", REFERENCES)
def test_without_kernels(spec):
    for dtype in DTYPES:
        check(spec, dtype, FEW, through_small_arrays, through_scalars, through_stock_autograd)


@pytest.mark.parametrize("spec", QUICK_KERNELS)
def test_common_kernels(spec):
    check(spec, "float32", FEW, through_large_arrays, through_autograd)


@pytest.mark.heavy
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("spec", REFERENCES)
def test_every_route_at_many_points(spec, dtype):
    routes = through_small_arrays, through_large_arrays, through_autograd, through_stock_autograd
    check(spec, dtype, MANY, *routes)


@pytest.mark.parametrize(
    ("spec", "order", "around"),
    [
        ("laplace", 0, 0),
        ("xielu", 0, -0.98),
        ("snake", 0, -0.785),
        ("snake(alpha=0.7)", 0, -1.122),
        ("gelu", 0, -1.35),
        ("serf", 1, -2.05),
    ],
)
def test_where_the_condition_number_excuses_least(spec, order, around):
    x = np.linspace(around - 0.004, around + 0.004, 100)
    for dtype in DTYPES:
        reference = Exact(REFERENCES[spec][order], x.astype(dtype))
        for route in through_small_arrays, through_stock_autograd:
            assert reference.worst(route(nonlin.get(spec), reference.x)[order])[0] <= BOUNDS[order]


@pytest.mark.parametrize("name", ["sigmoid", "tanh", "softsign", "gelu"])
def test_stock_pytorch_fails_the_same_bounds(name):
    results = through_autograd(getattr(torch.nn.functional, name), points("float32", MANY))
    errors = [
        exact(name, "float32", order, MANY).worst(got)[0] for order, got in enumerate(results)
    ]
    assert not (errors[0] <= BOUNDS[0] and errors[1] <= BOUNDS[1])
