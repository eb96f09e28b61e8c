"""A peer of paper_study.py: the time of a warm training step in Keras, on CIFAR-shaped noise."""

import argparse
import json
import time

import keras
import numpy as np
from keras_steps import paper_cnn

PAPER = (
    "spline",
    "swish",
    "elu",
    "relu",
    "gelu",
    "softsign",
    "selu",
    "tanh",
    "softplus",
    "sigmoid",
)
UNTIMED_STEPS = 10


class Stopwatch(keras.callbacks.Callback):
    def on_train_begin(self, logs: object = None) -> None:
        self.finished: list[float] = []

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        self.finished.append(time.perf_counter())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60)
    steps = parser.parse_args().steps
    draws, count = np.random.default_rng(0), (UNTIMED_STEPS + steps) * 64
    images, labels = draws.random((count, 32, 32, 3), np.float32), draws.integers(10, size=count)
    for name in PAPER:
        watch, model = Stopwatch(), paper_cnn(name, images.shape[1:], dropout=(0.25, 0.5))
        model.fit(images, labels, batch_size=64, verbose=0, callbacks=[watch])
        seconds = (watch.finished[-1] - watch.finished[UNTIMED_STEPS - 1]) / steps
        print(json.dumps({"activation": name, "ms_per_step": seconds * 1e3}), flush=True)


if __name__ == "__main__":
    main()
