"""Formulas as people type them."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nonlin import NonlinError, get
from nonlin.formula import Parameter, parse

SPLINE = "0.01*x^2 if x < 0 else x if 0 <= x and x < 1 else 0.1*(x - 1) + 1"


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("0.5x(1 + x)", "0.5*x*(1 + x)"),
        ("1/2 x", "1/2*x"),
        ("2e^x + 2e-3x", "2*exp(x) + 0.002*x"),
        ("x² − x⁻¹ + eˣ", "x^2 - x^-1 + exp(x)"),
        ("2|x|x + ||x| - 1|", "2*abs(x)*x + abs(abs(x) - 1)"),
        ("x·σ(x) × π ÷ √2", "x*sigmoid(x)*pi/sqrt(2)"),
        ("Φ(x) + φ(x) + ln(X)", "normal_cdf(x) + normal_pdf(x) + log(x)"),
        ("\U0001d465\u00a0\uff0b 1", "x + 1"),
        ("sin²(x) + cos^2(x)", "sin(x)^2 + cos(x)^2"),
        ("np.maximum(0, x)**2 + torch.nn.functional.relu(x)", "max(0, x)^2 + relu(x)"),
        ("x.clamp(min=0).sqrt() + np.clip(x, None, 1)", "sqrt(clip(x, 0, inf)) + clip(x, -inf, 1)"),
        (r"$\frac{x}{1 + e^{-x}} \cdot \tanh\left(x\right)$", "x/(1 + exp(-x))*tanh(x)"),
        ("max(x, 0, -x)", "max(max(x, 0), -x)"),
        ("x*(x > 0)", "x*(1 if x > 0 else 0)"),
        ("np.where((x < 0) | (x > 1) & (x < 2), x, 0)", "x if x < 0 or x > 1 and x < 2 else 0"),
        ("0.01·x² for x < 0; x for 0 ≤ x < 1; 0.1·(x − 1) + 1 for x ≥ 1", SPLINE),
        ("f(x) = {x, if x > 0; a x, otherwise}; a = 0.1", "x if x > 0 else a*x; a=0.1"),
        ("f(x) = x if x > 0\r\n  -0.1x otherwise\r\n", "x if x > 0 else -0.1*x"),
        ("y = 2x\n  + 1", "2*x + 1"),
        ("f(z, β=2) = z σ(βz)", "x*sigmoid(beta*x); beta=2"),
        ("f(z; b) = b z where b = 1/4", "b*x; b=0.25"),
        ("lambda t: t**3", "x^3"),
        ("s = sigmoid(x); y = s(1 - s)", "sigmoid(x)*(1 - sigmoid(x))"),
        ("def f(z):\n    s = np.tanh(z)\n    return z*s", "x*tanh(x)"),
        (r"\text{f}(x) = \dfrac{x}{2} \operatorname{erf}(x)", "x/2*erf(x)"),
        (
            "\\begin{cases}x, & \\text{if } x > 0, \\\\\n-x & \\text{otherwise}\\\\\n\\end{cases}",
            "x if x > 0 else -x",
        ),
        ("e - x", "exp(1) - x"),
        ("e*x; e=2", "e*x; e=2"),
        ("learn(1)*x + learn(0)", "p*x + p2; p=learn(1); p2=learn(0)"),
    ],
)
def test_spellings(typed, text):
    assert parse(typed).text == text
    assert parse(text) == parse(typed)


@pytest.mark.parametrize(
    ("typed", "right"),
    [
        ("-x^2", -9),
        ("2^x^2", 512),
        ("2^-x", 1 / 8),
        ("1 + x^2*2", 19),
        ("-2^2 + x", -1),
        ("x/3/2", 0.5),
    ],
)
def test_powers_bind_as_in_print(typed, right):
    assert get(typed)(3.0) == right


def test_learned_parameters():
    formula = parse("a*x + b; b=learn(-1, high=0); a=learn(1, 0, 5, per_channel=True)")
    assert formula.learned == (Parameter("b", -1, None, 0), Parameter("a", 1, 0, 5, True))
    assert formula.frozen({"a": 2}).text == "a*x + b; b=-1; a=2"
    assert formula.functions("scalar").gradients(3.0, -1.0, 2.0) == (2, 1, 3)


@pytest.mark.parametrize("name", ["lambda", "np", "t1", "math", "scalars", "value"])
def test_a_parameter_may_have_a_name_that_python_code_uses(name):
    formula = parse(f"sin(x)*sin(x) + {name}*exp(x) + {name}_; {name}=learn(2); {name}_=learn(3)")
    assert formula.functions("scalar").value(0.0, 2.0, 3.0) == 5


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("", "no formula"),
        ("x*sigmod(x)", "Unknown name 'sigmod' at character 3. Did you mean 'sigmoid'"),
        ("x*a", "add '; a=1'"),
        ("1/2x", "where the divisor ends"),
        ("e^2x", "where the exponent ends"),
        ("f(x) = x·σ(1.5x)     (3)", "an equation's number"),
        (r"x \sigma(\beta x), \beta = 2 \qquad (2.1)", "an equation's number"),
        ("tanh x", "needs brackets"),
        ("sin^2 x", "to raise a function"),
        ("1/(1+e-x)", "subtracts from e"),
        ("x > 0 ? x : 0.1*x", "follows a condition"),
        ("x>0: x; x<=0: 0.1x", "follows a condition"),
        ("x if x > 0 else: 0.1x", "follows a condition"),
        ("x σ(x/σ); σ=2", "both a function and a parameter"),
        ("0,5*x", "found ','"),
        ("max(x)", "takes 2 arguments"),
        ("x if x else 0", "Expected a comparison"),
        ("x if x > 0; -x if x < 0", "No piece covers x = 0"),
        ("x if x < 1; 2x if x >= 2", "No piece covers x = 1"),
        ("a*x; a=b; b=a", "in terms of itself"),
        ("a*x; a=1; a=2", "defined twice"),
        ("exp*x; exp=2", "cannot be called"),
        ("x*learn(x)", "plain numbers"),
        ("x*learn(1, lo=0)", "Did you mean 'low'"),
        ("x*learn(1, low=2)", "outside its bounds"),
        ("x + None", "None can stand only"),
        ("x" + " " * 10_000, "limit is 10,000"),
        ("(" * 3000 + "x" + ")" * 3000, "64 deep"),
        ("-" * 5000 + "x", "64 deep"),
        ("x^" * 3000 + "x", "64 deep"),
        ("x+" * 3000 + "x", "64 deep"),
        ("x if x > 0 else " * 500 + "x", "64 deep"),
        ("a0;" + "".join(f"a{i}=a{i + 1};" for i in range(700)) + "a700=x", "64 deep"),
        ("a0;" + "".join(f"a{i}=a{i + 1}*a{i + 1};" for i in range(20)) + "a20=x", "written out"),
    ],
    ids=lambda text: text[:24],
)
def test_mistakes(typed, message):
    with pytest.raises(NonlinError, match=message):
        parse(typed)


@pytest.mark.parametrize(
    ("pasted", "spec"),
    [
        ("nn.ReLU(True)", "relu"),
        ("F.leaky_relu(x, 0.2, True)", "leaky_relu(alpha=0.2)"),
        ("nn.GELU('tanh')", "gelu_tanh"),
        ("jax.nn.gelu(x, approximate=False)", "gelu"),
        ("tf.nn.leaky_relu(x, alpha=0.2)", "leaky_relu(alpha=0.2)"),
        ("PReLU(num_parameters=1)", "prelu"),
        ("PReLU(0.1)", "prelu(alpha=learn(0.1))"),
        ("nn.PReLU(64)", "prelu(alpha=learn(0.25, per_channel=True))"),
        ("nn.PReLU(64, init=0.1)", "prelu(alpha=learn(0.1, per_channel=True))"),
    ],
)
def test_pasted_calls_keep_their_meaning(pasted, spec):
    assert get(pasted).spec == spec


@pytest.mark.parametrize(
    ("pasted", "message"),
    [
        ("nn.SELU(True)", "takes a number"),
        ("nn.LeakyReLU(True)", "takes a number"),
        ("gelu(approximate=3)", "'tanh' or 'none'"),
        ("jax.nn.gelu(x)", "not the catalogue's"),
        ("tf.nn.leaky_relu(x)", "not the catalogue's"),
        ("torch.sinc(x)", r"sinc\(pi\*x\)"),
        ("Swish-1", "subtracts from Swish"),
        ("gleu", "Did you mean 'gelu'"),
    ],
)
def test_calls_that_would_change_their_meaning_are_refused(pasted, message):
    with pytest.raises(NonlinError, match=message):
        get(pasted)


def test_a_quotients_derivative_is_set_over_one_bar():
    assert get("sin(x)/x").derivative_latex == r"\frac{x\,\cos(x) - \sin(x)}{x^{2}}"
    assert get("tanh(x)/(1 + x^2)").derivative_latex.count("frac") == 1


def test_a_syntax_error_points_at_its_place():
    with pytest.raises(NonlinError) as caught:
        parse("x * (1 + * x)")
    _, formula, pointer = str(caught.value).splitlines()
    assert formula[pointer.index("^") :] == "* x)"


def test_text_is_never_run(tmp_path):
    for typed in f"open('{tmp_path / 'a'}', 'w')", "__import__('os')", "x.__class__", "np.load(x)":
        with pytest.raises(NonlinError):
            get(typed)
    assert not list(tmp_path.iterdir())


def test_the_deepest_formula_allowed_works():
    f = get("sin(" * 63 + "x" + ")" * 63)
    right = 0.5
    for _ in range(63):
        right = math.sin(right)
    assert f(0.5) == right
    assert f.derivative(0.5, 2) < 0
    assert get(f.spec) == f
    assert len(f.derivative_latex) < 100_000


@pytest.mark.parametrize("layer", ["softsign({})", "max({}, 0.1)", "clip({}, -1, 1)", "isru({})"])
def test_nesting_does_not_blow_up_code_or_latex(layer):
    text = "x"
    for _ in range(60):
        text = layer.format(text)
    f = get(text)
    assert len(f.formula.source("lanes")) < 200_000
    assert len(f.latex) + len(f.derivative_latex) < 200_000


WORDS = "x 2 a = , ; ( ) { } | + - * / ^ < if else otherwise and . : learn elu clip None ² √ \n"


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=9).map(" ".join) | st.text(max_size=6))
def test_any_text_gives_an_activation_or_a_message(typed):
    try:
        f = get(typed)
    except NonlinError:
        return
    assert get(f.spec) == f
    assert isinstance(f.derivative(0.5), float)
