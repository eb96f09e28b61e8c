"""Agreement with each framework's own functions, on ordinary inputs and at the kinks."""

import os
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import nonlin
from nonlin.nn.execution import execution

X = np.concatenate([np.linspace(-7.01, 7.02, 201), [-3, -1, -0.5, 0, 0.5, 1, 3, 6]])

MODULES = [
    nn.Identity(), nn.ReLU(), nn.ReLU6(), nn.LeakyReLU(), nn.LeakyReLU(-2.5), nn.RReLU(),
    nn.RReLU(0.1, 0.1), nn.ELU(), nn.ELU(-0.5), nn.CELU(), nn.CELU(-2), nn.SELU(), nn.Sigmoid(),
    nn.Hardsigmoid(), nn.LogSigmoid(), nn.Tanh(), nn.Hardtanh(), nn.Hardtanh(-3, 0.5),
    nn.Tanhshrink(), nn.Hardshrink(), nn.Hardshrink(3), nn.Softshrink(), nn.Softshrink(0),
    nn.Threshold(0.5, -2), nn.Softplus(), nn.Softplus(-2, 3), nn.Softsign(), nn.SiLU(),
    nn.Hardswish(inplace=True), nn.Mish(), nn.GELU(), nn.GELU("tanh"),
]  # fmt: skip


def value_and_slope(function):
    x = torch.tensor(X, requires_grad=True)
    value = function(x.clone())
    return value.detach(), *torch.autograd.grad(value.sum(), x)


@pytest.mark.parametrize("module", MODULES, ids=repr)
def test_pytorch_modules_as_they_print(module):
    f = nonlin.get(repr(module))
    value, slope = value_and_slope(module.eval())
    np.testing.assert_allclose(f(X), value, rtol=1e-7, atol=1e-14)
    np.testing.assert_allclose(f.derivative(X), slope, rtol=1e-7, atol=1e-14)


def test_prelu_starts_where_pytorchs_does():
    for spec, module in ("PReLU", nn.PReLU()), ("PReLU(init=0.5)", nn.PReLU(init=0.5)):
        assert nonlin.get(spec).formula.learned
        with execution(engine="reference"):
            ours = value_and_slope(nonlin.get(spec))
        np.testing.assert_array_equal(ours, value_and_slope(module.double()))


JAX_NAMES = (
    "identity relu relu6 leaky_relu elu celu selu sigmoid hard_sigmoid log_sigmoid sparse_sigmoid "
    "tanh hard_tanh softplus sparse_plus squareplus soft_sign silu swish hard_silu hard_swish mish "
    "log1mexp"
)


@pytest.mark.heavy
def test_jax():
    import jax

    functions = {name: getattr(jax.nn, name) for name in JAX_NAMES.split()}
    functions |= {"gelu_tanh": jax.nn.gelu, "gelu": partial(jax.nn.gelu, approximate=False)}
    for name, theirs in functions.items():
        x = jax.numpy.asarray(X[X > 0][:100] if name == "log1mexp" else X[:201])
        ours, theirs = (
            jax.jit(jax.vmap(jax.value_and_grad(f)))(x) for f in (nonlin.get(name), theirs)
        )
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=5e-6, err_msg=name)


@pytest.mark.heavy
def test_jax_arrays_keep_their_type_and_the_derived_slopes():
    import jax
    import jax.numpy as jnp

    sigmoid, elu = nonlin.get("sigmoid"), nonlin.get("x if x > 0 else exp(x) - 1")
    assert jax.grad(sigmoid)(17.0) == pytest.approx(4.13994e-8, rel=1e-5)
    assert jax.jit(jax.grad(elu))(100.0) == 1
    assert jax.grad(jax.grad(sigmoid))(2.0) == pytest.approx(sigmoid.derivative(2.0, 2), rel=1e-5)
    assert sigmoid.derivative(jnp.float32(2), 2) == pytest.approx(
        sigmoid.derivative(2.0, 2), rel=1e-5
    )
    assert sigmoid(jnp.ones(2, jnp.bfloat16)).dtype == jnp.bfloat16
    assert sigmoid(jnp.arange(2)).dtype == jnp.float32
    assert nonlin.get("silu")(jnp.array([-np.inf, np.inf])).tolist() == [0, np.inf]
    assert np.isnan(nonlin.get("relu").derivative(jnp.array(np.nan)))


@pytest.mark.heavy
def test_keras():
    os.environ.setdefault("KERAS_BACKEND", "torch")
    import keras

    names = (
        "linear relu relu6 elu celu selu sigmoid hard_sigmoid log_sigmoid sparse_sigmoid tanh "
        "hard_tanh tanh_shrink hard_shrink soft_shrink softplus sparse_plus squareplus softsign "
        "silu swish hard_silu hard_swish mish gelu exponential"
    )
    functions = {name: getattr(keras.activations, name) for name in names.split()}
    functions |= {
        "leaky_relu(negative_slope=0.2)": keras.activations.leaky_relu,
        "leaky_relu(negative_slope=0.3)": keras.layers.LeakyReLU(),
        "threshold": partial(keras.activations.threshold, threshold=1, default_value=0),
    }
    for spec, theirs in functions.items():
        result = theirs(keras.ops.convert_to_tensor(X.astype("float32")))
        np.testing.assert_allclose(
            nonlin.get(spec)(X), result.tolist(), rtol=1e-5, atol=1e-6, err_msg=spec
        )


@pytest.mark.heavy
def test_transformers():
    from transformers.activations import ACT2FN, XIELUActivation

    for name in ACT2FN:
        theirs = XIELUActivation(dtype=torch.float64) if name == "xielu" else ACT2FN[name].double()
        value, _ = value_and_slope(theirs)
        np.testing.assert_allclose(nonlin.get(name)(X), value, rtol=1e-6, atol=1e-6, err_msg=name)
