"""The Keras half of keras_fidelity.py, which runs it in an interpreter that has TensorFlow."""

import json
import sys
from typing import Any

import keras
import numpy as np
from keras import layers, ops


def spline(x: Any) -> Any:
    return ops.where(x >= 1, 1 + (x - 1) / 10, ops.where(x >= 0, x, ops.square(x) / 100))


def paper_cnn(name: str, shape: tuple[int, ...], dropout: tuple[float, float] = (0, 0)) -> Any:
    activation = {"spline": spline}.get(name, name)
    images = keras.Input(shape)
    x = layers.Conv2D(32, 3, activation=activation)(images)
    x = layers.Conv2D(64, 3, activation=activation)(x)
    x = layers.Flatten()(layers.Dropout(dropout[0])(layers.MaxPool2D()(x)))
    x = layers.Dropout(dropout[1])(layers.Dense(128, activation=activation)(x))
    model = keras.Model(images, layers.Dense(10, activation="softmax")(x))
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
    return model


def losses(name: str, given: Any, nudged: bool) -> list[float]:
    model = paper_cnn(name, given["images"].shape[2:])
    weights = [given[f"arr_{number}"] for number in range(8)]
    model.set_weights([np.nextafter(w, 2 * w) for w in weights] if nudged else weights)
    found = []
    for pixels, labels in zip(given["images"], given["labels"], strict=True):
        model.reset_metrics()  # or Keras reports the mean of all losses so far
        found.append(
            float(model.train_on_batch(pixels.astype(keras.config.floatx()) / 255, labels))
        )
    return found


if __name__ == "__main__":
    _, path, dtype, *names = sys.argv
    keras.config.set_floatx(dtype)
    keras.config.set_dtype_policy(dtype)
    nudges = [False, True] if dtype == "float32" else [False]
    given = np.load(path)
    print(json.dumps({name: [losses(name, given, nudge) for nudge in nudges] for name in names}))
