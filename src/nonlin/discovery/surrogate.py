"""Predicting how well untried formulas would do, from those that were tried."""

import numpy as np
from sklearn import config_context
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from threadpoolctl import ThreadpoolController

from nonlin.formula.sampling import Array

_REACH = 7.0
_NOISE = 0.05
_LIBRARIES = ThreadpoolController()


def predict(tried: Array, merits: Array, untried: Array) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of each untried row's merit."""
    model = GaussianProcessRegressor(Matern(_REACH, nu=1.5), alpha=_NOISE, optimizer=None)
    # One thread: the others are the workers', and sums must not depend on how many there are.
    with _LIBRARIES.limit(limits=1), config_context(skip_parameter_validation=True):
        mean, deviation = model.fit(tried, merits).predict(untried, return_std=True)
    return np.asarray(mean), np.asarray(deviation)
