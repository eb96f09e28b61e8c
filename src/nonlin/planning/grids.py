"""Lists of values to try, and their combinations."""

import itertools
import math
from collections.abc import Iterator, KeysView, Mapping
from typing import Any

from nonlin.errors import NonlinError

MOST_TRIALS = 100_000


def listed(value: Any) -> list[Any]:
    """Wherever one value may stand, so may a list of values to try."""
    if isinstance(value, range):
        check_size(len(value))
    if isinstance(value, list | tuple | range | KeysView | Iterator):
        return list(value)
    return list(value.tolist()) if getattr(value, "ndim", None) == 1 else [value]


def grid(axes: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return every combination of the listed values."""
    values = {name: listed(axis) for name, axis in axes.items()}
    for name, axis in values.items():
        if not axis:
            raise NonlinError(f"{name} is an empty list; give at least one value.")
    check_size(math.prod(map(len, values.values())))
    return [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]


def argument_grid(arguments: Mapping[str, Any]) -> list[dict[str, Any]]:
    """`grid` for the arguments of the user's code, where a tuple is one value."""
    return grid({k: [v] if isinstance(v, tuple) else v for k, v in arguments.items()})


def check_size(trials: int) -> None:
    if trials > MOST_TRIALS:
        raise NonlinError(f"That makes {trials:,} trials; a study has at most {MOST_TRIALS:,}.")
