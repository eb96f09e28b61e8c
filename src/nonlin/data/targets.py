"""Tell classes from quantities, and ask where the values could be either."""

import re

import numpy as np

from nonlin.data.dataset import Array
from nonlin.data.labels import require_present
from nonlin.errors import NonlinError, listed

_FEW_CLASSES = 20
_ROWS_OF_A_CLASS = 5
_CLASS_NAME = r"(?i)(?:.*[\W_])?(?:class|label|category|species|type|digit|cluster)(?:[\W_]?id)?"
_HOW_TO_SAY = '--task classification or --task regression (task="...")'


def task_of_labels(labels: Array, are_images: bool) -> tuple[str, list[str]]:
    """Return the task of an array of labels, and notes. Whole numbers are usually classes."""
    numbers = _as_numbers(labels)
    if numbers is None or np.isin(numbers, (0, 1)).all():
        return "classification", []
    if numbers.size > len(numbers):
        if np.allclose(numbers.reshape(len(numbers), -1).sum(axis=1), 1, atol=1e-3):
            raise NonlinError(
                "The labels look like the probabilities of classes. Give each example's class, "
                'or fit the probabilities with --task regression (task="regression").'
            )
        return "regression", []
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    is_text = isinstance(labels.flat[0], str | bytes)
    if np.mod(values, 1).any() and not is_text:
        return "regression", []
    if len(values) <= _FEW_CLASSES or (is_text and np.median(counts) >= _ROWS_OF_A_CLASS):
        return "classification", []
    are_codes = _are_codes(values)
    if are_codes and counts.min() > 1:
        return "classification", []
    if counts.min() > 1 or ((are_images or are_codes) and np.median(counts) > 1):
        return _guess("classification", "The labels", values)
    if counts.mean() < _ROWS_OF_A_CLASS and not are_images and not are_codes:
        return _guess("regression", "The labels", values)
    raise _ambiguity("The labels", values)


def task_of_column(numbers: Array, name: object) -> tuple[str, list[str]]:
    """Return the task of a table's target column, judged from its training rows, and notes."""
    values, counts = np.unique(numbers, return_counts=True)
    title = f"The values of {name!r}"
    if np.mod(values, 1).any():
        return "regression", []
    if len(values) <= 2 or re.fullmatch(_CLASS_NAME, str(name)):
        return "classification", []
    if _are_codes(values) and values[0] == 0 and counts.max() <= 2 * counts.min() > 2:
        return _guess("classification", title, values)
    if len(values) > _FEW_CLASSES and not _are_codes(values):
        return _guess("regression", title, values)
    raise _ambiguity(title, values)


def quantities(labels: Array, role: str) -> Array:
    """Return the targets of a regression, with a column for each output."""
    numbers = _as_numbers(labels)
    if numbers is None or numbers.ndim > 2:
        raise NonlinError(
            f"Regression needs a number, or a row of them, for each example. The {role} labels "
            f"have the shape {labels.shape} and the type {labels.dtype}."
        )
    require_present(~(np.abs(numbers) <= np.finfo(np.float32).max), role)
    return numbers.reshape(len(numbers), -1)


def require_spread(targets: Array, title: str) -> None:
    """Refuse targets that a network cannot be scored on, once they are float32."""
    steps = np.spacing(np.abs(targets).max(axis=0).astype(np.float32))
    if not np.ptp(targets, axis=0).all():
        raise NonlinError(f"{title} the same in every training row, so there is nothing to learn.")
    if (targets.std(axis=0) < 100 * steps).any():
        raise NonlinError(
            f"{title} too nearly constant for float32, near {targets.flat[0]:g}. "
            "Subtract a constant."
        )


def _as_numbers(labels: Array) -> Array | None:
    try:
        return labels.astype(np.float64) if labels.dtype.kind in "biufOSUT" else None
    except (TypeError, ValueError):
        return None


def _are_codes(values: Array) -> bool:
    """Whether they count up from 0 or 1 without a gap, as the numbers of classes do."""
    return bool(values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1)


def _guess(task: str, title: str, values: Array) -> tuple[str, list[str]]:
    kind = "classes" if task == "classification" else "quantities"
    return task, [
        f"{title}, {len(values):,} different numbers, are read as {kind}; --task says otherwise."
    ]


def _ambiguity(title: str, values: Array) -> NonlinError:
    shown = [int(value) if value.is_integer() else value for value in values.tolist()]
    return NonlinError(
        f"{title} could be classes or quantities: {listed(shown)}. Say which, with {_HOW_TO_SAY}."
    )
