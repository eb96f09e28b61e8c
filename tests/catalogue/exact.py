"""Every catalogue function and its slope in mpmath, and errors against them in ULP.

Nothing here comes from nonlin: the slopes are worked by hand.
"""

from functools import cache

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.dps = 60
exp, expm1, log1p, sqrt, tanh, sech, pi = (
    mp.exp,
    mp.expm1,
    mp.log1p,
    mp.sqrt,
    mp.tanh,
    mp.sech,
    mp.pi,
)
N = mp.mpf


def capped(x, at=10_000):
    """Far past where the result can tell the difference, and short of where mpmath is slow."""
    return max(min(x, N(at)), N(-at))


def sig(x):
    return 1 / (1 + exp(-capped(x)))


def bell(x):
    return sig(x) * sig(-x)


def soft(x):
    return x if x > 10_000 else log1p(exp(capped(x)))


def cdf(x):
    return mp.ncdf(capped(x, 100))


def pdf(x):
    return mp.npdf(capped(x, 100))


def big_exp(x):
    return exp(capped(x, 10)) if x > 0 else exp(capped(x))


def sides(left, right):
    return tuple(
        (lambda x, a=a, b=b: b(x) if x > 0 else a(x)) for a, b in zip(left, right, strict=True)
    )


def between(low, high, below, inside, above):
    return tuple(
        (lambda x, a=a, b=b, c=c: a(x) if x <= low else c(x) if x >= high else b(x))
        for a, b, c in zip(below, inside, above, strict=True)
    )


def line(slope=1, at_zero=0):
    return lambda x: N(slope) * x + N(at_zero), lambda x: N(slope)


def gated(gate, gate_slope):
    return lambda x: x * gate(x), lambda x: gate(x) + x * gate_slope(x)


def swish(beta):
    return gated(lambda x: sig(N(beta) * x), lambda x: N(beta) * bell(N(beta) * x))


def elu(alpha, rate=1):
    return (
        lambda x: N(alpha) * expm1(capped(N(rate) * x)),
        lambda x: N(alpha) * N(rate) * exp(capped(N(rate) * x)),
    )


def isru(alpha):
    return lambda x: x / sqrt(1 + alpha * x * x), lambda x: (1 + alpha * x * x) ** N(-1.5)


def squareplus(b):
    def value(x):
        return (x + sqrt(x * x + b)) / 2 if x > 0 else b / (sqrt(x * x + b) - x) / 2

    return value, lambda x: value(x) / sqrt(x * x + b)


def snake(a):
    return lambda x: x + mp.sin(a * x) ** 2 / a, lambda x: 1 + mp.sin(2 * a * x)


def gelu_argument(x):
    return sqrt(8 / pi) * (x + N("0.044715") * x**3)


def root_sign_divisor(x):
    return x / 2 + exp(capped(-x / 3))


ZERO, IDENTITY, GELU = line(0), line(), gated(cdf, pdf)
SELU_SCALE, SELU_ALPHA = (
    N("1.0507009873554804934193349852946"),
    N("1.6732632423543772848170429916717"),
)
MU, SIGMA = N("0.707107"), N("0.282095")

REFERENCES = {
    "abs": sides(line(-1), IDENTITY),
    "arctan": (mp.atan, lambda x: 1 / (1 + x * x)),
    "asinh": (mp.asinh, lambda x: 1 / sqrt(1 + x * x)),
    "bent_identity": (
        lambda x: (sqrt(x * x + 1) - 1) / 2 + x,
        lambda x: x / sqrt(x * x + 1) / 2 + 1,
    ),
    "celu": sides(elu(1), IDENTITY),
    "celu(alpha=-2)": sides(elu(-2, -0.5), IDENTITY),
    "cloglog": (lambda x: -expm1(-big_exp(x)), lambda x: big_exp(x) * exp(-big_exp(x))),
    "e_swish": gated(lambda x: 1.25 * sig(x), lambda x: 1.25 * bell(x)),
    "elish": sides(
        (
            lambda x: expm1(capped(x)) * sig(x),
            lambda x: exp(capped(x)) * sig(x) + expm1(capped(x)) * bell(x),
        ),
        swish(1),
    ),
    "elliott": (
        lambda x: (1 + abs(x) + x if x > 0 else 1) / (2 + 2 * abs(x)),
        lambda x: 1 / (1 + abs(x)) ** 2 / 2,
    ),
    "elu": sides(elu(1), IDENTITY),
    "erf": (lambda x: mp.erf(capped(x, 100)), lambda x: 2 / sqrt(pi) * exp(-capped(x * x))),
    "exponential": (lambda x: exp(capped(x)), lambda x: exp(capped(x))),
    "gaussian": (lambda x: exp(-capped(x * x)), lambda x: -2 * x * exp(-capped(x * x))),
    "gcu": gated(mp.cos, lambda x: -mp.sin(x)),
    "gelu": GELU,
    "gelu_10": between(-mp.inf, 10, ZERO, GELU, line(0, 10)),
    "gelu_tanh": gated(
        lambda x: sig(gelu_argument(x)),
        lambda x: bell(gelu_argument(x)) * sqrt(8 / pi) * (1 + N("0.134145") * x * x),
    ),
    "golu": gated(lambda x: exp(-big_exp(-x)), lambda x: big_exp(-x) * exp(-big_exp(-x))),
    "hard_mish": between(-2, 0, ZERO, (lambda x: x * x / 2 + x, lambda x: x + 1), IDENTITY),
    "hard_shrink": between(-0.5, 0.5, IDENTITY, ZERO, IDENTITY),
    "hard_sigmoid": between(-3, 3, ZERO, line(N(1) / 6, 0.5), line(0, 1)),
    "hard_swish": between(-3, 3, ZERO, gated(*line(N(1) / 6, 0.5)), IDENTITY),
    "hard_tanh": between(-1, 1, line(0, -1), IDENTITY, line(0, 1)),
    "identity": IDENTITY,
    "isrlu": sides(isru(1), IDENTITY),
    "isru": isru(1),
    "isru(alpha=3)": isru(3),
    "laplace": (lambda x: cdf((x - MU) / SIGMA), lambda x: pdf((x - MU) / SIGMA) / SIGMA),
    "leaky_relu": sides(line("0.01"), IDENTITY),
    "lecun_tanh": (
        lambda x: N("1.7159") * tanh(capped(x) * 2 / 3),
        lambda x: N("1.7159") * 2 / 3 * sech(capped(x) * 2 / 3) ** 2,
    ),
    "lisht": gated(lambda x: tanh(capped(x)), lambda x: sech(capped(x)) ** 2),
    "log1mexp": (
        lambda x: log1p(-exp(-capped(x))) if x > 0 else mp.nan,
        lambda x: 1 / expm1(capped(x)) if x > 0 else mp.nan,
    ),
    "log_sigmoid": (lambda x: -soft(-x), lambda x: sig(-x)),
    "logish": gated(lambda x: log1p(sig(x)), lambda x: bell(x) / (1 + sig(x))),
    "mish": gated(lambda x: tanh(soft(capped(x))), lambda x: sech(soft(capped(x))) ** 2 * sig(x)),
    "mpelu": sides(elu(1), IDENTITY),
    "narrow_gelu": gated(lambda x: N("1.2") * cdf(8 * x), lambda x: N("9.6") * pdf(8 * x)),
    "pdelu": between(
        -10,
        0,
        line(0, -1),
        (lambda x: (1 + x / 10) ** 10 - 1, lambda x: (1 + x / 10) ** 9),
        IDENTITY,
    ),
    "penalized_tanh": (
        lambda x: tanh(capped(x)) / (1 if x > 0 else 4),
        lambda x: sech(capped(x)) ** 2 / (1 if x > 0 else 4),
    ),
    "prelu": sides(line(0.25), IDENTITY),
    "quick_gelu": swish("1.702"),
    "relu": sides(ZERO, IDENTITY),
    "relu2": sides(ZERO, gated(*IDENTITY)),
    "relu6": between(0, 6, ZERO, IDENTITY, line(0, 6)),
    "rrelu": sides(line(N(11) / 48), IDENTITY),
    "selu": sides(elu(SELU_SCALE * SELU_ALPHA), line(SELU_SCALE)),
    "serf": gated(
        lambda x: mp.erf(capped(soft(x), 100)),
        lambda x: 2 / sqrt(pi) * exp(-(soft(capped(x)) ** 2)) * sig(x),
    ),
    "sigmoid": (sig, bell),
    "silu": swish(1),
    "sinc": (mp.sinc, lambda x: (mp.cos(x) - mp.sinc(x)) / x),
    "sine": (mp.sin, mp.cos),
    "smelu": between(-1, 1, ZERO, (lambda x: (x + 1) ** 2 / 4, lambda x: (x + 1) / 2), IDENTITY),
    "snake": snake(1),
    "snake(alpha=0.7)": snake(N("0.7")),
    "soft_root_sign": (
        lambda x: x / root_sign_divisor(x),
        lambda x: (1 + x / 3) * exp(capped(-x / 3)) / root_sign_divisor(x) ** 2,
    ),
    "soft_shrink": between(-0.5, 0.5, line(1, 0.5), ZERO, line(1, -0.5)),
    "softplus": (soft, sig),
    "softplus(beta=-3)": (lambda x: soft(-3 * x) / -3, lambda x: sig(-3 * x)),
    "softsign": (lambda x: x / (1 + abs(x)), lambda x: 1 / (1 + abs(x)) ** 2),
    "sparse_plus": between(
        -1, 1, ZERO, (lambda x: (x + 1) ** 2 / 4, lambda x: (x + 1) / 2), IDENTITY
    ),
    "sparse_sigmoid": between(-1, 1, ZERO, line(0.5, 0.5), line(0, 1)),
    "spline": between(0, 1, gated(*line("0.01")), IDENTITY, line("0.1", "0.9")),
    "sqrt_softplus": (lambda x: sqrt(soft(x)), lambda x: sig(x) / sqrt(soft(x)) / 2),
    "squareplus": squareplus(4),
    "squareplus(b=1.5)": squareplus(N(1.5)),
    "star_relu": sides(
        line(0, "-0.4472"), (lambda x: N("0.8944") * x * x - N("0.4472"), lambda x: N("1.7888") * x)
    ),
    "step": sides(ZERO, line(0, 1)),
    "swish": swish(1),
    "swish(beta=2.5)": swish(2.5),
    "tanh": (lambda x: tanh(capped(x)), lambda x: sech(capped(x)) ** 2),
    "tanh_exp": gated(lambda x: tanh(big_exp(x)), lambda x: big_exp(x) * sech(big_exp(x)) ** 2),
    "tanh_shrink": (lambda x: x - tanh(capped(x)), lambda x: tanh(capped(x)) ** 2),
    "threshold": between(1, 1, ZERO, ZERO, IDENTITY),
    "xielu": sides(
        (
            lambda x: N("0.8") * (expm1(capped(x)) - x) + x / 2,
            lambda x: N("0.8") * expm1(capped(x)) + 0.5,
        ),
        gated(*line("0.8", 0.5)),
    ),
}
FLUSH = {"float32": 1e-30, "float64": 1e-290}
BOUNDS = (4, 8)  # for the value and the slope, in ULP times (1 + the condition number)


@cache
def points(dtype, count):
    """Both signs, from 1e-6 to the largest float, thickest where the functions bend."""
    random, largest = np.random.default_rng(count), np.finfo(dtype).max
    sizes = np.concatenate([
        random.uniform(0, 3, 3 * count),
        10 ** random.uniform(-6, 0, count),
        10 ** random.uniform(0, 3, 2 * count),
        10 ** random.uniform(3, np.log10(largest), count),
        np.sqrt(largest) * np.array([0.9, 1.03, 5]),
        np.log(largest) + np.array([-0.1, 0.1]),
        [1e-6, largest / 1.9, largest],
    ])  # fmt: skip
    return np.concatenate([-sizes, sizes]).astype(dtype)


class Exact:
    """A reference at given points, with the error that each point allows for one ULP."""

    def __init__(self, function, x):
        self.x, rows = x, []
        for point in map(N, x.tolist()):
            value, nudged = function(point), function(point * (1 + N(2) ** -90))
            condition = abs((nudged - value) / value) * 2**90 if value else 0
            rows.append((float(value), float(value - float(value)), float(condition)))
        self.value, self.remainder, self.condition = np.array(rows).T

    def worst(self, got):
        """The largest error, in ULP over (1 + the condition number), and where it is."""
        assert got.dtype == self.x.dtype
        with np.errstate(all="ignore"):
            rounded = self.value.astype(got.dtype)
            ulp = np.spacing(np.minimum(abs(rounded), np.finfo(got.dtype).max * 0.75))
            error = abs(got - self.value - self.remainder) / ulp / (1 + self.condition)
        flush = FLUSH[got.dtype.name]
        error[
            (got == rounded) | np.isnan(self.value) | (np.maximum(abs(rounded), abs(got)) < flush)
        ] = 0
        at = np.argmax(np.nan_to_num(error, nan=np.inf))
        return error[at], self.x[at]


@cache
def exact(spec, dtype, order, count):
    return Exact(REFERENCES[spec][order], points(dtype, count))
