"""What luck alone does to accuracy on a test set of finite size."""

import math

import numpy as np
from numpy.typing import NDArray

from nonlin.stats.intervals import estimate


def sampling_error(per_example: NDArray[np.float64]) -> float:
    """Return half the 95% interval of a mean over test examples, were the test set drawn anew.

    Each example's value is the share of seeds that got it right, or a difference of such shares.
    """
    return estimate(per_example, scale=1).error


def is_collapsed(predictions: NDArray[np.integer], labels: NDArray[np.integer]) -> bool:
    """Tell whether the predictions are no better than the same answers in a shuffled order.

    So a run that always names the commonest class has collapsed, however common that class is.
    """
    classes = int(max(predictions.max(), labels.max())) + 1
    guessed, present = (np.bincount(x, minlength=classes) / x.size for x in (predictions, labels))
    by_luck = float(guessed @ present)
    noise = math.sqrt(by_luck * (1 - by_luck) / labels.size)
    # On a tiny test set even a good run lies within the noise, so the gain must be small as well.
    allowance = min(3 * noise, 0.1 * (1 - by_luck))
    return bool(np.mean(predictions == labels) <= by_luck + allowance)
