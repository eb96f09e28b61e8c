"""A tree's true value and slopes, in mpmath. The operators are written out again here."""

import operator

import mpmath

mp = mpmath.mp.clone()
mp.dps = 400
STEP = mp.mpf(10) ** -60


def limited(function, at=1e7):
    def call(u):
        if abs(u) > at:
            raise OverflowError
        return function(u)

    return call


def sigmoid(u):
    return 1 / (1 + exp(-u))


exp, erf, erfc = limited(mp.exp), limited(mp.erf), limited(mp.erfc)
sin, cos, cosh = limited(mp.sin), limited(mp.cos), limited(mp.cosh)
FUNCTIONS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs")},
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")},
    **{name: getattr(mp, name) for name in ("sqrt", "log", "log1p", "log10", "atan", "asinh")},
    **{name: limited(getattr(mp, name)) for name in ("expm1", "tan", "sinh", "tanh")},
    "floor": limited(mp.floor), "ceil": limited(mp.ceil), "sign": mp.sign,
    "exp": exp, "erf": erf, "erfc": erfc, "sin": sin, "cos": cos, "cosh": cosh,
    "div": operator.truediv, "and": min, "or": max, "max": max, "min": min, "sigmoid": sigmoid,
    "pow": lambda u, v: limited(lambda v: u**v)(v),
    "pi": lambda: +mp.pi,
    "fma": lambda u, v, w: u * v + w,
    "clip": lambda u, v, w: min(max(u, v), w),
    "square": lambda u: u * u,
    "cbrt": lambda u: mp.sign(u) * mp.cbrt(abs(u)),
    "rsqrt": lambda u: 1 / mp.sqrt(u),
    "relu": lambda u: max(u, mp.zero),
    "log2": lambda u: mp.log(u, 2),
    "sech": lambda u: 1 / cosh(u),
    "sech2": lambda u: cosh(u) ** -2,
    "softplus": lambda u: mp.log1p(exp(u)),
    "log1mexp": lambda u: mp.log1p(-exp(-u)),
    "normal_cdf": lambda u: erfc(-u / mp.sqrt(2)) / 2,
    "normal_pdf": lambda u: exp(-u * u / 2) / mp.sqrt(2 * mp.pi),
    "softsign": lambda u: u / (1 + abs(u)),
    "hypot1": lambda u: mp.hypot(1, u),
    "isru": lambda u: u / mp.hypot(1, u),
    "squareplus": lambda u: (u + mp.hypot(2, u)) / 2,
    "tanh_shrink": lambda u: u - limited(mp.tanh)(u),
    "sine_ripple": lambda u, v: u + sin(v * u) ** 2 / v,
    "erf_softplus": lambda u: erf(mp.log1p(exp(u))),
}  # fmt: skip


def _value(node, symbols):
    if node.op in ("number", "symbol"):
        return symbols[node.name] if node.name else mp.mpf(node.value)
    if node.op == "where":
        return _value(node.args[1 if _value(node.args[0], symbols) else 2], symbols)
    result = FUNCTIONS[node.op](*(_value(arg, symbols) for arg in node.args))
    if isinstance(result, mp.mpc) or not mp.isfinite(result):
        raise ValueError
    return result


def value(tree, **symbols):
    """NaN where the tree is undefined, or astronomically far out of range on the way."""
    try:
        return _value(tree, {name: mp.mpf(number) for name, number in symbols.items()})
    except (ArithmeticError, ValueError):
        return mp.nan


def around(tree, wrt="x", **symbols):
    """The value and the slope, as limits. Each is NaN unless the two sides agree."""
    far_left, left, right, far_right = (
        value(tree, **symbols | {wrt: symbols[wrt] + steps * STEP}) for steps in (-2, -1, 1, 2)
    )
    slopes = [(left - far_left) / STEP, (right - left) / (2 * STEP), (far_right - right) / STEP]
    middle = value(tree, **symbols)
    if not (mp.isnan(middle) or abs(middle - left) < 1e-14 * (1 + abs(left))):
        return float("nan"), float("nan")  # a jump at one point, as in sign(x)^2
    return _agreed([left, right]), _agreed(slopes)


def _agreed(numbers):
    agree = all(abs(one - numbers[0]) < 1e-14 * (1 + abs(one)) for one in numbers)
    return float(numbers[0]) if agree else float("nan")
