"""Expected values are derived by hand, or by mpmath from definitions written here."""

from math import e, exp, inf, log, pi, sqrt

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import nonlin
from nonlin import NonlinError
from nonlin.catalogue.properties import gain_of
from nonlin.catalogue.properties.traits import stored, traits_of
from nonlin.formula.operators import OPERATORS

SELU_SCALE, SELU_DEPTH = 1.0507009873554805, 1.0507009873554805 * 1.6732632423543772
SILU_LOWEST = -float(mpmath.lambertw(1 / e))
GELU_STEEPEST = float(mpmath.ncdf(sqrt(2)) + sqrt(2) * mpmath.npdf(sqrt(2)))


def of(text):
    return nonlin.get(text).properties


def close(expected):
    if isinstance(expected, tuple | list):
        return type(expected)(map(close, expected))
    is_number = not isinstance(expected, str | None)
    return approx(expected, rel=1e-9, abs=0) if is_number else expected


def flat(points):
    return [number for point in points for number in point]


def test_the_papers_spline_is_not_monotonic_and_has_two_kinks():
    spline = of("spline")
    assert not spline.monotonic
    assert spline.continuous
    assert spline.kinks == ((0, 0, 1), (1, 1, 0.1))
    assert spline.smoothness == 0
    assert "at 0, slope 0 to 1; at 1, slope 1 to 0.1" in str(spline)


@pytest.mark.parametrize(
    ("text", "brackets", "low", "high", "limits", "direction", "largest_slope"),
    [
        ("identity", "()", -inf, inf, (-inf, inf), "increasing", 1),
        ("relu", "[)", 0, inf, (0, inf), "increasing", 1),
        ("relu6", "[]", 0, 6, (0, 6), "increasing", 1),
        ("relu2", "[)", 0, inf, (0, inf), "increasing", inf),
        ("leaky_relu(alpha=-2)", "[)", 0, inf, (inf, inf), None, 2),
        ("elu(alpha=3)", "()", -3, inf, (-3, inf), "increasing", 3),
        ("selu", "()", -SELU_DEPTH, inf, (-SELU_DEPTH, inf), "increasing", SELU_DEPTH),
        ("pdelu", "[)", -1, inf, (-1, inf), "increasing", 1),
        ("sigmoid", "()", 0, 1, (0, 1), "increasing", 0.25),
        ("tanh", "()", -1, 1, (-1, 1), "increasing", 1),
        ("erf", "()", -1, 1, (-1, 1), "increasing", 2 / sqrt(pi)),
        ("arctan", "()", -pi / 2, pi / 2, (-pi / 2, pi / 2), "increasing", 1),
        ("softsign", "()", -1, 1, (-1, 1), "increasing", 1),
        ("softplus", "()", 0, inf, (0, inf), "increasing", 1),
        ("log_sigmoid", "()", -inf, 0, (-inf, 0), "increasing", 1),
        ("hard_swish", "[)", -3 / 8, inf, (0, inf), None, 1.5),
        ("hard_mish", "[)", -0.5, inf, (0, inf), None, 1),
        ("hard_shrink", "()", -inf, inf, (-inf, inf), "increasing", 1),
        ("step", "[]", 0, 1, (0, 1), "increasing", 0),
        ("gaussian", "(]", 0, 1, (0, 0), None, sqrt(2 / e)),
        ("exponential", "()", 0, inf, (0, inf), "increasing", inf),
        ("log1mexp", "()", -inf, 0, (None, 0), "increasing", inf),
        ("bent_identity", "()", -inf, inf, (-inf, inf), "increasing", 1.5),
        ("spline", "[)", 0, inf, (inf, inf), None, inf),
        ("sine(omega=30)", "[]", -1, 1, (None, None), None, 30),
        ("snake", "()", -inf, inf, (-inf, inf), "increasing", 2),
        # Cancellation and overflow are not the function's shape.
        ("x/(2 + abs(x))", "()", -1, 1, (-1, 1), "increasing", 0.5),
        ("x/sqrt(3 + x^2)", "()", -1, 1, (-1, 1), "increasing", 1 / sqrt(3)),
        ("sqrt(x^2 + x + 1) - x", "()", 0.5, inf, (inf, 0.5), "decreasing", 2),
        ("(e^(2x) - e^-x)/(e^(2x) + e^-x)", "()", -1, 1, (-1, 1), "increasing", 1.5),
        ("exp(exp(exp(x)))", "()", e, inf, (e, inf), "increasing", inf),
        ("1e-20*tanh(x)", "()", -1e-20, 1e-20, (-1e-20, 1e-20), "increasing", 1e-20),
        ("sin(x)^2 + cos(x)^2", "[]", 1, 1, (1, 1), "constant", 0),
        # Slow, narrow, far away or oscillating.
        ("1/log(2 + abs(x))", "(]", 0, 1 / log(2), (0, 0), None, 0.5 / log(2) ** 2),
        ("log(log(3 + abs(x)))", "[)", log(log(3)), inf, (inf, inf), None, 1 / (3 * log(3))),
        ("exp(-(x - 1000)^2)", "(]", 0, 1, (0, 0), None, sqrt(2 / e)),
        ("x*sin(x)", "()", -inf, inf, (None, None), None, inf),
        ("sin(x^2)", "[]", -1, 1, (None, None), None, inf),
        ("x + 1.001*sin(x)", "()", -inf, inf, (-inf, inf), None, 2.001),
        ("x - floor(x)", "[)", 0, 1, (None, None), None, 1),
        ("floor(x)", "()", -inf, inf, (-inf, inf), "increasing", 0),
        # Poles and partial domains.
        ("1/x", "()", -inf, inf, (0, 0), None, inf),
        ("1/(x^2 - 2x + 1)", "()", 0, inf, (0, 0), None, inf),
        ("tan(x)", "()", -inf, inf, (None, None), None, inf),
        ("log(x)", "()", -inf, inf, (None, inf), "increasing", inf),
        ("sqrt(1 - x^2)", "[]", 0, 1, (None, None), None, inf),
        ("x^x", "[)", exp(-1 / e), inf, (None, inf), None, inf),
        ("exp(-1/x) if x > 0 else 0", "[)", 0, 1, (0, 1), "increasing", 4 / e**2),
        ("x if x < 1 else x - 1", "()", -inf, inf, (-inf, inf), None, 1),
        ("relu(x) - relu(-x) - 0.5x", "()", -inf, inf, (-inf, inf), "increasing", 0.5),
    ],
)
def test_range_limits_direction_and_slope(
    text, brackets, low, high, limits, direction, largest_slope
):
    found = of(text)
    assert found.range[:2] == close((low, high))
    assert str(found.range)[0] + str(found.range)[-1] == brackets
    assert found.limits == close(limits)
    assert found.direction == direction
    assert found.largest_slope == close(largest_slope)


def test_turning_points_are_found_to_many_digits():
    assert of("silu").range.low == close(SILU_LOWEST)
    assert of("gelu").largest_slope == close(GELU_STEEPEST)


@pytest.mark.parametrize(
    ("text", "kinks"),
    [
        ("prelu", [(0, 0.25, 1)]),
        ("selu", [(0, SELU_DEPTH, SELU_SCALE)]),
        ("elu", []),
        ("elu(alpha=1.0001)", [(0, 1.0001, 1)]),
        ("hard_swish", [(-3, 0, -0.5), (3, 1.5, 1)]),
        ("soft_shrink(lambda=0.1)", [(-0.1, 1, 0), (0.1, 0, 1)]),
        ("clip(3x, -1, 2)", [(-1 / 3, 0, 3), (2 / 3, 3, 0)]),
        ("min(x^2, 2)", [(-sqrt(2), 0, -2 * sqrt(2)), (sqrt(2), 2 * sqrt(2), 0)]),
        ("relu(x - 1e15) + tanh(x)", [(1e15, 0, 1)]),
        ("relu(x - 1e-30)", [(1e-30, 0, 1)]),
        ("relu(x - 1) - relu(x - 1.000000001)", [(1, 0, 1), (1.000000001, 1, 0)]),
        ("sqrt(x^2)", [(0, -1, 1)]),
        ("sqrt(abs(x - 2))", [(2, -inf, inf)]),
        ("x*sin(1/x) if x != 0 else 0", [(0, None, None)]),
        ("sqrt(relu(x))", [(0, 0, inf)]),
        ("max(x if 0.1x >= x else 2x, -1)", [(-1, 0, 1), (0, 1, 2)]),
        ("x*abs(x)", []),
        ("log(x) if x > 1 else x - 1", []),
        ("linear_spline(start=relu6, knots=9, span=8)", [(0, 0, 1), (6, 1, 0)]),
        ("linear_spline(start=leaky_relu)", [(0, 0.01, 1)]),
        ("cubic_spline", []),
    ],
)
def test_kinks_have_both_slopes(text, kinks):
    assert flat(of(text).kinks) == close(flat(kinks))
    assert of(text).continuous


def test_two_zeros_between_neighbouring_samples_are_both_found():
    kinks = of("abs(x^2 - 2000.001x + 1000001)").kinks
    assert [kink.x for kink in kinks] == approx([1000, 1000.001], abs=1e-6)


def test_endless_kinks_are_listed_near_zero():
    found = of("abs(sin(x))")
    assert found.endless
    multiples = [kink.x / pi for kink in found.kinks if abs(kink.x) < 32]
    assert multiples == approx(list(range(-10, 11)))
    assert "many more" in str(found)
    assert not of("relu6").endless


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("threshold", [("jump", 1, 0, 1)]),
        ("hard_shrink", [("jump", -0.5, -0.5, 0), ("jump", 0.5, 0, 0.5)]),
        ("x if x + 1000 <= 1000.1 else 5", [("jump", 0.1, 0.1, 5)]),
        ("1/(x^2 - 2)", [("pole", -sqrt(2), inf, -inf), ("pole", sqrt(2), -inf, inf)]),
        ("1 if sigmoid(x) > 0.5 else 0", [("jump", 0, 0, 1)]),
        ("sign(relu(x))", [("jump", 0, 0, 1)]),
        ("7 if min(x, 2) >= x else x", [("jump", 2, 7, 2)]),
        ("log(abs(x))", [("pole", 0, -inf, -inf)]),
        ("exp(1/x)", [("pole", 0, 0, inf)]),
        ("sin(x)/x", [("hole", 0, 1, 1)]),
        ("x/(1 - exp(-x))", [("hole", 0, 1, 1)]),
        ("5 if x == 1 else x", [("hole", 1, 1, 1)]),
        ("sin(1/x)", [("oscillation", 0, None, None)]),
    ],
)
def test_discontinuities(text, points):
    found = of(text)
    assert flat((point.kind, *point) for point in found.discontinuities) == close(flat(points))
    assert not found.continuous
    assert found.smoothness == -1


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("relu", "all real numbers"),
        ("log(x)", "(0, ∞)"),
        ("sqrt(1 - x^2)", "[−1, 1]"),
        ("sqrt(x^2 - 1)", "(−∞, −1] and [1, ∞)"),
        ("1/(x - 3)", "(−∞, 3) and (3, ∞)"),
        ("sqrt(gelu(x))", "[0, ∞)"),
        ("1/relu(x)", "(0, ∞)"),
        ("x^1.5", "[0, ∞)"),
        ("sqrt(-1 - x^2)", "empty"),
    ],
)
def test_domain(text, domain):
    assert of(text).rows()[0].text == domain


@pytest.mark.parametrize(
    ("smoothness", "texts"),
    [
        (0, ["relu", "abs", "selu", "hard_sigmoid"]),
        (1, ["elu", "celu(alpha=3)", "softsign", "relu2", "smelu", "sparse_plus", "elish"]),
        (2, ["isrlu", "relu(x)^3", "x if x > 0 else tanh(x)", "relu(x - 1)^2.5"]),
        (3, ["relu(x)^4", "abs(x - 0.1)*(x - 0.1)^3"]),
        (inf, ["gelu", "mish", "soft_root_sign", "sqrt_softplus", "tanh_shrink", "1/(1 + x^2)"]),
    ],
)
def test_smoothness_class(smoothness, texts):
    for text in texts:
        assert (of(text).smoothness, of(text).smoothness_is_lower_bound) == (smoothness, False), (
            text
        )


def test_smoothness_past_the_derivatives_checked_is_a_lower_bound():
    assert "at least C⁴" in str(of("relu(x)^6"))


@pytest.mark.parametrize(
    ("text", "saturation"),
    [
        ("relu", ("hard", None)),
        ("elu", ("soft", None)),
        ("sigmoid", ("soft", "soft")),
        ("gelu_10", ("soft", "hard")),
        ("asinh", (None, None)),
        ("sine", (None, None)),
    ],
)
def test_saturation(text, saturation):
    assert of(text).saturation == saturation


@pytest.mark.parametrize(
    ("text", "mean_square"),
    [
        ("identity", 1),
        ("relu", 1 / 2),
        ("leaky_relu(alpha=0.2)", 1.04 / 2),
        ("relu2", 3 / 2),
        ("selu", 1),
        ("exponential", e**2),
        ("gaussian", 1 / sqrt(5)),
        ("sine(omega=30)", 1 / 2),
        ("erf", 2 / pi * np.arcsin(2 / 3)),
        ("1 if x > 0.123 else 0", float(mpmath.ncdf(-0.123))),
        ("sqrt(abs(x))", sqrt(2 / pi)),
        ("exp(-(1000x)^2)", 1 / sqrt(1 + 4e6)),
        (
            "gelu",
            float(mpmath.quad(lambda z: (z * mpmath.ncdf(z)) ** 2 * mpmath.npdf(z), [-9, 0, 9])),
        ),
    ],
)
def test_gain_preserves_variance(text, mean_square):
    assert gain_of(nonlin.get(text)) == of(text).gain == close(mean_square**-0.5)


@pytest.mark.parametrize("text", ["1/x", "1/sqrt(abs(x))", "log(x)", "exp(x^2/4)", "relu(x - 1e6)"])
def test_a_missing_gain_is_explained(text):
    assert of(text).gain is None
    with pytest.raises(NonlinError, match="no initialisation gain"):
        gain_of(nonlin.get(text))


def test_estimates_are_marked():
    assert {"range", "gain"} <= of("spline").estimates
    assert "kinks" not in of("spline").estimates
    assert "kinks" in of("max(x, sigmoid(x))").estimates


@given(
    st.dictionaries(
        st.integers(-400, 400).map(lambda n: n / 7),
        st.integers(-5, 5).filter(bool),
        min_size=1,
        max_size=5,
    )
)
def test_any_sum_of_hinges(bends):
    found = of(" + ".join(f"({bend})*relu(x - ({knot!r}))" for knot, bend in bends.items()))
    knots = sorted(bends)
    slopes = np.cumsum([0, *(bends[knot] for knot in knots)])
    assert flat(found.kinks) == close(flat(zip(knots, slopes, slopes[1:], strict=False)))
    assert found.monotonic == (slopes.min() >= 0 or slopes.max() <= 0)
    assert found.largest_slope == abs(slopes).max()


@pytest.mark.parametrize("name", nonlin.names())
def test_properties_hold_on_fresh_samples(name):
    f, x = nonlin.get(name), np.sort(np.random.default_rng(0).normal(0, 5, 2000))
    x = x[~np.isnan(f(x))]
    values, found = f(x), f.properties
    assert found.range.low - 1e-12 <= values.min() <= values.max() <= found.range.high + 1e-12
    assert abs(f.derivative(x)).max() <= found.largest_slope * (1 + 1e-12)
    assert (found.direction == "increasing") == (np.diff(values).min() > -1e-14)


CONTINUOUS = st.recursive(
    st.sampled_from(["x", "(x - 1)", "(0.3x + 0.7)"]),
    lambda parts: st.one_of(
        st.builds("{}({})".format, st.sampled_from(["abs", "elu", "gelu", "relu6", "tanh"]), parts),
        st.builds("({} {} {})".format, parts, st.sampled_from("+*"), parts),
        st.builds("{}({}, -{})".format, st.sampled_from(["max", "min"]), parts, parts),
    ),
    max_leaves=5,
)


@given(CONTINUOUS)
def test_random_formulas_keep_within_their_properties(text):
    f, x = nonlin.get(text), np.linspace(-9, 9, 1000)
    values, found = f(x), f.properties
    assert found.continuous
    assert found.range.low - 1e-9 <= values.min() <= values.max() <= found.range.high + 1e-9
    assert abs(np.diff(values) / np.diff(x)).max() <= found.largest_slope + 1e-9
    for kink in found.kinks:
        sides = f.derivative([kink.x - 1e-9, kink.x + 1e-9])
        assert list(sides) == approx([kink.left_slope, kink.right_slope], rel=1e-5, abs=1e-6)


def test_every_operator_that_can_break_has_a_guard():
    smooth = (
        "add sub mul neg fma pi square and or where exp expm1 sin cos atan sinh cosh tanh "
        "sech sech2 asinh erf erfc sigmoid softplus normal_cdf normal_pdf hypot1 isru "
        "squareplus tanh_shrink erf_softplus"
    )
    splines = {name for name in OPERATORS if "bspline" in name}
    assert {name for name, row in OPERATORS.items() if not row.breaks} - splines == set(
        smooth.split()
    )


def test_stored_traits_are_current():
    computed = {name: traits_of(nonlin.get(name)) for name in nonlin.names()}
    assert stored() == computed, "run: python -m nonlin.catalogue.properties.traits"
