"""Small data sets and single trials, for the tests of models and training."""

from functools import cache

import numpy as np

from nonlin.data import load_data
from nonlin.models import resolve
from nonlin.study.recipe import Recipe, named_recipe
from nonlin.study.trial import Trial
from nonlin.training.loop import train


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
    return load_data(((train, labels), (test, labels)))


def make_trial(activation="relu", model="mlp", recipe=None, seed=0, **settings):
    custom = not isinstance(activation, str)
    spec = resolve(model)
    return Trial(
        activation="custom" if custom else activation,
        custom=custom,
        model=spec.name,
        model_identity=spec.identity,
        data="data",
        data_fingerprint="0",
        recipe=recipe or Recipe(epochs=2),
        seed=seed,
        **settings,
    )


def run(activation="relu", model="mlp", recipe=None, *, data=None, settings=None, **options):
    trial = make_trial(activation, model, recipe, **settings or {})
    return train(
        trial, model=resolve(model), data=data or few_digits(), activation=activation, **options
    )


def default_recipe(model, data, **changes):
    return named_recipe(resolve(model).recipe, data).with_values(**changes)
