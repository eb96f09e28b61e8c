"""Keras chooses its back end once, so each test runs in processes of its own."""

import importlib.util
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.heavy

TRAIN_AND_SAVE = """
import keras
import numpy as np
import pytest

import nonlin

x = np.random.default_rng(0).normal(size=(64, 4)).astype("float32")
keras.utils.set_random_seed(0)

for f in map(nonlin.get, nonlin.names()):
    given = f.keras_layer() if f.formula.learned else f
    dense = keras.layers.Dense(4, given, kernel_initializer="identity")
    result = keras.ops.convert_to_numpy(dense(x))
    np.testing.assert_allclose(result, f(x.astype(float)), rtol=1e-4, atol=1e-5, err_msg=f.label)

# Keras would never train a bare function's parameters. The advice leads to what it does train.
prelu = nonlin.get("prelu")
for layer in keras.layers.Dense(4, prelu), keras.layers.Activation(prelu):
    with pytest.raises(nonlin.NonlinError, match="keras_layer"):
        layer(x)
model = keras.Sequential([keras.Input([4]), keras.layers.Dense(4, prelu.keras_layer())])
model.compile(keras.optimizers.SGD(0.1), "mse")
model.train_on_batch(x, x)
assert model.layers[0].activation.get_weights()[0] != 0.25

# One step of plain descent on the mean output shows the gradients, where exp(x) overflows too.
elu = nonlin.get("x if x > 0 else a*(exp(x) - 1); a=learn(1, per_channel=True)").keras_layer()
first = keras.layers.Dense(2, kernel_initializer="identity")
model = keras.Sequential([keras.Input([2]), first, elu])
model.compile(keras.optimizers.SGD(1.0), loss=lambda _, y: keras.ops.sum(y, axis=-1))
model.train_on_batch(np.array([[100.0, -1.0]]), np.zeros((1, 2)))
np.testing.assert_allclose(first.get_weights()[1], [-1, -np.exp(-1)], rtol=1e-5)
np.testing.assert_allclose(elu.get_weights()[0], [[1, 1 - np.expm1(-1)]], rtol=1e-5)

# Overflow on the way spoils neither the value nor the slope.
first = keras.layers.Dense(2, nonlin.get("ln(e^x + e^-x)"), kernel_initializer="identity")
model = keras.Sequential([keras.Input([2]), first])
model.compile(keras.optimizers.SGD(1.0), loss=lambda _, y: keras.ops.sum(y, axis=-1))
np.testing.assert_allclose(model.train_on_batch(np.array([[95.0, -95.0]]), np.zeros((1, 2))), 190)
np.testing.assert_allclose(first.get_weights()[1], [-1, 1], rtol=1e-5)

inputs = keras.Input([4])
hidden = keras.layers.Dense(8, activation=nonlin.get("Mine: x*tanh(softplus(2x))"))(inputs)
hidden = keras.layers.Activation(nonlin.get("leaky_relu(alpha=0.3)"))(hidden)
hidden = keras.layers.Activation("tanh")(nonlin.get("spline")(hidden))
bounded = nonlin.get("x*sigmoid(b*x); b=learn(1, low=0.99, high=1.01)").keras_layer()
model = keras.Model(inputs, keras.layers.Dense(1)(bounded(hidden)))
model.compile(keras.optimizers.Adam(0.05), "mse")
losses = model.fit(x, x[:, :1], epochs=10, verbose=0).history["loss"]
assert losses[-1] < losses[0] / 2, losses
assert 0 < abs(bounded.get_weights()[0] - 1) < 0.0101
model.save("model.keras")
np.savez("expected.npz", x=x, y=model.predict(x, verbose=0))
"""

LOAD = """
import keras
import numpy as np

import nonlin.keras

model = keras.saving.load_model("model.keras")
expected = np.load("expected.npz")
np.testing.assert_allclose(model.predict(expected["x"], verbose=0), expected["y"], rtol=1e-5)
assert model.layers[1].activation.label == "Mine"
"""


@pytest.mark.parametrize("backend", ["torch", "jax", "tensorflow"])
def test_a_model_trains_and_loads_in_a_fresh_process(backend, tmp_path):
    if backend == "tensorflow" and not importlib.util.find_spec("tensorflow"):
        pytest.skip("TensorFlow is not installed")
    environment = os.environ | {"KERAS_BACKEND": backend, "KERAS_HOME": str(tmp_path)}
    for script in TRAIN_AND_SAVE, LOAD:
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
