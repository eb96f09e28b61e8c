"""Random formulas: printing, rewriting, differentiating and every back end keep their meaning."""

import pickle

import numpy as np
import pytest
import torch
from formula import reference
from hypothesis import given, settings
from hypothesis import strategies as st

from nonlin.formula import Formula, Parameter, parse
from nonlin.formula.evaluation import evaluate
from nonlin.formula.operators import OPERATORS
from nonlin.formula.tree import X, apply, number, symbol, walk
from nonlin.kernels.activation import elementwise

PARAMETERS = {"a": 1.25, "b": Parameter("b", 0.75)}
POINTS = np.array([-2.31, -1.17, -0.43, 0.29, 0.83, 1.61, 2.73])
HARD_POINTS = [-100.0, 0.0, 100.0]
CONDITIONS = ("lt", "le", "gt", "ge")
NUMERIC = [
    row
    for row in OPERATORS.values()
    if row.arity is not None and row.name not in (*CONDITIONS, "eq", "ne", "and", "or", "where")
]


def applied(names, *arguments):
    return st.builds(apply, st.sampled_from(names), *arguments)


def larger(trees):
    comparison = applied(CONDITIONS, trees, trees)
    condition = comparison | applied(("and", "or"), comparison, comparison)
    by_arity = [
        applied([row.name for row in NUMERIC if row.arity == arity], *[trees] * arity)
        for arity in (1, 2, 3)
    ]
    arithmetic = applied(("add", "sub", "mul", "div"), trees, trees)
    return st.one_of(*by_arity, arithmetic, applied(("where",), condition, trees, trees))


LEAVES = [X, X, X, X, symbol("a"), symbol("b"), apply("pi"), *map(number, (1, 2, -1, 0.5, -3.5))]
formulas = st.builds(
    Formula,
    st.recursive(st.sampled_from(LEAVES), larger, max_leaves=8).filter(lambda tree: tree.varies),
    st.just(PARAMETERS),
)


def as_written(tree, x, b=0.75):
    return evaluate(tree, {"x": x, "a": 1.25, "b": b})


def tame_points(formula):
    """Points where nothing overflows or is undefined, so that rounding cannot decide the result."""
    parts = list(walk(formula.tree))
    return np.array(
        [x for x in POINTS.tolist() if all(abs(as_written(part, x)) < 50 for part in parts)]
    )


def scalar_results(formula, x):
    functions = formula.functions("scalar", "float64")
    rows = [(functions.value(one, 0.75), *functions.gradients(one, 0.75)) for one in x.tolist()]
    return np.array(rows).reshape(-1, 3).T


def assert_close(results, expected):
    for result, right in zip(results, expected, strict=True):
        usable = np.isfinite(right)
        result = np.broadcast_to(result, right.shape)
        np.testing.assert_allclose(result[usable], right[usable], rtol=1e-8, atol=1e-9)


@settings(max_examples=150)
@given(formulas)
def test_printing_then_parsing_gives_the_same_formula(formula):
    assert parse(formula.text) == pickle.loads(pickle.dumps(formula)) == formula
    assert parse(formula.derivative().text) == formula.derivative()


@settings(max_examples=80)
@given(formulas)
def test_the_latex_reads_back_as_the_same_function(formula):
    for each in formula, formula.derivative():
        back = parse(f"{each.latex}; a=1.25; b=0.75")
        for x in tame_points(each).tolist():
            assert as_written(back.tree, x) == pytest.approx(as_written(each.tree, x), 1e-7, 1e-9)


@settings(max_examples=150)
@given(formulas)
def test_values_are_as_written_and_derivatives_match_differences(formula):
    points = tame_points(formula)
    for x, value, *derivatives in zip(
        points.tolist(), *scalar_results(formula, points), strict=True
    ):
        written = as_written(formula.tree, x)
        assert value == pytest.approx(written, rel=1e-9, abs=1e-9)
        for derivative, (dx, db) in zip(derivatives, [(1e-6, 0), (0, 1e-6)], strict=True):
            right = (as_written(formula.tree, x + dx, 0.75 + db) - written) / 1e-6
            left = (written - as_written(formula.tree, x - dx, 0.75 - db)) / 1e-6
            if abs(right - left) < 1e-3:  # no kink here
                assert derivative == pytest.approx((left + right) / 2, rel=1e-5, abs=1e-6)


@settings(max_examples=100)
@given(formulas)
def test_what_is_truly_finite_is_finite_at_zero_and_far_from_it(formula):
    for x in HARD_POINTS:
        value, slope = reference.around(formula.tree, x=x, a=1.25, b=0.75)
        if not abs(value) < 1e30:
            continue
        _, partial = reference.around(formula.tree, "b", x=x, a=1.25, b=0.75)
        for dtype in torch.float32, torch.float64:
            functions = formula.functions("torch", str(dtype).removeprefix("torch."))
            arguments = torch.tensor([x], dtype=dtype), torch.tensor(0.75, dtype=dtype)
            results = functions.value(*arguments), *functions.gradients(*arguments)
            for result, right in zip(results, (value, slope, partial), strict=True):
                assert np.isfinite(float(result)) or not abs(right) < 1e30, (x, dtype, right)


@pytest.mark.parametrize("row", [row for row in NUMERIC if row.arity], ids=lambda row: row.name)
def test_each_operators_rule(row):
    arguments = [parse(text).tree for text in ("0.7*x + 0.1", "x^2", "1.5 - x")][: row.arity]
    formula = Formula(apply(row.name, *arguments))
    value, slope, _ = formula.functions("scalar", "float64")
    curvature = formula.derivative().functions("scalar", "float64").slope
    for x in 0.4, 1.1:
        assert slope(x) == pytest.approx((value(x + 1e-6) - value(x - 1e-6)) / 2e-6, abs=1e-7)
        assert curvature(x) == pytest.approx((slope(x + 1e-6) - slope(x - 1e-6)) / 2e-6, abs=1e-7)


def check_target(formula, target, array):
    x = tame_points(formula)
    functions, arguments = formula.functions(target, "float64"), (array(x), array(np.array(0.75)))
    with np.errstate(all="ignore"):
        results = functions.value(*arguments), *functions.gradients(*arguments)
    assert_close(results, scalar_results(formula, x))


@settings(max_examples=100)
@given(formulas)
def test_numpy_and_pytorch_agree(formula):
    check_target(formula, "numpy", np.asarray)
    check_target(formula, "torch", torch.from_numpy)


@pytest.mark.heavy
@settings(max_examples=60)
@given(formulas)
def test_jax_agrees(formula):
    import jax

    with jax.enable_x64():
        check_target(formula, "jax", jax.numpy.asarray)


@pytest.mark.heavy
@settings(max_examples=40)
@given(formulas)
def test_kernels_agree(formula):
    x = tame_points(formula)
    value, slope, table = np.empty_like(x), np.empty_like(x), np.array([[0.75]])
    elementwise.forward(formula, "float64", x, value, x.size, parameters=table)
    total, ones = np.zeros(1), np.ones_like(x)
    elementwise.backward(formula, "float64", x, ones, slope, x.size, parameters=table, sums=total)
    *expected, partial = scalar_results(formula, x)
    assert_close([value, slope, total.item()], [*expected, partial.sum(keepdims=True)])
