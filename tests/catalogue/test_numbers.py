"""Infinities, NaN, kinks, and other inputs on which activation code is known to go wrong."""

import math

import numpy as np
import pytest
import torch
from catalogue.exact import REFERENCES, N

import nonlin
from nonlin.catalogue.arrays import KERNEL_SIZE
from nonlin.nn.execution import execution

inf, nan = math.inf, math.nan

CASES = [
    ("gelu", 0, inf, inf),
    ("gelu", 0, 1.71e38, 1.71e38),
    ("silu", 0, -inf, 0),
    ("gelu", 0, -inf, 0),
    ("mish", 0, -inf, 0),
    ("gelu", 0, -5.5, -1.04443e-7),
    ("sigmoid", 1, 17, 4.13994e-8),
    ("x if x > 0 else exp(x) - 1", 1, 100, 1),
    ("max(x,0) + log1p(exp(-abs(x)))", 1, 0, 0.5),
    ("relu", 0, nan, nan),
    ("relu", 1, nan, nan),
]


def at(f, order, x):
    return f.derivative(x, order) if order else f(x)


@pytest.mark.parametrize(("spec", "order", "x", "right"), CASES)
def test_known_traps(spec, order, x, right):
    f = nonlin.get(spec)
    for size in 1, 1000, KERNEL_SIZE:
        tensor = torch.full((size,), float(x), requires_grad=bool(order))
        value = f(tensor)
        result = torch.autograd.grad(value.sum(), tensor)[0] if order else value
        np.testing.assert_allclose(result.numpy(), right, rtol=1e-5)
        np.testing.assert_allclose(at(f, order, np.full(size, x, np.float32)), right, rtol=1e-5)


def test_half_precision_is_computed_in_float32():
    f = nonlin.get("gelu_tanh")
    assert f.derivative(np.float16([300])) == 1
    for dtype in torch.float16, torch.bfloat16:
        x = torch.tensor([300], dtype=dtype, requires_grad=True)
        with execution(engine="reference"):
            f(x).backward()
        assert x.grad == 1


def test_integers_are_not_truncated():
    selu = nonlin.get("selu")
    for x in -1, np.int8(-1), [-1], torch.tensor(-1):
        assert float(np.ravel(selu(x))[0]) == pytest.approx(-1.11133, rel=1e-5)
    assert nonlin.get("sigmoid")(np.uint8([1]))[0] == pytest.approx(0.7310585786)


def test_gradients_do_not_depend_on_layout():
    f = nonlin.get("gelu")
    dense, upstream = torch.randn(2, 2, 3, 5, 5, generator=torch.Generator().manual_seed(0))
    for x in dense.mT.contiguous().mT, dense.contiguous(memory_format=torch.channels_last):
        f(x.requires_grad_()).backward(upstream)
        np.testing.assert_allclose(
            x.grad, upstream.numpy() * f.derivative(dense.numpy()), rtol=1e-4
        )


def limit(function, sign):
    """The reference's limit, or None if it has none."""
    far = [
        float(function(sign * N(10) ** power * factor))
        for power in (700, 701)
        for factor in (1, 3, 7)
    ]
    return far[0] if len(set(far)) == 1 else None


@pytest.mark.parametrize("spec", REFERENCES)
def test_limits_at_infinity_and_nan(spec):
    f = nonlin.get(spec)
    for order, function in enumerate(REFERENCES[spec]):
        rights = {sign * inf: limit(function, sign) for sign in (-1, 1)} | {nan: nan}
        x, right = np.array([pair for pair in rights.items() if pair[1] is not None]).T
        np.testing.assert_allclose([at(f, order, one) for one in x.tolist()], right, rtol=1e-15)
        x, right = np.tile(x, 20), np.tile(right, 20)
        np.testing.assert_allclose(at(f, order, x.astype("float32")), right, rtol=1e-6)
        with execution(engine="reference"):
            np.testing.assert_allclose(at(f, order, torch.tensor(x).float()), right, rtol=1e-6)
    assert math.isnan(f.derivative(nan, 2))


@pytest.mark.parametrize(
    ("spec", "x", "slope"),
    [
        ("relu", 0, 0),
        ("leaky_relu", 0, 0.01),
        ("prelu", 0, 0.25),
        ("elu(alpha=2)", 0, 2),
        ("spline", 0, 1),
        ("spline", 1, 0.1),
        ("|x|", 0, 0),
        ("max(x, 0)", 0, 0.5),
        ("min(3x, x + 2)", 1, 2),
        ("clip(x, -1, 1)", 1, 1),
        ("2x if x <= 1 else 5x", 1, 2),
        ("2x if x < 1 else 5x", 1, 5),
        ("sqrt(relu(x))", -1, 0),
        ("max(2x, 0)^0.5 + sqrt(-min(0, -x))", -1, 0),
        ("2x if x <= 0.1 else 5x", 0.1, 2),  # float32's 0.1 is above float64's
    ],
)
def test_slopes_at_kinks(spec, x, slope):
    f = nonlin.get(spec)
    with execution(engine="reference"):
        for point in float(x), np.float32(x), np.float32([x] * 20), torch.tensor([float(x)]):
            np.testing.assert_allclose(f.derivative(point), slope, rtol=1e-6)


@pytest.mark.parametrize(
    ("spec", "x", "right"),
    [
        ("x/(1 + x^2)", inf, 0),
        ("x^2/(1 + 2x^2)", -inf, 0.5),
        ("x^2 - x", inf, inf),
        ("x*sin(1/x)", inf, 1),
        ("x^3*exp(-x^2)", -1e200, 0),
        ("x*(x > 0)", -inf, 0),
        ("x*sin(x)", inf, nan),
        ("x*log(x)", -1.0, nan),
    ],
)
def test_typed_formulas_have_their_limits(spec, x, right):
    np.testing.assert_allclose(nonlin.get(spec)(x), right)


def test_a_learned_formula_keeps_its_limits():
    formula = nonlin.get("x*sigmoid(b*x); b=learn(1)").formula
    x = np.array([-inf, inf])
    with np.errstate(all="ignore"):
        assert formula.functions("numpy").value(x, 3.0).tolist() == [0, inf]
        assert np.array(formula.functions("numpy").gradients(x, 3.0)).tolist() == [[0, 1], [0, 0]]
