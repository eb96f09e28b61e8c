"""LaTeX as Wikipedia and papers print it, and as nonlin does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nonlin
from nonlin import NonlinError, get
from nonlin.formula import parse
from nonlin.formula.parameters import assignment

X = np.linspace(-4.01, 4.02, 41)
LEAKY = "x if x > 0 else 0.1*x"


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        (r"x\log_{2}(1+e^{x})", "x*log2(1 + exp(x))"),
        (r"\log_2(x) + \log_{10}x + \log_e(x) + log_2(x)", "log2(x) + log10(x) + log(x) + log2(x)"),
        (r"\log _{3}(x) + log_b(x); b=5", "log(x)/log(3) + log(x)/log(b); b=5"),
        (r"\log_{1.5}(x)", "log(x)/log(1.5)"),
        (r"\tan^{-1}(x) + \sinh ^{-1}x + tan⁻¹(x)", "atan(x) + asinh(x) + atan(x)"),
        (r"\tanh^{-1}(x)", "(log1p(x) - log1p(-x))/2"),
        (r"\sqrt[3]{x} + \sqrt[4]{x}", "cbrt(x) + x^(1/4)"),
        ("sqrt[3]{x} + sqrt[2 + x]", "cbrt(x) + sqrt(2 + x)"),
        (r"{\sqrt[{5}]{x}}", "sign(x)*abs(x)^(1/5)"),
        (r"{\displaystyle \ln \left(1+e^{x}\right)}", "log(1 + exp(x))"),
        (r"{\displaystyle \sigma (x)\doteq {\frac {1}{1+e^{-x}}}}", "1/(1 + exp(-x))"),
        (r"\begin{cases} x & x > 0 \\ 0.1x & x \le 0 \end{cases}", LEAKY),
        (
            r"\begin{cases} x, & \text{if } x > 0, \\[2pt] 0.1x, & \text{otherwise.} \end{cases}",
            LEAKY,
        ),
        (r"\begin{dcases} x & (x>0) \\ 0.1x & \text{else} \end{dcases}.", LEAKY),
        (
            r"\left\{\begin{array}{ll} x & \mbox{for $x > 0$} \\ 0.1x & x\leq0\end{array}\right.",
            LEAKY,
        ),
        (
            r"\left\{ \begin{aligned} &x, && x > 0 "
            r"\\ &0.1x, && x \leqslant 0 \end{aligned} \right.",
            LEAKY,
        ),
        (
            r"{\displaystyle f(x)={\begin{cases}x&{\text{if }}x>0,"
            r"\\0.1x&{\text{otherwise}}.\end{cases}}}",
            LEAKY,
        ),
        (
            r"\begin{cases} x & x \in (0, \infty) \\ 0 & x \in (-\infty, 0] \end{cases}",
            "x if 0 < x and x < inf else 0",
        ),
        (
            r"{\displaystyle \lambda {\begin{cases}\alpha (e^{x}-1)&{"
            r"\text{if }}x<0\\x&{\text{if }}x\geq 0"
            r"\end{cases}}} with {\displaystyle \lambda =1.05} and {\displaystyle \alpha =1.67}",
            "lambda*(alpha*(exp(x) - 1) if x < 0 else x); lambda=1.05; alpha=1.67",
        ),
        (
            r"{\displaystyle {\begin{aligned}(x)^{+}\doteq {}&{\begin{cases}0&{"
            r"\text{if }}x\leq 0\\x&"
            r"{\text{if }}x>0\end{cases}}\\={}&\max(0,x)=x{\textbf {1}}_{x>0}\end{aligned}}}",
            "relu(x)",
        ),
        (
            r"{\displaystyle {\begin{aligned}&{\frac {1}{2}}x\left(1+{\text{erf}}\left({\frac {x}"
            r"{\sqrt {2}}}\right)\right)\\{}={}&x\Phi (x)\end{aligned}}}",
            "1/2*x*(1 + erf(x/sqrt(2)))",
        ),
        (
            r"\operatorname {swish} _{\beta }(x)=x\operatorname {sigmoid} (\beta x)="
            r"{\frac {x}{1+e^{-\beta x}}}.; \beta = 2",
            "x*sigmoid(beta*x); beta=2",
        ),
        (r"f(x)=x\tanh {\big (}\operatorname {softplus} (x){\big )},", "x*tanh(softplus(x))"),
        ("\\begin{equation}\\label{eq:f}\n f(x) = x\n - \\tanh x.\n\\end{equation}", "x - tanh(x)"),
        (r"\max\{0,x\} + \min\left\{0, x\right\}", "max(0, x) + min(0, x)"),
        (r"\frac12x + \frac x2 + \tfrac1{x} + \frac\pi2", "1/2*x + x/2 + 1/x + pi/2"),
        (r"\sqrt2x + \sqrt x + \sqrt\frac{2}{\pi}", "sqrt(2)*x + sqrt(x) + sqrt(2/pi)"),
        (r"x\big(1 + \Bigl[x\Bigr]\big)", "x*(1 + x)"),
        (r"\[ f(x) := \mathrm{e}^{x} \]", "exp(x)"),
        (r"\( \text{Leaky ReLU}(x) \coloneqq x \cdot\mathbb{1}[x>0] \)", "x*1*(1 if x > 0 else 0)"),
        (r"f_\alpha(x) = \alpha x; \alpha=2", "alpha*x; alpha=2"),
        (r"f(\alpha, x) = \alpha x, \quad \alpha=2", "alpha*x; alpha=2"),
        (r"\alpha_{1}x + \beta_2x; \alpha_1=2; beta2=3", "alpha_1*x + beta2*x; alpha_1=2; beta2=3"),
        (r"f(y_i) = a_i y_i; a_{i}=2", "a_i*x; a_i=2"),
        (r"e^{ax} + ax^2 + xe^{-x}; a=2", "exp(a*x) + a*x^2 + x*exp(-x); a=2"),
        (r"{1 \over 1+e^{-x}}", "1/(1 + exp(-x))"),
        (
            r"\left|\left|x\right|\left|x\right|\right| + \lvert x\rvert",
            "abs(abs(x)*abs(x)) + abs(x)",
        ),
        (r"\lfloor x \rfloor + \ln|x|", "floor(x) + log(abs(x))"),
        (r"\sin 2x \cos x + \sin^2 x + \ln\cosh x", "sin(2*x)*cos(x) + sin(x)^2 + log(cosh(x))"),
        (r"x^+ + (x - 1)_+^2 + x⁺", "relu(x) + relu(x - 1)^2 + relu(x)"),
        (r"t \mapsto \coth t - 1/t", "1/tanh(x) - 1/x"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_read(typed, text):
    assert parse(typed).text == text


def test_the_conditions_that_are_printed_do_not_overlap():
    assert r"\text{if } 0 \le x < 1" in get("spline").latex
    assert r"\text{if } 2 > x > 1" in get("2 if x >= 2 else 1 if x > 1 else x").latex


@pytest.mark.parametrize(
    ("text", "slope"),
    [
        ("isru", r"\frac{1}{\left(1 + \alpha\,x^{2}\right)^{\frac{3}{2}}}"),
        ("x^3/(1 + x^2)", r"\frac{x^{2}\,\left(3 + x^{2}\right)}{\left(1 + x^{2}\right)^{2}}"),
        ("silu", r"\sigma(x)\,\left(1 + x\,\sigma(-x)\right)"),
        ("x*(x + 2)/2", "x + 1"),
    ],
)
def test_printed_derivatives_are_simplified(text, slope):
    assert get(text).derivative_latex == slope


def test_a_cube_root_is_real():
    assert get(r"\sqrt[3]{x}")(-8.0) == -2
    assert get(r"\sqrt[5]{x}")(-32.0) == -2


@pytest.mark.parametrize("name", ["arcsin", "arccos", "arctanh", "arccosh", "exp2"])
def test_shorthands_are_numpys_functions(name):
    x = np.linspace(-0.99, 0.99, 21) + 2 * (name == "arccosh")
    np.testing.assert_allclose(get(f"{name}(x)")(x), getattr(np, name)(x), rtol=1e-13, atol=1e-16)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("ln(1+ex)", r"write e\^x"),
        ("ln(1+e2x)", r"write e\^\(2x\)"),
        ("xex", r"write e\^x"),
        ("ln(1+eβx); β=2", r"e\^x or e\*x"),
        ("1 + x2", r"write x\^2"),
        ("1 + ax", r"a\*x and add '; a=1'"),
        ("xtanh(x)", r"write x\*tanh"),
        ("1 + sinx", r"Write sin\(x\)"),
        (r"\sigma'(x)", "needs an argument"),
        ("√[3]x", "which root"),
        ("log{2}(x)", "round brackets"),
        (r"\gamma x", "add '; gamma=1'"),
        ("e^ax; a=2", "where the exponent ends"),
        ("1/ax; a=2", "where the divisor ends"),
        (r"\sigma^{-1}(x)", "inverse of sigma"),
        (r"\operatorname{softplus}_{2}(x)", "subscript is not an argument"),
        ("log_(2)(x)", "subscript is not an argument"),
        (r"x_{i+1}", "subscript is not understood"),
        ("erfinv(x)", "do not have this function"),
        ("softmax", "do not have this function"),
        (r"\sin x/2", "needs brackets"),
        (r"\tanh x (1 + x)", "needs brackets"),
        ("x^- + 1", "Expected an exponent"),
        (r"x\Phi(x) \approx x\sigma(1.702x)", "different function"),
        ("f(x) = 2x = 1", "different function"),
        (r"\begin{cases} x & x > 0", "Nothing ends"),
        (r"\begin{cases} x & x > 0 \\ 0 & x < 0 \end{cases}", "No piece covers x = 0"),
    ],
)
def test_what_is_refused(typed, message):
    with pytest.raises(NonlinError, match=message):
        get(typed)


@pytest.mark.parametrize("name", nonlin.names())
def test_the_catalogues_latex_reads_back(name):
    f = get(name)
    used = "".join(f"; {assignment(*pair)}" for pair in f.equation.parameters.items())
    # A fitted function is shown as a sum over its coefficients, and has a formula beside that.
    shown = f.latex, f.derivative_latex
    if r"\sum" in f.latex:
        shown = f.formula.latex, f.formula.derivative().latex
    for latex, right in zip(shown, (f(X), f.derivative(X)), strict=True):
        back = parse(latex + used).frozen().functions("numpy", "float64").value
        with np.errstate(all="ignore"):
            defined = ~np.isnan(f(X))
            np.testing.assert_allclose(back(X)[defined], right[defined], rtol=1e-9, atol=1e-12)


WORDS = (
    r"x a 1 12 { } ( ) [ ] _ ^ + - , . = & | ' \\ \frac \sqrt \log \tanh \in \over \left| \right| "
    r"\begin{cases} \end{cases} \begin{aligned} \end{aligned} \displaystyle \text{if} \mapsto <"
)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=9).map(" ".join))
def test_any_latex_gives_an_activation_or_a_message(typed):
    try:
        f = get(typed)
    except NonlinError:
        return
    assert get(f.spec) == f
