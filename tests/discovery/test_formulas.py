"""The formulas that a search proposes: how they read, and which are left out."""

import math
import re
from random import Random

import numpy as np
import pytest

from nonlin import get
from nonlin.discovery.curves import Sampler, curve_of, features
from nonlin.discovery.explorer import Candidate, Explorer
from nonlin.discovery.space import Space
from nonlin.discovery.trees import size_of

STARTS = [
    None,
    "gelu(4x)/4",
    "-tanh(x) + 0.37",
    "elu(alpha=0.3)",
    "x^2 if x > 0.3 else clip(x, min=-2)/7",
    "x*sigmoid(beta*x); beta=learn(1)",
    "narrow_spline",
]


def space_of(start):
    return Space(start and get(start))


@pytest.mark.parametrize("start", STARTS)
def test_the_text_of_a_formula_is_the_function_that_was_sampled(start):
    space, chance = space_of(start), Random(0)
    sampler, texts = Sampler(space.learned), set()
    for _ in range(60):
        tree = space.random(chance)
        texts.add(text := space.text(tree))
        assert size_of(tree) <= max(11, size_of(space.opening[0]) + 6)
        assert not re.search(r"[-+] -|(?<![\d.])1\*", text)
        read, sampled = curve_of(get(text)).values, sampler.curve(tree).values
        np.testing.assert_allclose(read, sampled, rtol=1e-2, atol=1e-2, err_msg=text)
    assert len(texts) > 45


def test_constants_are_short():
    space, chance = Space(), Random(1)
    texts = " ".join(space.text(space.random(chance)) for _ in range(300))
    numbers = re.findall(r"(?<!\w)[\d.]+", texts)
    assert len(numbers) > 300
    assert max(len(number.replace(".", "").lstrip("0")) for number in numbers) <= 3


def test_a_sharper_gelu_is_one_change_from_gelu():
    space, chance = space_of("gelu"), Random(0)
    texts = {space.text(space.changed(space.start, chance, 1)) for _ in range(600)}
    assert {"0.25*gelu(4*x)", "gelu(x - 0.5)", "gelu(x) - 0.1", "2*gelu(x)"} <= texts


@pytest.mark.parametrize(
    ("start", "text"),
    [
        ("gelu(4x)/4", "gelu(4*x)/4"),
        ("x*sigmoid(x) + 0.1*sin(x)", "silu(x) + 0.1*sin(x)"),
        ("Hard-Swish", "hard_swish"),
        ("narrow_spline", "narrow_spline"),
        ("a*tanh(x); a=learn(1)", "a*tanh(x); a=learn(1)"),
    ],
)
def test_a_variation_begins_with_the_formula_as_a_person_would_write_it(start, text):
    assert Explorer(space_of(start), 0).propose().text == text


@pytest.mark.parametrize(
    "text",
    [
        "3*x - 1",
        "x + 0.001*tanh(x)",
        "x - x + 2",
        "step",
        "log(x)",
        "1/x",
        "exp(x)",
        "1e-6*relu(x)",
    ],
)
def test_what_cannot_train_is_known(text):
    assert not curve_of(get(text)).can_train


@pytest.mark.parametrize("text", ["relu", "relu2", "sigmoid", "sin(30*x)", "gelu(16*x)/16", "abs"])
def test_what_can_train_is_let_through(text):
    assert curve_of(get(text)).can_train


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("relu", "0.25*max(4*x, 0)", True),
        ("tanh", "2*sigmoid(2*x) - 1", True),
        ("silu", "x*sigmoid(x)", True),
        ("relu", "relu6", False),
        ("gelu", "gelu_tanh", False),
        ("silu", "x*sigmoid(b*x); b=learn(1)", False),
    ],
)
def test_formulas_are_the_same_if_their_values_are(one, other, same):
    assert (curve_of(get(one)).identity == curve_of(get(other)).identity) == same


def test_like_functions_have_like_features():
    gelu, *others = features([curve_of(get(f)) for f in ("gelu", "-gelu(-x)", "silu", "sin(4*x)")])
    mirror, silu, sine = (np.linalg.norm(gelu - other) for other in others)
    assert mirror < silu / 5 < sine / 15


def test_proposals_are_new_in_value_and_fit_for_the_task():
    explorer = Explorer(Space(), 0, is_fit=lambda f: not f.is_piecewise_linear)
    x, seen = np.linspace(-6, 6, 200), []
    for _ in range(40):
        candidate = explorer.propose()
        values = curve_of(get(candidate.text)).values.ravel()
        # Whatever is most like ReLU does best, so the search is drawn to what it must not try.
        candidate.badness.append(float(np.abs(values - curve_of(get("relu")).values.ravel()).sum()))
        assert np.abs(get(candidate.text).derivative(x, order=2)).max() > 0
        assert not any(np.allclose(values, other, atol=1e-7) for other in seen)
        seen.append(values)


def test_full_runs_overrule_short_ones_but_are_not_compared_with_them():
    explorer = Explorer(Space(), 0)
    runs = {"lucky": [1, 0.9], "new": [2], "sound": [3, 0.5], "broken": [0, math.inf], "poor": [4]}
    explorer.candidates = [
        Candidate(None, 1, None, text, runs=len(scores), badness=scores)
        for text, scores in runs.items()
    ]
    assert [one.text for one in explorer.leaders()] == ["sound", "lucky", "new", "poor"]
