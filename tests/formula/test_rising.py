import numpy as np
import pytest

import nonlin
from nonlin.formula.rising import never_falls


def proved(text):
    return never_falls(nonlin.get(text).formula.stable)


@pytest.mark.parametrize("text", ["relu", "elu", "selu", "tanh", "softplus", "2*sigmoid(3x) + x"])
def test_rising_formulas_are_proved_so(text):
    assert proved(text)


@pytest.mark.parametrize(
    "text",
    [
        "spline",
        "gelu",
        "prelu",
        "log(x)",
        "elu(alpha=-1)",
        "leaky_relu(alpha=-0.1)",
        "tanh(-x)",
        "x if x > 0 else x + 1",
        "x + 1 if x < 0 else x",
        "x if 0 > x else x - 1",
    ],
)
def test_formulas_that_can_fall_or_be_undefined_are_not(text):
    assert not proved(text)


def test_no_catalogue_function_is_proved_wrongly():
    x = np.linspace(-20, 20, 4001)
    for name in filter(proved, nonlin.names()):
        assert np.diff(nonlin.get(name)(x)).min() > -1e-15, name
