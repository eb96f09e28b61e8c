"""The ready-made learnable activations, against SciPy's splines and NumPy's polynomials."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import nonlin
from nonlin.catalogue.learnable import KINDS
from nonlin.nn import penalty

NAMES = [kind.name for kind in KINDS]
DEGREES = {"linear_spline": 1, "cubic_spline": 3}
GRID = np.linspace(-4, 4, 161)


def reference(coefficients, degree, span, x, order=0):
    """SciPy's B-spline, continued along its tangents."""
    pieces = len(coefficients) - degree
    knots = span * (2 * np.arange(-degree, pieces + degree + 1) / pieces - 1)
    spline, inside = BSpline(knots, coefficients, degree), x.clip(-span, span)
    if order == 0:
        return spline(inside) + (x - inside) * spline(inside, 1)
    return spline(inside, order) * (order == 1 or x == inside)


@given(st.sampled_from(list(DEGREES)), st.integers(2, 20), st.sampled_from([0.7, 4]))
def test_splines_and_their_derivatives_are_scipys(name, knots, span):
    f, random = nonlin.get(name, knots=knots, span=span), np.random.default_rng(knots)
    coefficients = random.normal(size=len(f.parameters))
    assert len(coefficients) == knots + DEGREES[name] - 1
    functions, x = f.formula.functions("numpy", "float64"), random.uniform(-2, 2, 200) * span
    curvature = f.formula.derivative().functions("numpy", "float64").slope
    for order, function in enumerate([functions.value, functions.slope, curvature]):
        expected = reference(coefficients, DEGREES[name], span, x, order)
        assert_allclose(function(x, *coefficients), expected, atol=1e-9)
    basis = [reference(unit, DEGREES[name], span, x) for unit in np.eye(len(coefficients))]
    assert_allclose(functions.gradients(x, *coefficients)[1:], basis, atol=1e-9)


@pytest.mark.parametrize("name", DEGREES)
def test_the_kernels_compute_the_same_splines(name):
    module, x = nonlin.get(name).module(), torch.linspace(-9, 9, 1001, requires_grad=True)
    torch.nn.init.normal_(module.c, generator=torch.Generator().manual_seed(0))
    points, coefficients = x.detach().double().numpy(), module.c.detach().numpy()
    y = module(x)
    y.sum().backward()
    assert_allclose(y.detach(), reference(coefficients, DEGREES[name], 4, points), atol=1e-5)
    sums = [reference(unit, DEGREES[name], 4, points).sum() for unit in np.eye(len(coefficients))]
    assert_allclose(module.c.grad, sums, rtol=1e-5)


def test_the_rational_function_is_a_safe_pade_approximant():
    f, x = nonlin.get("rational"), np.linspace(-500, 500, 1001)
    values = [parameter.initial for parameter in f.formula.learned]
    assert_allclose(f(x), Polynomial(values[:6])(x) / (1 + abs(Polynomial([0, *values[6:]])(x))))


@pytest.mark.parametrize("name", NAMES)
def test_huge_inputs_overflow_no_sooner_than_the_result(name):
    f, x = nonlin.get(name), np.float32([-1e18, -1e9, 1e9, 1e18])
    assert_allclose(f(x), f(x.astype(float)), rtol=1e-4)
    assert_allclose(f.derivative(x), f.derivative(x.astype(float)), rtol=1e-4)
    assert f(np.inf) == np.inf and not np.isnan(f(-np.inf)) and np.isnan(f(np.nan))


@pytest.mark.parametrize(
    ("spec", "start", "error"),
    [
        ("learnable_spline", "spline", 1e-12),
        ("learnable_spline(start=relu)", "relu", 0),
        ("learnable_spline(start=relu6, span=8)", "relu6", 1e-12),
        ("linear_spline", "relu", 1e-12),
        ("linear_spline(start=elu(alpha=2), knots=65)", "elu(alpha=2)", 0.004),
        ("cubic_spline", "gelu", 0.006),
        ("cubic_spline(start=x*tanh(b*x); b=0.5, knots=33)", "x*tanh(x/2)", 1e-4),
        ("rational", "gelu", 0.01),
        ("rational(start=tanh)", "tanh", 0.002),
        ("rational(start=leaky_relu)", "leaky_relu", 0.08),
    ],
)
def test_each_starts_as_the_function_that_it_is_given(spec, start, error):
    assert np.abs(nonlin.get(spec)(GRID) - nonlin.get(start)(GRID)).max() <= error


@pytest.mark.heavy
@pytest.mark.parametrize("name", NAMES)
def test_any_catalogue_function_is_a_start(name):
    for start in nonlin.names():
        assert np.isfinite(nonlin.get(name, start=start)(GRID)).all()


def test_a_spline_started_as_relu_has_its_slope_at_zero():
    f = nonlin.get("linear_spline")
    assert (f(0.0), f.derivative(0.0), f(-np.inf)) == (0, 0, 0)


@pytest.mark.parametrize(
    "typed",
    [
        "cubic_spline(start=silu, knots=5)",
        "CubicSpline( Knots = 5.0 , start = 'SiLU', )",
        "Mine: cubic spline(x, start=silu, knots=5, per_channel=false)",
    ],
)
def test_spellings_of_one_activation(typed):
    f = nonlin.get(typed)
    assert f.spec == "cubic_spline(start=silu, knots=5)"
    assert f == nonlin.get("cubic_spline", knots=5, start=nonlin.get("silu"))
    twin = pickle.loads(pickle.dumps(f))
    assert (twin.formula, twin.label) == (f.formula, f.label)


def test_formulas_can_call_them():
    f, g = nonlin.get("linear_spline(2*x) + rational(x)"), nonlin.get("rational")
    assert_allclose(f(GRID), np.maximum(2 * GRID, 0) + g(GRID), atol=1e-12)
    assert len(f.formula.learned) == 17 + 10


def test_one_parameter_can_be_fixed():
    f = nonlin.get("learnable_spline(knee=2)")
    assert f(3.0) == 2.1
    assert [parameter.name for parameter in f.formula.learned] == ["curvature", "slope"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("cubic_splin", "cubic_spline"),
        ("cubic_spline(knot=5)", "Did you mean 'knots'"),
        ("cubic_spline(knots=5.5)", "whole number"),
        ("cubic_spline(knots=1e9)", "2 to 129"),
        ("cubic_spline(knots=3, knots=4)", "twice"),
        ("cubic_spline(span=0)", "span must be"),
        ("cubic_spline(smoothness=nan)", "0 or more"),
        ("cubic_spline(smoothness=1, c0=0)", "come from its start"),
        ("cubic_spline(gelu)", "start=gelu"),
        ("cubic_spline(start=gleu)", "gelu"),
        ("cubic_spline(knots=5", "only by itself|Expected"),
        ("2*cubic_spline(x, knots=5)", "only by itself"),
        ("rational(smoothness=1)", "no option 'smoothness'"),
        ("rational(start=log(-1 - x^2))", "no finite value"),
        ("rational(start=" * 400 + "relu" + ")" * 400, "too deep"),
        ("cubic_bspline(x, 1, 2)", "4 coefficients"),
    ],
    ids=lambda text: text[:40],
)
def test_mistakes_are_named(spec, message):
    with pytest.raises(nonlin.NonlinError, match=message):
        nonlin.get(spec)(1.0)


@pytest.mark.parametrize("name", DEGREES)
def test_the_penalty_is_the_integral_of_the_squared_curvature(name):
    def penalty_of(start, smoothness=0.5):
        f = nonlin.get(name, start=start, knots=65, smoothness=smoothness, per_channel=True)
        return penalty(f.module(channels=3))

    assert penalty_of("x^2").item() == pytest.approx(0.5 * 2**2 * 8, rel=0.02)
    assert penalty_of("2*x + 1").item() == pytest.approx(0, abs=1e-6)
    assert penalty_of("x^2", smoothness=0) == 0.0


@pytest.mark.parametrize("spec", [*DEGREES, "rational(start=identity)"])
def test_training_changes_the_shape(spec):
    module, x = nonlin.get(spec).module(), torch.linspace(-2, 2, 41)
    optimiser = torch.optim.LBFGS(module.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        error = (module(x) - torch.tanh(x)).square().mean()
        error.backward()
        return error

    assert optimiser.step(loss) > 0.05
    assert loss() < 1e-4


def test_the_narrow_spline_is_the_finalist_of_the_replication():
    f = nonlin.get("narrow_spline")
    assert f.formula == nonlin.get("cubic_spline(start=gelu(4x)/4, span=1)").formula
    assert f.spec == "narrow_spline"
