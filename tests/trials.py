"""Small data sets and single trials, for the tests of models, tasks and training."""

from functools import cache

import numpy as np

from nonlin.data import load_data
from nonlin.models import resolve
from nonlin.study import Recipe, Trial
from nonlin.tasks import TASKS
from nonlin.tasks.predictor import Ports
from nonlin.training.building import built
from nonlin.training.identity import network_identity
from nonlin.training.loop import train

DIGITS = Ports((1, 8, 8), tuple("0123456789"), "uint8")


@cache
def digits():
    return load_data("digits")


@cache
def few_digits():
    train, test = digits().train, digits().test
    return load_data(
        ((train.images[:200], train.labels[:200]), (test.images[:60], test.labels[:60]))
    )


def random_data(shape, classes=3, count=60):
    """Noise: uint8 images for a shape of (height, width, channels), else feature vectors."""
    draws = np.random.default_rng(0)
    values = draws.integers(0, 256, (2, count, *shape))
    train, test = values.astype(np.uint8 if len(shape) == 3 else np.float32)
    labels = np.arange(count) % classes
    return load_data(((train, labels), (test, labels)), task="classification")


def make_trial(activation="relu", model="mlp", recipe=None, seed=0, **settings):
    custom = not isinstance(activation, str)
    spec = resolve(model)
    fields = {
        "task": "classification",
        "activation": "custom" if custom else activation,
        "formula": "",
        "custom": custom,
        "model": spec.name,
        "model_identity": "",
        "arguments": spec.arguments,
        "data": "data",
        "data_fingerprint": "0",
        "recipe": recipe or Recipe(epochs=2),
        "seed": seed,
    }
    return Trial(**fields | settings)


def run(activation="relu", model="mlp", recipe=None, *, data=None, settings=None, **options):
    data = data or few_digits()
    trial = make_trial(activation, model, recipe, task=data.task, **settings or {})
    return train(trial, model=resolve(model), data=data, activation=activation, **options)


def build(activation="relu", model="mlp", ports=DIGITS, **settings):
    trial = make_trial(activation, model, **settings)
    with built(trial, TASKS[trial.task], resolve(model), activation, ports) as predictor:
        return predictor


def identity(model, activation="tanh", ports=DIGITS, **settings):
    trial = make_trial(activation, model, **settings)
    return network_identity(trial, resolve(model), activation, ports)


def task_for(data, model=None):
    task = TASKS[data.task]
    return task(data, resolve(model or task.usual_model(data)))


def default_recipe(model, data, **changes):
    return task_for(data, model).recipe().with_values(**changes)
