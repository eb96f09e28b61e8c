"""The Keras half of keras_fidelity.py, which runs it in an interpreter that has TensorFlow."""

import json
import sys
from typing import Any

import keras
import numpy as np
from keras import layers, ops


def spline(x: Any) -> Any:
    return ops.where(x >= 1, 1 + (x - 1) / 10, ops.where(x >= 0, x, ops.square(x) / 100))


def losses(name: str, given: Any) -> list[float]:
    activation = {"spline": spline}.get(name, name)
    images = keras.Input(given["images"].shape[2:])
    x = layers.Conv2D(32, 3, activation=activation)(images)
    x = layers.Conv2D(64, 3, activation=activation)(x)
    x = layers.Dense(128, activation=activation)(layers.Flatten()(layers.MaxPool2D()(x)))
    model = keras.Model(images, layers.Dense(len(given["arr_7"]), activation="softmax")(x))
    model.set_weights([given[f"arr_{number}"] for number in range(8)])
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
    found = []
    for pixels, labels in zip(given["images"], given["labels"], strict=True):
        model.reset_metrics()  # or Keras reports the mean of all losses so far
        found.append(float(model.train_on_batch(pixels.astype("float32") / 255, labels)))
    return found


if __name__ == "__main__":
    _, path, *names = sys.argv
    print(json.dumps({name: losses(name, np.load(path)) for name in names}))
